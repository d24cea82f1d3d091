/* SPDX-License-Identifier: BSD-3-Clause */

/* Keeping, finding and polling the shell's devices and objects. */

#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <stdlib.h>
#include <strings.h>

#include <rte_errno.h>
#include <rte_string_fns.h>

#include "base/console.h"
#include "base/parse.h"
#include "base/status.h"
#include "commands/objects.h"

struct device_list devices = TAILQ_HEAD_INITIALIZER(devices);
struct object_list objects = TAILQ_HEAD_INITIALIZER(objects);

static int
add_device(int16_t dev_id)
{
	const struct rte_rdma_worker_conf conf = {.flags = RTE_RDMA_WORKER_F_INTERMITTENT};
	struct device *device = calloc(1, sizeof(*device));

	if (device == NULL)
		return failure("out of memory");
	TAILQ_INSERT_TAIL(&devices, device, link);
	device->id = dev_id;
	rte_rdma_info_get(dev_id, &device->info);
	device->worker = rte_rdma_worker_create(dev_id, &conf);
	if (device->worker == NULL)
		return failure("%s: cannot make a worker: %s", device->info.name,
			       rte_strerror(rte_errno));
	return STATUS_OK;
}

int
devices_open(void)
{
	int16_t dev_id;

	RTE_RDMA_FOREACH_DEV(dev_id)
		if (add_device(dev_id) != STATUS_OK)
			return STATUS_FAILED;
	return STATUS_OK;
}

void
devices_close(void)
{
	for (struct object *object = TAILQ_FIRST(&objects), *next; object != NULL; object = next) {
		next = TAILQ_NEXT(object, link);
		object_destroy(object);
	}
	/* A peer hears that its connection has ended. */
	devices_poll();
	for (struct device *device = TAILQ_FIRST(&devices), *next; device != NULL; device = next) {
		next = TAILQ_NEXT(device, link);
		if (device->worker != NULL)
			rte_rdma_worker_destroy(device->worker);
		free(device);
	}
	TAILQ_INIT(&devices);
}

static unsigned int
poll_device(const struct device *device)
{
	struct rte_rdma_event event;
	struct object *object;

	if (device->worker == NULL || rte_rdma_worker_acquire(device->worker) != 0)
		return 0;

	unsigned int work = (unsigned int)rte_rdma_worker_poll(device->worker);

	for (; rte_rdma_event_poll(device->worker, &event, 1) == 1; work++) {
		object = event.user;
		if (object != NULL && object->ops.take_event != NULL)
			object->ops.take_event(&event);
	}
	TAILQ_FOREACH(object, &objects, link)
		if (object->device == device && object->ops.poll != NULL)
			work += object->ops.poll(object);
	rte_rdma_worker_release(device->worker);
	return work;
}

unsigned int
devices_poll(void)
{
	const struct device *device;
	unsigned int work = 0;

	TAILQ_FOREACH(device, &devices, link)
		work += poll_device(device);
	return work;
}

struct device *
device_named(const char *name)
{
	struct device *device;
	uint64_t id;
	bool is_id = parse_number(name, 0, INT16_MAX, &id);

	TAILQ_FOREACH(device, &devices, link)
		if (is_id ? (uint64_t)device->id == id : strcasecmp(name, device->info.name) == 0)
			return device;
	return NULL;
}

struct object *
object_named(const char *name)
{
	struct object *object;

	TAILQ_FOREACH(object, &objects, link)
		if (strcasecmp(name, object->name) == 0)
			return object;
	return NULL;
}

struct device *
argument_device(const struct arguments *arguments)
{
	struct device *device = device_named(argument(arguments, "DEVICE"));

	if (device == NULL)
		print_error("no device is called '%s'; see 'show devices'",
			    argument(arguments, "DEVICE"));
	return device;
}

struct object *
argument_object(const struct arguments *arguments, const char *name, enum object_kind kind)
{
	static const char *const kinds[] = {"QP", "MR", "RSS table", "object"};
	struct object *object = object_named(argument(arguments, name));

	if (object != NULL && (kind == OBJECT_ANY || object->kind == kind))
		return object;
	print_error("no %s is called '%s'", kinds[kind], argument(arguments, name));
	return NULL;
}

static bool
is_good_name(const char *name)
{
	for (const char *at = name; *at != '\0'; at++)
		if (!isalnum((unsigned char)*at) && strchr("_-.", *at) == NULL)
			return false;
	return isalpha((unsigned char)name[0]) && strlen(name) < MAX_NAME_SIZE;
}

struct object *
object_add(const struct arguments *arguments, enum object_kind kind)
{
	const char *name = argument(arguments, "NAME");
	struct device *device = argument_device(arguments);
	struct object *object = NULL;

	if (device == NULL)
		return NULL;
	if (!is_good_name(name))
		print_error("NAME '%s': expected a letter, then up to %d letters, digits, '_', '-' "
			    "or '.'",
			    name, MAX_NAME_SIZE - 2);
	else if (object_named(name) != NULL || device_named(name) != NULL)
		print_error("the name '%s' is taken", name);
	else if ((object = calloc(1, sizeof(*object))) == NULL)
		print_error("out of memory");
	if (object == NULL)
		return NULL;
	strlcpy(object->name, name, sizeof(object->name));
	object->kind = kind;
	object->device = device;
	TAILQ_INSERT_TAIL(&objects, object, link);
	return object;
}

int
object_destroy(struct object *object)
{
	int error = 0, status = STATUS_OK;

	if (object->listener != NULL)
		rte_rdma_listener_destroy(object->listener);
	if (object->qp != NULL)
		error = rte_rdma_qp_destroy(object->qp);
	if (object->cq != NULL && error == 0)
		error = rte_rdma_cq_destroy(object->cq);
	if (object->mr != NULL)
		error = rte_rdma_mr_destroy(object->mr);
	if (object->ops.destroy != NULL)
		object->ops.destroy(object);
	if (error != 0)
		status = failure("cannot destroy %s: %s", object->name, rte_strerror(-error));
	TAILQ_REMOVE(&objects, object, link);
	/* What is left of it may still raise events, which point here. */
	if (error == 0)
		free(object);
	return status;
}

int
object_abandon(struct object *object)
{
	print_error("cannot make %s: %s%s", object->name, rte_strerror(rte_errno),
		    rte_errno == ENOMEM ? "; give EAL more with -m" : "");
	object_destroy(object);
	return STATUS_FAILED;
}

void
object_notice(const struct object *object, const char *format, ...)
{
	va_list args;

	console_begin();
	printf("%s: ", object->name);
	va_start(args, format);
	vprintf(format, args);
	va_end(args);
	printf("\n");
	console_end();
}
