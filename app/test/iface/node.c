/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * A process with one device and one worker, which takes a command from each line of its input.
 * Each line of its output is JSON: an answer, or an event. It accepts every connection, checks
 * every message, and sleeps when it is idle.
 */

#include <inttypes.h>
#include <poll.h>
#include <stdbool.h>
#include <stdlib.h>
#include <sys/eventfd.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

#include <rte_bus_vdev.h>
#include <rte_eal.h>
#include <rte_errno.h>
#include <rte_log.h>
#include <rte_malloc.h>
#include <rte_pmd_rdma_roce.h>
#include <rte_rdmadev.h>
#include <rte_string_fns.h>

#define NAME "rdma_roce0"
#define MAX_CHANNELS 256
#define MAX_MESSAGE 16384U
#define SLOT (MAX_MESSAGE + RTE_RDMA_GRH_SIZE)
#define NB_RECEIVES 512U
#define NB_SHIFTS 251U /* Message N starts at byte N of the pattern, modulo this. */

#define MUST(condition) \
	do { \
		if (!(condition)) \
			rte_panic("line %d: %s\n", __LINE__, rte_strerror(rte_errno)); \
	} while (0)

struct channel {
	struct rte_rdma_qp *qp;
	struct rte_rdma_ah *ah;
	uint32_t type, peer_qp_num, size;
	uint32_t nb_wanted, nb_posted, nb_sent;
	uint32_t next_expected;
};

static struct node {
	int16_t id;
	struct rte_rdma_worker *worker;
	struct rte_rdma_cq *cq;
	struct rte_rdma_srq *srq;
	uint8_t *pattern, *slots;
	struct channel channels[MAX_CHANNELS];
	unsigned int nb_channels;
	uint32_t nb_received, nb_damaged, nb_out_of_turn;
	uint8_t grh[RTE_RDMA_GRH_SIZE];
	int pause_ms; /* Between polls. With -1 it does not poll, and with 0 it sleeps when idle. */
} node;

static int
number(const char *word)
{
	return (int)strtol(word, NULL, 0);
}

static void
post_receive(uint64_t slot)
{
	const struct rte_rdma_recv_wr wr = {
		.user = slot, .addr = node.slots + slot * SLOT, .length = SLOT};

	MUST(rte_rdma_srq_queue(node.srq, &wr, 1) == 1);
	rte_rdma_srq_submit(node.srq);
}

static struct channel *
add_channel(uint32_t type)
{
	struct channel *channel = &node.channels[node.nb_channels++];
	const struct rte_rdma_qp_conf conf = {
		.user = channel,
		.send_cq = node.cq,
		.srq = node.srq,
		.type = type,
		.flags = RTE_RDMA_QP_F_SIGNAL_ALL,
	};

	MUST(node.nb_channels <= MAX_CHANNELS);
	*channel = (struct channel){.qp = rte_rdma_qp_create(node.worker, &conf), .type = type};
	MUST(channel->qp != NULL);
	return channel;
}

static void
tell(const char *event, const struct channel *channel, int status)
{
	struct rte_rdma_conn *conn = channel != NULL ? rte_rdma_qp_conn(channel->qp) : NULL;
	struct rte_rdma_conn_info info = {0};

	MUST(conn == NULL || rte_rdma_conn_info_get(conn, &info) == 0);
	printf("{\"event\":\"%s\",\"channel\":%td,\"status\":%d,\"reason\":%u}\n", event,
	       channel != NULL ? channel - node.channels : -1, status, info.reject_reason);
}

static void
take_event(const struct rte_rdma_event *event)
{
	static const char *const names[] = {
		[RTE_RDMA_EVENT_CONNECTED] = "connect",
		[RTE_RDMA_EVENT_CONNECT_FAILED] = "connect",
		[RTE_RDMA_EVENT_DISCONNECTED] = "disconnected",
		[RTE_RDMA_EVENT_LINK_CHANGE] = "link",
		[RTE_RDMA_EVENT_ADDR_CHANGE] = "address",
	};

	if (event->type == RTE_RDMA_EVENT_CONNECT_REQUEST) {
		struct channel *channel = add_channel(RTE_RDMA_QP_RC);
		const struct rte_rdma_conn_conf conf = {.user = channel,
							.flags = RTE_RDMA_CONN_F_ASYNC};
		const int ret = rte_rdma_accept(event->object, channel->qp, &conf);

		if (ret != 0)
			tell("connect", channel, ret);
	} else if (event->type < RTE_DIM(names) && names[event->type] != NULL) {
		tell(names[event->type], event->user, event->status);
	}
}

static void
take_message(struct channel *channel, const struct rte_rdma_completion *completion)
{
	const uint32_t skip = channel->type == RTE_RDMA_QP_UD ? RTE_RDMA_GRH_SIZE : 0;
	const uint8_t *bytes = node.slots + completion->user * SLOT;

	memcpy(node.grh, bytes, skip);
	node.nb_received++;
	node.nb_damaged += memcmp(bytes + skip, node.pattern + completion->imm % NB_SHIFTS,
				  completion->length - skip) != 0;
	node.nb_out_of_turn += completion->imm != channel->next_expected;
	channel->next_expected = completion->imm + 1;
}

static void
take_completion(const struct rte_rdma_completion *completion)
{
	struct channel *channel = completion->qp_user;

	if (completion->opcode == RTE_RDMA_OP_RECV) {
		if (completion->status == RTE_RDMA_SUCCESS)
			take_message(channel, completion);
		post_receive(completion->user);
	} else if (++channel->nb_sent == channel->nb_wanted) {
		tell("sent", channel, completion->status);
	}
}

static int
post_sends(struct channel *channel)
{
	const uint32_t first = channel->nb_posted;

	for (; channel->nb_posted != channel->nb_wanted; channel->nb_posted++) {
		struct rte_rdma_send_wr wr = {
			.addr = node.pattern + channel->nb_posted % NB_SHIFTS,
			.length = channel->size,
			.flags = RTE_RDMA_WR_F_IMM,
			.imm = channel->nb_posted,
		};

		if (channel->type == RTE_RDMA_QP_UD) {
			wr.ah = channel->ah;
			wr.remote_qp_num = channel->peer_qp_num;
			wr.remote_qkey = 1U << 31;
		}
		if (rte_rdma_post_send(channel->qp, &wr, 1) == 0) {
			MUST(rte_errno == ENOSPC);
			break;
		}
	}
	return (int)(channel->nb_posted - first);
}

/* Returns the work done. */
static int
step(void)
{
	int work = rte_rdma_worker_poll(node.worker);
	struct rte_rdma_completion completion;
	struct rte_rdma_event event;

	for (; rte_rdma_cq_poll(node.cq, &completion, 1) == 1; work++)
		take_completion(&completion);
	for (; rte_rdma_event_poll(node.worker, &event, 1) == 1; work++)
		take_event(&event);
	for (unsigned int i = 0; i < node.nb_channels; i++)
		work += post_sends(&node.channels[i]);
	return work;
}

/* open ARGUMENTS */
static int
do_open(char **words)
{
	if (rte_vdev_init(NAME, words[0]) != 0)
		return -1;
	node.id = (int16_t)rte_rdma_get_dev_id_by_name(NAME);
	node.worker = rte_rdma_worker_create(node.id, NULL);
	MUST(node.worker != NULL && rte_rdma_worker_acquire(node.worker) == 0);
	node.cq = rte_rdma_cq_create(node.worker, NULL);
	node.srq =
		rte_rdma_srq_create(node.worker, &(struct rte_rdma_srq_conf){.depth = NB_RECEIVES});
	node.pattern = rte_malloc(NULL, MAX_MESSAGE + NB_SHIFTS, 0);
	node.slots = rte_malloc(NULL, (size_t)NB_RECEIVES * SLOT, 0);
	MUST(node.cq != NULL && node.srq != NULL && node.pattern != NULL && node.slots != NULL);
	for (uint32_t i = 0; i < MAX_MESSAGE + NB_SHIFTS; i++)
		node.pattern[i] = (uint8_t)(i + i / 256);
	for (uint32_t i = 0; i < NB_RECEIVES; i++)
		post_receive(i);
	return 0;
}

static int
do_close(char **words __rte_unused)
{
	const int ret = rte_vdev_uninit(NAME);

	rte_free(node.pattern);
	rte_free(node.slots);
	node = (struct node){0};
	return ret;
}

/* listen PORT */
static int
do_listen(char **words)
{
	const struct rte_rdma_listen_conf conf = {.port = (uint16_t)number(words[0])};
	const struct rte_rdma_listener *listener = rte_rdma_listen(node.worker, &conf);

	return listener != NULL ? rte_rdma_listener_port(listener) : -rte_errno;
}

/* connect ADDRESS PORT TIMEOUT_MS. Returns the channel. */
static int
do_connect(char **words)
{
	struct channel *channel = add_channel(RTE_RDMA_QP_RC);
	struct rte_rdma_conn_conf conf = {
		.user = channel,
		.port = (uint16_t)number(words[1]),
		.timeout_ms = number(words[2]),
		.flags = RTE_RDMA_CONN_F_ASYNC,
	};
	int ret;

	MUST(rte_rdma_addr_parse(words[0], &conf.addr) == 0);
	ret = rte_rdma_connect(channel->qp, &conf);
	if (ret != 0)
		tell("connect", channel, ret);
	return (int)(channel - node.channels);
}

/* qp TYPE. Returns the channel. */
static int
do_qp(char **words)
{
	return (int)(add_channel(number(words[0])) - node.channels);
}

/* qp_num CHANNEL */
static int
do_qp_num(char **words)
{
	return (int)rte_rdma_qp_num(node.channels[number(words[0])].qp);
}

/* aim CHANNEL ADDRESS QP_NUM TRAFFIC_CLASS. All PSNs start at 0. */
static int
do_aim(char **words)
{
	struct channel *channel = &node.channels[number(words[0])];
	struct rte_rdma_endpoint peer = {.qp_num = number(words[2])};
	struct rte_rdma_qp_attr attr = {
		.mask = RTE_RDMA_QP_ATTR_SEND_PSN | RTE_RDMA_QP_ATTR_PATH,
		.path.traffic_class = (uint8_t)number(words[3]),
	};

	MUST(rte_rdma_addr_parse(words[1], &attr.path.dest) == 0);
	peer.addr = attr.path.dest;
	if (channel->type != RTE_RDMA_QP_UD)
		return rte_rdma_qp_establish(channel->qp, &peer, &attr);
	channel->peer_qp_num = peer.qp_num;
	channel->ah = rte_rdma_ah_create(rte_rdma_pd_default(node.id), &attr.path);
	return channel->ah != NULL ? rte_rdma_qp_establish(channel->qp, NULL, NULL) : -rte_errno;
}

/* join CHANNEL GROUP */
static int
do_join(char **words)
{
	struct rte_rdma_addr group;

	MUST(rte_rdma_addr_parse(words[1], &group) == 0);
	return rte_rdma_qp_join(node.channels[number(words[0])].qp, &group, 0);
}

/* send CHANNEL COUNT SIZE. The event "sent" follows. */
static int
do_send(char **words)
{
	struct channel *channel = &node.channels[number(words[0])];

	channel->nb_wanted += number(words[1]);
	channel->size = number(words[2]);
	return 0;
}

/* pause MILLISECONDS */
static int
do_pause(char **words)
{
	node.pause_ms = number(words[0]);
	return 0;
}

/* spin COUNT: poll, and do nothing else, until so many more have come and all have been sent. */
static int
do_spin(char **words)
{
	const uint32_t end = node.nb_received + number(words[0]);

	while (node.nb_received != end || node.channels[0].nb_sent != node.channels[0].nb_wanted)
		step();
	return 0;
}

/* Returns once the child runs. That lives until the input ends. */
static int
do_fork(char **words __rte_unused)
{
	const int has_run = eventfd(0, 0);
	const pid_t child = fork();
	eventfd_t count;

	if (child != 0) {
		MUST(child > 0 && eventfd_read(has_run, &count) == 0 && close(has_run) == 0);
		return child;
	}
	eventfd_write(has_run, 1);
	poll(&(struct pollfd){.fd = STDIN_FILENO}, 1, -1);
	_exit(0);
}

/* user ID. LeakSanitizer needs the process to be dumpable. */
static int
do_user(char **words)
{
	return setuid(number(words[0])) == 0 ? prctl(PR_SET_DUMPABLE, 1) : -errno;
}

/* limit DESCRIPTORS */
static int
do_limit(char **words)
{
	return setrlimit(RLIMIT_NOFILE, &(struct rlimit){number(words[0]), number(words[0])});
}

/* capture PATH, or with no path to stop. */
static int
do_capture(char **words)
{
	return words[0] != NULL ? rte_pmd_rdma_roce_capture_start(node.id, words[0]) :
				  rte_pmd_rdma_roce_capture_stop(node.id);
}

static void
print_bytes(const char *key, const uint8_t *bytes, size_t length)
{
	printf("\"%s\":\"", key);
	for (size_t i = 0; i < length; i++)
		printf("%02x", bytes[i]);
	printf("\",");
}

static int
do_state(char **words __rte_unused)
{
	struct rte_rdma_xstat xstats[256];
	const int count = rte_rdma_xstats_get(node.id, xstats, RTE_DIM(xstats));
	char text[RTE_RDMA_ADDR_STRLEN];
	struct rte_rdma_info info;
	struct rte_rdma_gid gid;

	MUST(count <= (int)RTE_DIM(xstats) && rte_rdma_info_get(node.id, &info) == 0);
	printf("{\"event\":\"state\",\"addresses\":\"");
	for (uint32_t i = 0; i < info.max_gids; i++) {
		if (rte_rdma_gid_get(node.id, i, &gid) == 0)
			printf("%s ", rte_rdma_addr_format(&gid.addr, text, sizeof(text)));
	}
	printf("\",");
	for (int i = 0; i < count; i++)
		printf("\"%s\":%" PRIu64 ",", xstats[i].name, xstats[i].value);
	print_bytes("mac", info.mac, sizeof(info.mac));
	print_bytes("grh", node.grh, sizeof(node.grh));
	printf("\"link_up\":%u,\"link_mtu\":%u,\"max_mtu\":%u,\"received\":%u,\"damaged\":%u,"
	       "\"out_of_turn\":%u}\n",
	       info.link_up, info.link_mtu, info.max_mtu, node.nb_received, node.nb_damaged,
	       node.nb_out_of_turn);
	return 0;
}

static const struct {
	const char *name;
	int (*run)(char **words);
} commands[] = {
	{"aim", do_aim},   {"capture", do_capture}, {"close", do_close}, {"connect", do_connect},
	{"fork", do_fork}, {"join", do_join},	    {"limit", do_limit}, {"listen", do_listen},
	{"open", do_open}, {"pause", do_pause},	    {"qp", do_qp},	 {"qp_num", do_qp_num},
	{"send", do_send}, {"spin", do_spin},	    {"state", do_state}, {"user", do_user},
};

/* Returns false at the end of the input. */
static bool
obey(void)
{
	char line[512], *words[8] = {0};
	size_t i = 0;

	if (fgets(line, sizeof(line), stdin) == NULL)
		return false;
	line[strcspn(line, "\n")] = '\0';
	rte_strsplit(line, sizeof(line), words, RTE_DIM(words), ' ');
	while (strcmp(commands[i].name, words[0]) != 0)
		MUST(++i < RTE_DIM(commands));
	tell("answer", NULL, commands[i].run(words + 1));
	return true;
}

static bool
has_command(void)
{
	struct pollfd fds[] = {{STDIN_FILENO, POLLIN}, {-1, POLLIN}};
	int timeout_ms = node.worker != NULL ? node.pause_ms : -1;

	if (timeout_ms >= 0 && step() == 0 && timeout_ms == 0 &&
	    rte_rdma_worker_sleep_prepare(node.worker) == 0) {
		fds[1].fd = rte_rdma_worker_fd(node.worker);
		timeout_ms = -1;
	}
	poll(fds, RTE_DIM(fds), timeout_ms);
	if (fds[0].revents != 0 && fds[1].fd >= 0)
		step();
	return fds[0].revents != 0;
}

int
main(int argc, char **argv)
{
	setvbuf(stdin, NULL, _IONBF, 0);
	setvbuf(stdout, NULL, _IOLBF, 0);
	rte_openlog_stream(stderr);
	MUST(rte_eal_init(argc, argv) >= 0);
	while (!has_command() || obey())
		continue;
	return rte_eal_cleanup();
}
