/* SPDX-License-Identifier: BSD-3-Clause */

/* Choosing the devices and lcores of each end, and starting a mode on them. */

#include <rte_ethdev.h>
#include <rte_lcore.h>
#include <rte_pmd_rdma_roce.h>

#include "base/status.h"
#include "device/builtin_link.h"
#include "device/capture.h"
#include "device/carrier.h"
#include "device/churn.h"
#include "device/eal.h"
#include "modes/modes.h"
#include "modes/rig.h"

/* The main lcore comes first: it polls the first worker, which has the channel. */
static unsigned int
list_lcores(unsigned int *lcores)
{
	unsigned int count = 0, lcore;

	lcores[count++] = rte_get_main_lcore();
	RTE_LCORE_FOREACH_WORKER(lcore)
		lcores[count++] = lcore;
	return count;
}

static int
no_device(void)
{
	return usage_error(
		"no RDMA device: for a port of -a or --vdev, add --ip 192.0.2.1/24 after '--'; or "
		"add a device before it, as in --vdev rdma_roce0,iface=eth0");
}

int
rig_provide_devices(bool *made_link)
{
	unsigned int nb_queues = RTE_MAX(rte_lcore_count() / 2, 1U);

	*made_link = rte_rdma_count_avail() == 0 && !eal_has_named_devices();
	if (*made_link)
		return builtin_link_create(RTE_MIN(nb_queues, (unsigned int)LINK_MAX_QUEUES));
	return rte_rdma_count_avail() != 0 ? STATUS_OK : no_device();
}

static int
find_devices(struct rig *rig, bool both_ends, int16_t dev_ids[2])
{
	int status = both_ends ? rig_provide_devices(&rig->made_builtin_link) : STATUS_OK;

	if (status != STATUS_OK)
		return status;
	dev_ids[0] = rte_rdma_next_dev(0);
	if (dev_ids[0] < 0)
		return no_device();
	dev_ids[1] = rte_rdma_next_dev((int16_t)(dev_ids[0] + 1));
	if (dev_ids[1] < 0)
		dev_ids[1] = dev_ids[0];
	return STATUS_OK;
}

static int
add_host(struct rig *rig, int16_t dev_id, const unsigned int *lcores, unsigned int nb_lcores)
{
	int status = host_open(&rig->hosts[rig->nb_hosts], dev_id, lcores, nb_lcores);

	rig->nb_hosts += status == STATUS_OK;
	return status;
}

static bool
asks_for_raw_fwd(const struct options *options)
{
	for (unsigned int i = 0; i < options->nb_tests; i++)
		if (options->tests[i]->kind == TEST_FRAMES)
			return true;
	return false;
}

/* Two QPs of one software device never reach its port. */
static int
check_lone_device(int16_t dev_id)
{
	struct carrier carrier = carrier_to(dev_id, NULL);

	if (carrier.port[0] == '\0')
		return STATUS_OK;
	return usage_error("with both ends on %s, no frame would cross port %s: give --listen, "
			   "--connect or a second device",
			   carrier.device, carrier.port);
}

static int
open_hosts(struct rig *rig, const struct options *options)
{
	enum mode mode = options->mode;
	unsigned int lcores[RTE_MAX_LCORE], nb_lcores = list_lcores(lcores);
	int16_t dev_ids[2];
	int status = find_devices(rig, mode == MODE_LOCAL, dev_ids);

	if (status != STATUS_OK)
		return status;

	bool is_alone = mode == MODE_LOCAL && dev_ids[0] == dev_ids[1];

	if (is_alone && options->with_frames)
		return usage_error("--with-frames needs a device for each end");
	rig->forwards = is_alone && asks_for_raw_fwd(options);
	if (mode != MODE_LOCAL || rig->forwards)
		return add_host(rig, dev_ids[0], lcores, mode_is_by_hand(mode) ? 1 : nb_lcores);

	if (is_alone && check_lone_device(dev_ids[0]) != STATUS_OK)
		return STATUS_USAGE;

	/* The initiator gets the larger half, and a single lcore runs both ends. */
	unsigned int nb_target_lcores = RTE_MAX(nb_lcores / 2, 1U);

	status = add_host(rig, dev_ids[0], lcores, (nb_lcores + 1) / 2);
	if (status != STATUS_OK)
		return status;
	return add_host(rig, dev_ids[1], lcores + nb_lcores - nb_target_lcores, nb_target_lcores);
}

static int
require_link(int16_t dev_id)
{
	const struct carrier carrier = carrier_to(dev_id, NULL);

	if (carrier_await_link(&carrier))
		return STATUS_OK;
	return failure("the link of port %s is down; check the cable, and that its other end runs",
		       carrier.port);
}

static int
inject_loss(struct rig *rig, const struct options *options)
{
	rig->loses = true;
	for (unsigned int i = 0; i < rig->nb_hosts; i++) {
		const struct host *host = &rig->hosts[i];

		if (rte_pmd_rdma_roce_loss_set(host->dev_id, options->loss, options->seed + i) != 0)
			return usage_error("--loss needs an rdma_roce device, not %s",
					   host->info.name);
	}
	return STATUS_OK;
}

int
rig_open(struct rig *rig, const struct options *options, const cpu_set_t *cpus)
{
	*rig = (struct rig){0};

	int status = open_hosts(rig, options);

	/* A listener has nothing to send until a peer has. */
	for (unsigned int i = 0; options->mode != MODE_LISTEN && options->mode != MODE_SERVE &&
				 i < rig->nb_hosts && status == STATUS_OK;
	     i++)
		status = require_link(rig->hosts[i].dev_id);
	if (status == STATUS_OK && options->loss > 0)
		status = inject_loss(rig, options);
	if (status == STATUS_OK && options->pcap != NULL) {
		/* One device sees both directions. */
		status = capture_start(rig->hosts[0].dev_id, "--pcap", options->pcap, interrupted);
		rig->captures = status == STATUS_OK;
	}
	if (status == STATUS_OK && options->churn) {
		status = churn_start(cpus, options->seed);
		rig->churning = status == STATUS_OK;
	}
	return status;
}

int
rig_check_all_used(const struct rig *rig, const struct options *options)
{
	struct carrier carrier = carrier_to(rig->hosts[0].dev_id, NULL);
	int16_t spare_dev = rte_rdma_next_dev((int16_t)(rig->hosts[rig->nb_hosts - 1].dev_id + 1));
	uint16_t spare_port = (uint16_t)rte_eth_find_next_owned_by(0, RTE_ETH_DEV_NO_OWNER);
	char name[RTE_ETH_NAME_MAX_LEN];

	if (spare_dev >= 0)
		return usage_error(
			"%s would not be used: each end in this process takes one device",
			carrier_to(spare_dev, NULL).device);
	if (carrier.link != LINK_NONE && carrier.iface[0] == '\0')
		return STATUS_OK;
	if (spare_port < RTE_MAX_ETHPORTS && rte_eth_dev_get_name_by_port(spare_port, name) == 0)
		return usage_error("port %s would not be used: give %s port=%s", name,
				   carrier.device, name);
	if (carrier.link == LINK_NONE &&
	    (options->mode != MODE_LOCAL || rig->hosts[0].dev_id != rig->hosts[1].dev_id))
		return usage_error("%s reaches only itself: give it an iface= or a port=",
				   carrier.device);
	return STATUS_OK;
}

int
rig_close(struct rig *rig)
{
	int status = STATUS_OK;

	if (rig->churning)
		churn_stop();
	if (rig->captures)
		status = capture_stop(rig->hosts[0].dev_id, interrupted);
	for (unsigned int i = 0; rig->loses && i < rig->nb_hosts; i++)
		rte_pmd_rdma_roce_loss_set(rig->hosts[i].dev_id, 0, 0);
	while (rig->nb_hosts > 0)
		host_close(&rig->hosts[--rig->nb_hosts]);
	if (rig->made_builtin_link)
		builtin_link_destroy();
	return status;
}

int
rig_run(struct rig *rig, const struct options *options)
{
	struct report report = {
		.json = options->json,
		.csv = options->csv,
		.histogram = options->histogram,
		.driver = rig->hosts[0].info.driver_name,
	};

	switch (options->mode) {
	case MODE_LISTEN:
		return listener_run(options, &rig->hosts[0], &report);
	case MODE_CONNECT:
		return client_run(options, &rig->hosts[0], &report);
	case MODE_SERVE:
		return serve_run(options, &rig->hosts[0]);
	case MODE_FPGA:
		return fpga_run(options, &rig->hosts[0]);
	default:
		if (rig->forwards)
			return forward_run(options, &rig->hosts[0], &report);
		return local_run(options, &rig->hosts[0], &rig->hosts[1], &report);
	}
}
