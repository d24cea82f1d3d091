/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Receives a detector's stream: UC writes go round a ring of blocks, and each block ends with its
 * number as immediate data. Whole blocks are appended to a file.
 *
 * One lcore polls the device and the main lcore writes, so a slow disk does not stop the polls. A
 * block is posted again only when it is in the file, and until then the sender cannot touch it.
 */

#include <rte_lcore.h>
#include <rte_ring.h>

#include "account.h"

enum {
	DEFAULT_BLOCK_SIZE = 64 << 10,
	DEFAULT_NB_BLOCKS = 256,
	MAX_BLOCK_SIZE = 1 << 30,
	MAX_NB_BLOCKS = 16384,
	MAX_QP_NUM = 0xfffffe,
	MAX_PSN = 0xffffff,
	RANGES_PER_BLOCK = 4, /* Room in the queues. Beyond it, writes are dropped for a while. */
	BURST = 32,
	NAP_US = 100,
};

#define NO_LAST (UINT64_MAX - 1)

struct settings {
	const char *path;
	uint32_t block_size;
	uint32_t nb_blocks;
	uint64_t last;
	struct rte_rdma_endpoint sender;
	struct rte_rdma_qp_conf qp;
	struct rte_rdma_mr_conf ring;
};

struct receiver {
	struct settings settings;
	struct rte_rdma_worker *worker;
	struct rte_rdma_cq *cq;
	struct rte_rdma_qp *qp;
	struct rte_rdma_mr *ring;
	struct rte_ring *arrived; /* Completions, for the main lcore. */
	struct rte_ring *released; /* Slots, for the polling lcore. */
	FILE *file;
	struct account account;
};

static struct settings
read_settings(int argc, char **argv)
{
	struct settings settings = {
		.block_size = DEFAULT_BLOCK_SIZE,
		.nb_blocks = DEFAULT_NB_BLOCKS,
		.last = NO_LAST,
		.qp = {.type = RTE_RDMA_QP_UC, .flags = RTE_RDMA_QP_F_BLOCKS},
		.ring = {.access = RTE_RDMA_ACCESS_LOCAL_WRITE | RTE_RDMA_ACCESS_REMOTE_WRITE,
			 .flags = RTE_RDMA_MR_F_REMOTE_ADDR},
	};
	bool has_sender = false;
	int letter;

	while ((letter = getopt(argc, argv, "w:a:q:k:A:b:n:C:m:Q:P:I")) != -1 && letter != '?') {
		has_sender = has_sender || letter == 'a';
		if (letter == 'w')
			settings.path = optarg;
		else if (letter == 'a')
			settings.sender.addr = address_option(letter);
		else if (letter == 'q')
			settings.qp.qp_num = number_option(letter, 2, MAX_QP_NUM);
		else if (letter == 'k')
			settings.ring.rkey = number_option(letter, 1, UINT32_MAX);
		else if (letter == 'A')
			settings.ring.remote_addr = wide_option(letter, 0, UINT64_MAX);
		else if (letter == 'b')
			settings.block_size = number_option(letter, 1, MAX_BLOCK_SIZE);
		else if (letter == 'n')
			settings.nb_blocks = number_option(letter, 1, MAX_NB_BLOCKS);
		else if (letter == 'C')
			settings.last = wide_option(letter, 1, INT64_MAX) - 1;
		else if (letter == 'm')
			settings.sender.mtu = number_option(letter, 256, 4096);
		else if (letter == 'Q')
			settings.sender.qp_num = number_option(letter, 2, MAX_QP_NUM);
		else if (letter == 'P')
			settings.sender.psn = number_option(letter, 0, MAX_PSN);
		else
			settings.qp.flags |= RTE_RDMA_QP_F_SKIP_ICRC;
	}
	if (letter == '?' || optind != argc || settings.path == NULL || !has_sender)
		rte_exit(EXIT_USAGE,
			 "usage: dpdk-daq-receiver [EAL options] -- -w FILE -a ADDR [-q QP] [-k "
			 "KEY]\n"
			 "       [-A ADDRESS] [-b BYTES] [-n BLOCKS] [-C COUNT] [-m MTU] [-Q QP] "
			 "[-P PSN] [-I]\n");
	if (rte_lcore_count() < 2)
		rte_exit(EXIT_USAGE, "give two lcores, as in -l 0-1: one polls and one writes\n");
	settings.qp.recv_depth = settings.nb_blocks;
	settings.ring.length = (uint64_t)settings.nb_blocks * settings.block_size;
	return settings;
}

static void *
block_at(const struct receiver *receiver, uint64_t slot)
{
	return RTE_PTR_ADD(rte_rdma_mr_addr(receiver->ring), slot * receiver->settings.block_size);
}

/* After each poll of the worker. */
static int
hand_over(struct rte_rdma_worker *worker __rte_unused, void *arg)
{
	struct receiver *receiver = arg;
	struct rte_rdma_recv_wr block = {.length = receiver->settings.block_size};
	const uint16_t room = RTE_MIN(rte_ring_free_count(receiver->arrived), (unsigned int)BURST);
	struct rte_rdma_completion done[BURST];
	const uint16_t count = rte_rdma_cq_poll(receiver->cq, done, room);

	rte_ring_enqueue_burst_elem(receiver->arrived, done, sizeof(*done), count, NULL);
	while (rte_ring_dequeue_elem(receiver->released, &block.user, sizeof(block.user)) == 0) {
		block.addr = block_at(receiver, block.user);
		check(rte_rdma_post_recv(receiver->qp, &block, 1) == 1 ? 0 : -rte_errno,
		      "post a block");
	}
	return 0;
}

static void
release(struct receiver *receiver, uint64_t slot)
{
	rte_ring_enqueue_elem(receiver->released, &slot, sizeof(slot));
}

static struct rte_ring *
make_queue(const char *name, unsigned int entry_size, unsigned int depth)
{
	return need(rte_ring_create_elem(name, entry_size, depth, SOCKET_ID_ANY,
					 RING_F_SP_ENQ | RING_F_SC_DEQ | RING_F_EXACT_SZ),
		    "make a queue");
}

static void
set_up(struct receiver *receiver, int16_t dev_id)
{
	struct settings *settings = &receiver->settings;
	const struct rte_rdma_cq_conf cq_conf = {
		.depth = RTE_MAX(settings->nb_blocks, (uint32_t)DEFAULT_NB_BLOCKS) *
			 RANGES_PER_BLOCK,
	};

	receiver->worker = need(rte_rdma_worker_create(dev_id, NULL), "make a worker");
	check(rte_rdma_worker_acquire(receiver->worker), "hold the worker");
	receiver->cq = need(rte_rdma_cq_create(receiver->worker, &cq_conf), "make a CQ");
	settings->qp.send_cq = receiver->cq;
	receiver->qp = need(rte_rdma_qp_create(receiver->worker, &settings->qp), "make a QP");
	receiver->ring = need(rte_rdma_mr_alloc(rte_rdma_pd_default(dev_id), &settings->ring),
			      "make the ring");
	receiver->arrived =
		make_queue("arrived", sizeof(struct rte_rdma_completion), cq_conf.depth);
	receiver->released = make_queue("released", sizeof(uint64_t), settings->nb_blocks);
	/* Nothing but a congestion notification ever goes there. */
	if (settings->sender.qp_num == 0)
		settings->sender.qp_num = rte_rdma_qp_num(receiver->qp);
	check(rte_rdma_qp_establish(receiver->qp, &settings->sender, NULL), "connect the QP");
	for (uint32_t slot = 0; slot < settings->nb_blocks; slot++)
		release(receiver, slot);
	hand_over(receiver->worker, receiver);
	check(rte_rdma_worker_release(receiver->worker), "let go of the worker");
}

static void
announce(const struct receiver *receiver)
{
	struct rte_rdma_qp_attr attr;

	check(rte_rdma_qp_query(receiver->qp, &attr), "query the QP");
	fprintf(stderr,
		"receiving on QP %#x, MTU %u, address %#" PRIx64
		", key %#x: %u blocks of %u bytes\n",
		rte_rdma_qp_num(receiver->qp), attr.mtu, rte_rdma_mr_remote_addr(receiver->ring),
		rte_rdma_mr_rkey(receiver->ring), receiver->settings.nb_blocks,
		receiver->settings.block_size);
}

/* Returns false if the file does not take the block. */
static bool
end_block(struct receiver *receiver, const struct rte_rdma_completion *done)
{
	struct account *account = &receiver->account;

	if ((done->flags & RTE_RDMA_COMPLETION_F_IMM) == 0) {
		account_unfinished(account, done->user);
		return true;
	}
	account_skip_to(account, done->imm);
	if (account_is_complete(account))
		return true;
	/* A range has no gap inside, so one of this length is the whole block. */
	if (done->length != account->block_size) {
		account_damaged(account);
		return true;
	}
	if (fwrite(block_at(receiver, done->user), done->length, 1, receiver->file) != 1) {
		fprintf(stderr, "cannot write the file: %s\n", rte_strerror(errno));
		return false;
	}
	account_saved(account);
	return true;
}

/* Take completions until none is waiting. Returns false if the run cannot go on. */
static bool
take_arrivals(struct receiver *receiver)
{
	const struct settings *settings = &receiver->settings;
	struct rte_rdma_completion done;

	while (!account_is_complete(&receiver->account) &&
	       rte_ring_dequeue_elem(receiver->arrived, &done, sizeof(done)) == 0) {
		const uint64_t start =
			settings->ring.remote_addr + done.user * settings->block_size;

		if (done.status != RTE_RDMA_SUCCESS)
			return false;
		if (done.opcode == RTE_RDMA_OP_RECV_LOST) {
			account_dropped(&receiver->account, done.imm);
			continue;
		}
		account_range(&receiver->account, done.user, (uint32_t)(done.remote_addr - start),
			      done.length);
		if ((done.flags & RTE_RDMA_COMPLETION_F_MORE) != 0)
			continue;
		if (!end_block(receiver, &done))
			return false;
		/* Or a sender that is faster than the file would keep this loop going. */
		if (interrupted == 0)
			release(receiver, done.user);
	}
	return true;
}

/* Returns false if the run was cut short. */
static bool
receive(struct receiver *receiver)
{
	bool ok;

	check(rte_rdma_worker_launch(receiver->worker, rte_get_next_lcore(-1, 1, 0), hand_over,
				     receiver),
	      "start polling");
	while ((ok = take_arrivals(receiver)) && !account_is_complete(&receiver->account) &&
	       interrupted == 0)
		usleep(NAP_US);
	check(rte_rdma_worker_stop(receiver->worker, NULL), "stop polling");

	/* What has arrived is still saved. */
	check(rte_rdma_worker_acquire(receiver->worker), "hold the worker");
	while (ok && !account_is_complete(&receiver->account)) {
		hand_over(receiver->worker, receiver);
		if (rte_ring_empty(receiver->arrived))
			break;
		ok = take_arrivals(receiver);
	}
	return ok;
}

/* Returns whether everything that was sent is in the file. */
static bool
conclude(struct receiver *receiver, bool ok)
{
	struct account *account = &receiver->account;
	char why[RTE_RDMA_EXPLANATION_SIZE] = "";
	struct rte_rdma_qp_stats stats;

	/* Of blocks lost after the last that came, only the counters know. */
	check(rte_rdma_qp_stats_get(receiver->qp, &stats), "read the counters");
	ok = ok && (account_is_complete(account) || stats.lost_messages == 0);
	if (account->last != NO_LAST)
		account_missing(account, account->last + 1 - account->next);
	if (!account_close(account) || !ok) {
		rte_rdma_qp_explain(receiver->qp, why, sizeof(why));
		fprintf(stderr, "the file is incomplete. %s\n", why);
		ok = false;
	}
	check(fclose(receiver->file) == 0 ? 0 : -errno, "write the file");
	check(ferror(stdout) == 0 ? 0 : -EIO, "write the account");
	return ok;
}

int
main(int argc, char **argv)
{
	start_example(&argc, &argv);

	struct receiver receiver = {.settings = read_settings(argc, argv)};
	const struct settings *settings = &receiver.settings;
	const int16_t dev_id = first_device();

	signal(SIGPIPE, SIG_IGN);
	set_up(&receiver, dev_id);
	receiver.file = fopen(settings->path, "we");
	if (receiver.file == NULL)
		rte_exit(EXIT_USAGE, "-w %s: %s\n", settings->path, rte_strerror(errno));
	/* A block counts as saved only once the kernel has it. */
	setvbuf(receiver.file, NULL, _IONBF, 0);
	account_open(&receiver.account, settings->block_size, settings->last);
	announce(&receiver);

	const bool ok = conclude(&receiver, receive(&receiver));

	rte_ring_free(receiver.arrived);
	rte_ring_free(receiver.released);
	rte_rdma_close(dev_id);
	rte_eal_cleanup();
	return ok ? EXIT_SUCCESS : EXIT_FAILURE;
}
