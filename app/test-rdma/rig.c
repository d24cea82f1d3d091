/* SPDX-License-Identifier: BSD-3-Clause */

#include <errno.h>
#include <stdio.h>

#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_lcore.h>
#include <rte_pmd_rdma_roce.h>

#include "churn.h"
#include "eal.h"
#include "link.h"
#include "modes.h"
#include "rig.h"
#include "status.h"
#include "tests.h"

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
	return usage_error("no RDMA device: add one before '--', as in "
			   "--vdev rdma_roce0,port=PORT,ip=192.0.2.1/24");
}

int
rig_provide_devices(bool *made_link)
{
	unsigned int nb_queues = RTE_MAX(rte_lcore_count() / 2, 1U);

	*made_link = rte_rdma_count_avail() == 0 && !eal_has_vdevs();
	if (*made_link)
		return link_create(RTE_MIN(nb_queues, (unsigned int)LINK_MAX_QUEUES));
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
		return add_host(rig, dev_ids[0], lcores, mode == MODE_SERVE ? 1 : nb_lcores);

	/* The initiator gets the larger half, and a single lcore runs both ends. */
	unsigned int nb_target_lcores = RTE_MAX(nb_lcores / 2, 1U);

	status = add_host(rig, dev_ids[0], lcores, (nb_lcores + 1) / 2);
	if (status != STATUS_OK)
		return status;
	return add_host(rig, dev_ids[1], lcores + nb_lcores - nb_target_lcores, nb_target_lcores);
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

/* One device sees both directions. */
static int
start_capture(struct rig *rig, const char *path)
{
	/* Try the file first: the driver would log the same mistake a second time. */
	FILE *file = fopen(path, "a");
	int error =
		file == NULL ? -errno : rte_pmd_rdma_roce_capture_start(rig->hosts[0].dev_id, path);

	if (file != NULL)
		fclose(file);
	if (error == -ENOTSUP)
		return usage_error("--pcap needs an rdma_roce device, not %s",
				   rig->hosts[0].info.name);
	if (error != 0)
		return usage_error("--pcap '%s': %s", path, rte_strerror(-error));
	rig->capture_path = path;
	return STATUS_OK;
}

int
rig_open(struct rig *rig, const struct options *options, const cpu_set_t *cpus)
{
	*rig = (struct rig){0};

	int status = open_hosts(rig, options);

	if (status == STATUS_OK && options->loss > 0)
		status = inject_loss(rig, options);
	if (status == STATUS_OK && options->pcap != NULL)
		status = start_capture(rig, options->pcap);
	if (status == STATUS_OK && options->churn) {
		status = churn_start(cpus, options->seed);
		rig->churning = status == STATUS_OK;
	}
	return status;
}

int
rig_close(struct rig *rig)
{
	int error = 0;

	if (rig->churning)
		churn_stop();
	if (rig->capture_path != NULL)
		error = rte_pmd_rdma_roce_capture_stop(rig->hosts[0].dev_id);
	for (unsigned int i = 0; rig->loses && i < rig->nb_hosts; i++)
		rte_pmd_rdma_roce_loss_set(rig->hosts[i].dev_id, 0, 0);
	while (rig->nb_hosts > 0)
		host_close(&rig->hosts[--rig->nb_hosts]);
	if (rig->made_builtin_link)
		link_destroy();
	if (error != 0)
		return failure("--pcap '%s': %s", rig->capture_path, rte_strerror(-error));
	return STATUS_OK;
}

static void
describe(const struct rig *rig, char *text, size_t size)
{
	bool both_ends = rig->nb_hosts == 2;
	const char *others = rig->forwards ? "whoever sends to it" : "another process";

	snprintf(text, size, "%s %s %s%s, %u lcore%s, %s", rig->hosts[0].info.name,
		 both_ends ? "to" : "and", both_ends ? rig->hosts[1].info.name : others,
		 link_exists() ? " over the built-in link (rings in memory)" : "",
		 rte_lcore_count(), rte_lcore_count() == 1 ? "" : "s",
		 rte_eal_has_hugepages() != 0 ? "hugepages" : "no hugepages");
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

	describe(rig, report.setting, sizeof(report.setting));
	switch (options->mode) {
	case MODE_LISTEN:
		return listener_run(options, &rig->hosts[0], &report);
	case MODE_CONNECT:
		return client_run(options, &rig->hosts[0], &report);
	case MODE_SERVE:
		return serve_run(options, &rig->hosts[0]);
	default:
		if (rig->forwards)
			return forward_run(options, &rig->hosts[0], &report);
		return local_run(options, &rig->hosts[0], &rig->hosts[1], &report);
	}
}
