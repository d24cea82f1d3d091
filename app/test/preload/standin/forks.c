/* SPDX-License-Identifier: BSD-3-Clause */

#include <sys/wait.h>
#include <unistd.h>

#include <rdma/rdma_verbs.h>

#include "standin.h"

#define NB_GENERATIONS 3

static struct rdma_cm_id *
make_endpoint(int generation, int flags)
{
	struct ibv_qp_init_attr attr = {.cap = {1, 1, 1, 1, sizeof(pid_t)}, .sq_sig_all = 1};
	struct rdma_addrinfo *info, hints = {.ai_flags = flags, .ai_port_space = RDMA_PS_TCP};
	struct rdma_cm_id *id;
	char port[16];

	snprintf(port, sizeof(port), "%d", 7000 + generation);
	CHECK(rdma_getaddrinfo("127.0.0.1", port, &hints, &info) == 0);
	CHECK(rdma_create_ep(&id, info, NULL, &attr) == 0);
	rdma_freeaddrinfo(info);
	return id;
}

static void
tell_parent(int generation)
{
	struct rdma_cm_id *id = make_endpoint(generation, 0);
	pid_t self = getpid();
	struct ibv_wc wc;

	CHECK(rdma_connect(id, NULL) == 0);
	CHECK(rdma_post_send(id, NULL, &self, sizeof(self), NULL, IBV_SEND_INLINE) == 0);
	CHECK(rdma_get_send_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS);
}

static void
hear_from(pid_t child, struct rdma_cm_id *listener)
{
	static pid_t heard;
	struct rdma_cm_id *id;
	struct ibv_mr *mr;
	struct ibv_wc wc;
	int status;

	CHECK(rdma_get_request(listener, &id) == 0);
	CHECK((mr = rdma_reg_msgs(id, &heard, sizeof(heard))) != NULL);
	CHECK(rdma_post_recv(id, NULL, &heard, sizeof(heard), mr) == 0);
	CHECK(rdma_accept(id, NULL) == 0);
	CHECK(rdma_get_recv_comp(id, &wc) == 1 && wc.status == IBV_WC_SUCCESS && heard == child);
	CHECK(waitpid(child, &status, 0) == child && status == 0);
}

/* As a garbage collector would. */
static void
try_to_end(struct loop *loop, struct rdma_cm_id *listener)
{
	struct ibv_wc wc;

	CHECK(ibv_poll_cq(loop->cq, 1, &wc) < 0);
	CHECK(ibv_destroy_qp(loop->qp) == EPERM && ibv_dereg_mr(loop->mr) == EPERM);
	CHECK(ibv_close_device(loop->context) == 0);
	CHECK(rdma_destroy_id(listener) == -1 && errno == EPERM);
}

/* Each generation opens the device that the first one listed, and calls the one before. */
void
child_opens_anew(void)
{
	static struct loop loops[NB_GENERATIONS];
	struct rdma_cm_id *listeners[NB_GENERATIONS];
	struct ibv_device *device = the_device();

	for (int generation = 0; generation < NB_GENERATIONS; generation++) {
		pid_t child;

		alarm(80);
		loop_open(&loops[generation], device);
		for (int i = 0; i < generation; i++)
			try_to_end(&loops[i], listeners[i]);
		if (generation > 0)
			tell_parent(generation - 1);
		if (generation == NB_GENERATIONS - 1)
			_exit(0);
		listeners[generation] = make_endpoint(generation, RAI_PASSIVE);
		CHECK(rdma_listen(listeners[generation], 1) == 0);
		CHECK((child = fork()) >= 0);
		if (child == 0)
			continue;
		hear_from(child, listeners[generation]);
		loop_write(&loops[generation], loops[generation].mr);
		if (generation > 0)
			_exit(0);
		return;
	}
}

/* The parent ends, and the child takes its place. */
void
daemon_opens_anew(void)
{
	static struct loop before, after;
	const pid_t parent = getpid();

	loop_open(&before, the_device());
	CHECK(daemon(1, 1) == 0);
	alarm(80);
	while (getppid() == parent)
		usleep(1000);
	loop_open(&after, the_device());
}
