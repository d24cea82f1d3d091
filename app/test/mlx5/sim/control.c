/* SPDX-License-Identifier: BSD-3-Clause */

/* The calls of mlx5_sim.h. */

#include "cm.h"
#include "nic.h"

void
mlx5_sim_set_manual(bool manual)
{
	sim_lock();
	/* What the thread has half seen must not be judged as a step would judge it. */
	uar_scan();
	uar_wipe();
	sim.manual = manual;
	nic_thread_update();
	sim_unlock();
}

void
mlx5_sim_step(void)
{
	sim_lock();
	while (nic_run())
		;
	if (sim.manual)
		uar_audit(0);
	sim_unlock();
}

void
mlx5_sim_set_tap(mlx5_sim_tap_t tap, void *arg)
{
	sim_lock();
	sim.tap = tap;
	sim.tap_arg = arg;
	sim_unlock();
}

void
mlx5_sim_counters_get(struct mlx5_sim_counters *counters)
{
	sim_lock();
	*counters = sim.counters;
	sim_unlock();
}

void
mlx5_sim_counters_reset(void)
{
	sim_lock();
	memset(&sim.counters, 0, sizeof(sim.counters));
	sim_unlock();
}

void
mlx5_sim_set_faults(const struct mlx5_sim_faults *faults)
{
	sim_lock();
	sim.faults = faults != NULL ? *faults : (struct mlx5_sim_faults){0};
	sim_unlock();
}

void
mlx5_sim_raw_options_get(struct mlx5_sim_raw_options *options)
{
	sim_lock();
	*options = sim.raw;
	sim_unlock();
}

void
mlx5_sim_raw_options_set(const struct mlx5_sim_raw_options *options)
{
	sim_lock();
	sim.raw = *options;
	sim_unlock();
}

uint32_t
mlx5_sim_nb_objects(void)
{
	uint32_t count;

	sim_lock();
	count = object_count();
	sim_unlock();
	return count;
}

uint32_t
mlx5_sim_region_access(uint32_t key)
{
	const struct mkey *region;
	uint32_t access;

	sim_lock();
	region = object_find(NULL, OBJECT_MR, key >> 8);
	access = region != NULL ? region->access : 0;
	sim_unlock();
	return access;
}

void
mlx5_sim_set_link(bool up)
{
	sim_lock();
	if (sim.link_down == up)
		context_broadcast(up ? IBV_EVENT_PORT_ACTIVE : IBV_EVENT_PORT_ERR);
	sim.link_down = !up;
	sim_unlock();
}

void
mlx5_sim_remove_device(void)
{
	sim_lock();
	STORE(&sim.removed, true);
	context_disassociate_all();
	cm_remove_device();
	sim_unlock();
}

void
mlx5_sim_restore_device(void)
{
	STORE(&sim.removed, false);
}
