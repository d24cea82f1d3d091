/* SPDX-License-Identifier: BSD-3-Clause */

/* The commands that look and change nothing but counters and captures. */

#include <inttypes.h>
#include <stdlib.h>

#include <rte_errno.h>

#include "base/status.h"
#include "commands/inspect.h"
#include "commands/objects.h"
#include "commands/runner.h"
#include "commands/wait.h"
#include "device/capture.h"
#include "device/carrier.h"

int
command_show_devices(const struct arguments *arguments __rte_unused)
{
	const struct device *device;

	printf("%-3s %-16s %-11s %-5s %-17s %8s %8s %5s  %s\n", "id", "device", "driver", "link",
	       "mac", "link-mtu", "path-mtu", "node", "over");
	TAILQ_FOREACH(device, &devices, link) {
		struct rte_rdma_info info = device->info;
		const struct carrier carrier = carrier_to(device->id, NULL);
		const uint8_t *mac = info.mac;
		char over[CARRIER_TEXT_SIZE];

		rte_rdma_info_get(device->id, &info);
		printf("%-3d %-16s %-11s %-5s " RTE_ETHER_ADDR_PRT_FMT " %8u %8u %5d  %s\n",
		       device->id, info.name, info.driver_name, info.link_up ? "up" : "down",
		       mac[0], mac[1], mac[2], mac[3], mac[4], mac[5], info.link_mtu, info.max_mtu,
		       info.socket_id, carrier_describe(&carrier, over, sizeof(over)));
	}
	return STATUS_OK;
}

int
command_show_gids(const struct arguments *arguments __rte_unused)
{
	char addr[RTE_RDMA_ADDR_STRLEN];
	const struct device *device;
	struct rte_rdma_gid gid;

	printf("%-16s %5s %5s  %s\n", "device", "index", "vlan", "address");
	TAILQ_FOREACH(device, &devices, link)
		for (uint32_t i = 0; i < device->info.max_gids; i++)
			if (rte_rdma_gid_get(device->id, i, &gid) == 0)
				printf("%-16s %5u %5u  %s/%u\n", device->info.name, i, gid.vlan,
				       rte_rdma_addr_format(&gid.addr, addr, sizeof(addr)),
				       gid.prefix_len);
	return STATUS_OK;
}

/* Whose counters to read: the QP's or the worker's if there is one, else the device's. */
struct counted {
	const struct device *device;
	struct rte_rdma_worker *worker;
	struct rte_rdma_qp *qp;
};

static int
get_xstats(const struct counted *of, struct rte_rdma_xstat *xstats, unsigned int room)
{
	if (of->qp != NULL)
		return rte_rdma_qp_xstats_get(of->qp, xstats, room);
	if (of->worker != NULL)
		return rte_rdma_worker_xstats_get(of->worker, xstats, room);
	return rte_rdma_xstats_get(of->device->id, xstats, room);
}

/* Returns them, to be freed, with a nameless one at the end; or NULL after an error. */
static struct rte_rdma_xstat *
read_xstats(const struct counted *of)
{
	int count = get_xstats(of, NULL, 0);
	struct rte_rdma_xstat *xstats = count >= 0 ? calloc(count + 1, sizeof(*xstats)) : NULL;

	if (xstats != NULL)
		get_xstats(of, xstats, (unsigned int)count);
	else
		print_error("cannot read the counters: %s",
			    rte_strerror(count < 0 ? -count : ENOMEM));
	return xstats;
}

static uint64_t
xstat_value(const struct rte_rdma_xstat *xstats, const char *name)
{
	while (xstats->name != NULL && strcmp(xstats->name, name) != 0)
		xstats++;
	return xstats->value;
}

/* A device's workers are the shell's, then the tests'. Returns NULL past the last. */
static struct rte_rdma_worker *
nth_worker(const struct device *device, const struct rig *rig, uint64_t index, char *role,
	   size_t size)
{
	snprintf(role, size, "the shell");
	if (index-- == 0)
		return device->worker;
	for (unsigned int i = 0; rig != NULL && i < rig->nb_hosts; i++) {
		const struct host *host = &rig->hosts[i];

		if (host->dev_id != device->id)
			continue;
		if (index < host->nb_workers) {
			snprintf(role, size, "a test on lcore %u", host->lcores[index]);
			return host->workers[index];
		}
		index -= host->nb_workers;
	}
	return NULL;
}

static int
show_workers_of(const struct device *device, const struct rig *rig)
{
	struct counted of = {device};
	char role[32];

	for (unsigned int i = 0;
	     (of.worker = nth_worker(device, rig, i, role, sizeof(role))) != NULL; i++) {
		struct rte_rdma_xstat *xstats = read_xstats(&of);

		if (xstats == NULL)
			return STATUS_FAILED;

		uint64_t polls = xstat_value(xstats, "polls");

		printf("%-16s %6u %14" PRIu64 " %6.1f%%  %s\n", device->info.name, i, polls,
		       100.0 * (double)xstat_value(xstats, "busy_polls") /
			       (double)RTE_MAX(polls, UINT64_C(1)),
		       role);
		free(xstats);
	}
	return STATUS_OK;
}

int
command_show_workers(const struct arguments *arguments __rte_unused)
{
	const struct rig *rig = runner_lock();
	const struct device *device;
	int status = STATUS_OK;

	printf("%-16s %6s %14s %7s  %s\n", "device", "worker", "polls", "busy", "held by");
	TAILQ_FOREACH(device, &devices, link)
		if (status == STATUS_OK)
			status = show_workers_of(device, rig);
	runner_unlock();
	return status;
}

int
command_show_qps(const struct arguments *arguments __rte_unused)
{
	static const char *const states[] = {"RESET", "INIT", "RTR", "RTS", "ERR"};
	const struct object *object;

	printf("%-12s %-16s %-8s %-4s %-6s %s\n", "name", "device", "qp-num", "type", "state",
	       "peer");
	TAILQ_FOREACH(object, &objects, link) {
		struct rte_rdma_qp_attr attr = {0};
		char addr[RTE_RDMA_ADDR_STRLEN];

		if (object->kind != OBJECT_QP)
			continue;
		rte_rdma_qp_query(object->qp, &attr);
		printf("%-12s %-16s %#-8x %-4s %-6s ", object->name, object->device->info.name,
		       rte_rdma_qp_num(object->qp), object->qp_type == RTE_RDMA_QP_RC ? "RC" : "UC",
		       attr.state < RTE_DIM(states) ? states[attr.state] : "?");
		if (object->listener != NULL)
			printf("listening on port %u\n", rte_rdma_listener_port(object->listener));
		else if (attr.dest_qp_num != 0)
			printf("QP %#x at %s, MTU %u\n", attr.dest_qp_num,
			       rte_rdma_addr_format(&attr.path.dest, addr, sizeof(addr)), attr.mtu);
		else
			printf("-\n");
	}
	return STATUS_OK;
}

int
command_show_mrs(const struct arguments *arguments __rte_unused)
{
	const struct object *object;

	printf("%-12s %-16s %-18s %-10s %s\n", "name", "device", "address", "rkey", "bytes");
	TAILQ_FOREACH(object, &objects, link)
		if (object->kind == OBJECT_MR)
			printf("%-12s %-16s %-18p %#-10x %" PRIu64 "\n", object->name,
			       object->device->info.name, rte_rdma_mr_addr(object->mr),
			       rte_rdma_mr_rkey(object->mr), object->size);
	return STATUS_OK;
}

static int
print_xstats(const struct counted *of)
{
	struct rte_rdma_xstat *xstats = read_xstats(of);

	if (xstats == NULL)
		return STATUS_FAILED;
	for (const struct rte_rdma_xstat *xstat = xstats; xstat->name != NULL; xstat++)
		printf("%s: %" PRIu64 "\n", xstat->name, xstat->value);
	free(xstats);
	return STATUS_OK;
}

static int
show_worker_xstats(const struct arguments *arguments, const struct device *device)
{
	uint64_t index = 0;
	char role[32];

	if (!argument_number(arguments, "worker", 0, UINT16_MAX, &index))
		return STATUS_USAGE;

	const struct counted of = {device,
				   nth_worker(device, runner_lock(), index, role, sizeof(role))};
	int status = of.worker != NULL ?
			     print_xstats(&of) :
			     usage_error("%s has no worker %" PRIu64 "; see 'show workers'",
					 device->info.name, index);

	runner_unlock();
	return status;
}

int
command_show_xstats(const struct arguments *arguments)
{
	const char *name = argument(arguments, "DEVICE|QP");
	const struct object *object = object_named(name);
	const struct counted of = {device_named(name), NULL, object != NULL ? object->qp : NULL};

	if (of.device == NULL && of.qp == NULL)
		return usage_error("no device or QP is called '%s'", name);
	if (argument(arguments, "worker") == NULL)
		return print_xstats(&of);
	return of.device != NULL ? show_worker_xstats(arguments, of.device) :
				   usage_error("'worker' goes with a device, not a QP");
}

static int
check(const struct device *device, const char *action, int error)
{
	if (error == 0)
		return STATUS_OK;
	return failure("%s: cannot %s: %s", device->info.name, action, rte_strerror(-error));
}

int
command_clear_xstats(const struct arguments *arguments)
{
	const struct device *device = argument_device(arguments);

	if (device == NULL)
		return STATUS_USAGE;

	/* A run's count of retransmissions is the difference of two readings. */
	int status = runner_lock() == NULL ?
			     check(device, "clear the counters", rte_rdma_stats_reset(device->id)) :
			     usage_error("the running tests use the counters; 'stop' them first");

	runner_unlock();
	return status;
}

int
command_dump(const struct arguments *arguments)
{
	const struct device *only = NULL, *device;
	int status = STATUS_OK;

	if (argument(arguments, "DEVICE") != NULL) {
		only = argument_device(arguments);
		if (only == NULL)
			return STATUS_USAGE;
	}
	TAILQ_FOREACH(device, &devices, link)
		if (status == STATUS_OK && (only == NULL || only == device))
			status = check(device, "dump", rte_rdma_dump(device->id, stdout));
	return status;
}

int
command_explain(const struct arguments *arguments)
{
	const struct object *object = argument_object(arguments, "QP", OBJECT_QP);
	char text[RTE_RDMA_EXPLANATION_SIZE];

	if (object == NULL)
		return STATUS_USAGE;

	int result = rte_rdma_qp_explain(object->qp, text, sizeof(text));

	if (result < 0)
		return check(object->device, "explain", result);
	object_notice(object, "%s", text);
	return STATUS_OK;
}

static bool
polls_until_interrupted(void)
{
	shell_pause(-1);
	return shell_interrupted();
}

int
command_capture_start(const struct arguments *arguments)
{
	struct device *device = argument_device(arguments);

	if (device == NULL)
		return STATUS_USAGE;

	const char *path = argument(arguments, "FILE");

	if (capture_is_to_stdout(path))
		return usage_error(SHELL_KEEPS_STDOUT);

	int status = capture_start(device->id, "capture", path, polls_until_interrupted);

	device->capturing |= status == STATUS_OK;
	return status;
}

static int
stop_capture(struct device *device)
{
	device->capturing = false;
	return capture_stop(device->id, polls_until_interrupted);
}

int
command_capture_stop(const struct arguments *arguments)
{
	struct device *device = argument_device(arguments);

	if (device == NULL)
		return STATUS_USAGE;
	return device->capturing ? stop_capture(device) :
				   usage_error("no capture was started on %s", device->info.name);
}

int
captures_stop(void)
{
	struct device *device;
	int status = STATUS_OK;

	TAILQ_FOREACH(device, &devices, link)
		if (device->capturing && stop_capture(device) != STATUS_OK)
			status = STATUS_FAILED;
	return status;
}
