/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * Workers put their frames in a backlog. They write it to a file themselves. A thread writes it to
 * a pipe, since a worker must not wait for another program, nor die of its SIGPIPE.
 */

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <poll.h>
#include <pthread.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_mbuf.h>
#include <rte_time.h>

#include "base/log.h"
#include "diag/diag.h"
#include "diag/pcapng.h"
#include "rte_pmd_rdma_roce.h"

#define BACKLOG_SIZE ((size_t)32 << 20)
#define LOOK_FOR_END_MS 50
#define DRAIN_MS 1000

struct roce_capture {
	const struct roce_dev *dev;
	int fd;
	bool has_thread;
	pthread_t thread;
	pthread_mutex_t lock; /* It keeps the workers' bursts apart, and covers what follows. */
	pthread_cond_t changed;
	bool is_stopped; /* It takes no more frames, and waits for its reader. */
	bool is_abandoned;
	int error; /* The negative errno of the first failed write. */
	uint64_t nb_missed;
	size_t first; /* The backlog is a ring. */
	size_t length;
	uint8_t backlog[];
};

/* Orders starts and stops, which block. Workers never take it. */
static pthread_mutex_t control_lock = PTHREAD_MUTEX_INITIALIZER;

/* The caller has seen that there is room. */
static void
put(struct roce_capture *capture, const void *bytes, size_t length)
{
	size_t at = (capture->first + capture->length) % BACKLOG_SIZE;
	size_t before_wrap = RTE_MIN(length, BACKLOG_SIZE - at);

	memcpy(capture->backlog + at, bytes, before_wrap);
	memcpy(capture->backlog, (const uint8_t *)bytes + before_wrap, length - before_wrap);
	capture->length += length;
}

static size_t
ready_length(const struct roce_capture *capture)
{
	return RTE_MIN(capture->length, BACKLOG_SIZE - capture->first);
}

/* Returns the bytes written or a negative errno. */
static ssize_t
write_some(int fd, const uint8_t *bytes, size_t length)
{
	ssize_t written = write(fd, bytes, length);

	if (written >= 0)
		return written;
	return errno == EINTR || errno == EAGAIN ? 0 : -errno;
}

static void
take_outcome(struct roce_capture *capture, ssize_t written)
{
	if (written < 0) {
		capture->error = (int)written;
		return;
	}
	capture->length -= (size_t)written;
	/* Starting over keeps a short backlog within a few pages. */
	capture->first =
		capture->length == 0 ? 0 : (capture->first + (size_t)written) % BACKLOG_SIZE;
}

/* After each burst, so that the file is whole if the program crashes. */
static void
flush(struct roce_capture *capture)
{
	if (capture->has_thread) {
		pthread_cond_signal(&capture->changed);
		return;
	}
	while (capture->error == 0 && capture->length != 0)
		take_outcome(capture, write_some(capture->fd, capture->backlog + capture->first,
						 ready_length(capture)));
}

/*
 * Standard output is shared, and so cannot be made non-blocking. But a pipe that polls writable
 * takes PIPE_BUF bytes at once.
 */
static ssize_t
write_when_read(int fd, const uint8_t *bytes, size_t length)
{
	struct pollfd pipe = {.fd = fd, .events = POLLOUT};

	if (poll(&pipe, 1, LOOK_FOR_END_MS) <= 0)
		return 0;
	return write_some(fd, bytes, RTE_MIN(length, (size_t)PIPE_BUF));
}

static void
feed_reader(void *arg)
{
	struct roce_capture *capture = arg;

	pthread_mutex_lock(&capture->lock);
	while (!capture->is_abandoned && capture->error == 0) {
		const uint8_t *bytes = capture->backlog + capture->first;
		size_t length = ready_length(capture);
		ssize_t written;

		if (length == 0) {
			pthread_cond_wait(&capture->changed, &capture->lock);
			continue;
		}
		pthread_mutex_unlock(&capture->lock);
		written = write_when_read(capture->fd, bytes, length);
		if (written == -EPIPE)
			ROCE_LOG(WARNING, capture->dev->base.name, "the capture's reader has left");
		pthread_mutex_lock(&capture->lock);
		take_outcome(capture, written);
	}
	pthread_mutex_unlock(&capture->lock);
}

static void
put_preamble(struct roce_capture *capture)
{
	const struct section_block section = {
		.type = BLOCK_SECTION,
		.length = sizeof(section),
		.magic = BYTE_ORDER_MAGIC,
		.major = 1,
		.section_length = {UINT32_MAX, UINT32_MAX}, /* Unknown. */
		.length_again = sizeof(section),
	};
	const struct interface_block interface = {
		.type = BLOCK_INTERFACE,
		.length = sizeof(interface),
		.link_type = LINK_TYPE_ETHERNET,
		.option = OPTION_TIME_RESOLUTION,
		.option_length = 1,
		.time_resolution = {NANOSECONDS},
		.length_again = sizeof(interface),
	};

	put(capture, &section, sizeof(section));
	put(capture, &interface, sizeof(interface));
}

static bool
lost_its_tag(const struct rte_mbuf *frame)
{
	return (frame->ol_flags & RTE_MBUF_F_RX_VLAN_STRIPPED) != 0 &&
	       frame->data_len >= ROCE_ETHERNET_SIZE;
}

/* The frame as it was on the wire. */
static void
put_frame(struct roce_capture *capture, const struct rte_mbuf *frame)
{
	uint32_t done = 0;

	if (lost_its_tag(frame)) {
		const rte_be16_t tag[] = {RTE_BE16(RTE_ETHER_TYPE_VLAN),
					  rte_cpu_to_be_16(frame->vlan_tci)};

		done = 2 * ROCE_MAC_SIZE;
		put(capture, rte_pktmbuf_mtod(frame, void *), done);
		put(capture, tag, sizeof(tag));
	}
	for (; frame != NULL; frame = frame->next, done = 0)
		put(capture, rte_pktmbuf_mtod_offset(frame, void *, done), frame->data_len - done);
}

static void
put_packet(struct roce_capture *capture, const struct rte_mbuf *frame, uint64_t time_ns,
	   bool outgoing)
{
	static const uint8_t pad[sizeof(uint32_t)];
	uint32_t length = frame->pkt_len + (lost_its_tag(frame) ? ROCE_VLAN_SIZE : 0);
	uint32_t padded = RTE_ALIGN_CEIL(length, sizeof(pad));
	const struct packet_head head = {
		.type = BLOCK_PACKET,
		.length = sizeof(head) + padded + sizeof(struct packet_tail),
		.time_high = (uint32_t)(time_ns >> 32),
		.time_low = (uint32_t)time_ns,
		.captured_length = length,
		.original_length = length,
	};
	const struct packet_tail tail = {
		.option = OPTION_FLAGS,
		.option_length = sizeof(tail.flags),
		.flags = outgoing ? FLAG_OUTBOUND : FLAG_INBOUND,
		.length_again = head.length,
	};

	if (head.length > BACKLOG_SIZE - capture->length)
		flush(capture);
	if (head.length > BACKLOG_SIZE - capture->length) {
		capture->nb_missed++;
		return;
	}
	put(capture, &head, sizeof(head));
	put_frame(capture, frame);
	put(capture, pad, padded - length);
	put(capture, &tail, sizeof(tail));
}

void
roce_capture_write(struct roce_host *host, struct rte_mbuf *const *frames, uint16_t nb_frames,
		   bool outgoing)
{
	/* Pairs with show(): the capture is whole before a worker sees it. */
	struct roce_capture *capture = __atomic_load_n(&host->capture, __ATOMIC_ACQUIRE);
	struct timespec now;

	if (capture == NULL || nb_frames == 0)
		return;
	pthread_mutex_lock(&capture->lock);
	clock_gettime(CLOCK_REALTIME, &now); /* Under the lock, so the file is in order of time. */
	for (uint16_t i = 0; i < nb_frames && !capture->is_stopped && capture->error == 0; i++)
		put_packet(capture, frames[i], rte_timespec_to_ns(&now), outgoing);
	flush(capture);
	pthread_mutex_unlock(&capture->lock);
}

static void
show(struct roce_dev *dev, struct roce_capture *capture)
{
	__atomic_store_n(&dev->host.capture, capture, __ATOMIC_RELEASE);
}

static void
end_thread(struct roce_capture *capture)
{
	const char *name = capture->dev->base.name;

	pthread_mutex_lock(&capture->lock);
	capture->is_abandoned = true;
	pthread_cond_signal(&capture->changed);
	pthread_mutex_unlock(&capture->lock);
	pthread_join(capture->thread, NULL);
	if (capture->nb_missed != 0)
		ROCE_LOG(WARNING, name,
			 "the capture lacks %" PRIu64 " frames: its reader was too slow",
			 capture->nb_missed);
	if (capture->error == 0 && capture->length != 0)
		ROCE_LOG(WARNING, name, "the capture's reader did not take its last %zu bytes",
			 capture->length);
}

/* Close the file and free the capture. Returns 0 or the first error, logged. */
static int
finish(struct roce_capture *capture)
{
	int error;

	if (capture->has_thread)
		end_thread(capture);
	error = capture->error;
	if (close(capture->fd) != 0 && error == 0)
		error = -errno;
	if (error != 0 && error != -EPIPE)
		ROCE_LOG(ERR, capture->dev->base.name, "cannot write the capture: %s",
			 strerror(-error));
	free(capture);
	return error;
}

/* Wait a while for the reader to take the backlog. Returns whether there is no more to wait for. */
static bool
drain(struct roce_capture *capture)
{
	for (unsigned int ms = 0; ms < DRAIN_MS; ms++) {
		bool is_drained;

		pthread_mutex_lock(&capture->lock);
		capture->is_stopped = true;
		is_drained = capture->length == 0 || capture->error != 0;
		pthread_mutex_unlock(&capture->lock);
		if (is_drained)
			return true;
		rte_delay_us_sleep(US_PER_S / MS_PER_S);
	}
	return false;
}

/* Take the capture from the workers. */
static int
hide(struct roce_dev *dev, struct roce_capture *capture)
{
	int ret;

	show(dev, NULL);
	ret = rte_rdma_pmd_synchronize(&dev->base);
	if (ret != 0)
		show(dev, capture); /* A worker may be stuck in a write. */
	return ret;
}

static int
open_output(const char *path)
{
	if (strcmp(path, "-") == 0)
		return fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, 0);
	/* A FIFO that has no reader would block. */
	return open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NONBLOCK | O_CLOEXEC, 0666);
}

static bool
has_reader(int fd)
{
	struct stat file;

	return isatty(fd) ||
	       (fstat(fd, &file) == 0 && (S_ISFIFO(file.st_mode) || S_ISSOCK(file.st_mode)));
}

static int
create(struct roce_dev *dev, const char *path)
{
	struct roce_capture *capture = malloc(sizeof(*capture) + BACKLOG_SIZE);

	if (capture == NULL)
		return ROCE_REFUSE(ENOMEM, dev->base.name, "no memory for a capture");
	*capture = (struct roce_capture){
		.dev = dev,
		.fd = open_output(path),
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.changed = PTHREAD_COND_INITIALIZER,
	};
	if (capture->fd < 0) {
		int error = errno;

		free(capture);
		return ROCE_REFUSE(error, dev->base.name, "cannot create %s: %s", path,
				   error == ENXIO ? "nothing reads it" : strerror(error));
	}
	put_preamble(capture);
	if (has_reader(capture->fd)) {
		int ret = rte_rdma_pmd_thread_start(&dev->base, "pcap", &capture->thread,
						    feed_reader, capture);

		if (ret != 0) {
			finish(capture);
			return ret;
		}
		capture->has_thread = true;
	} else {
		flush(capture);
		if (capture->error != 0)
			return finish(capture);
	}
	show(dev, capture);
	return 0;
}

static int
start(struct roce_dev *dev, const char *path)
{
	struct roce_capture *previous = dev->host.capture;

	if (path == NULL)
		return ROCE_REFUSE(EINVAL, dev->base.name, "a capture needs a path");
	if (previous != NULL) {
		if (!previous->is_stopped || hide(dev, previous) != 0)
			return ROCE_REFUSE(EBUSY, dev->base.name, "a capture is running already");
		finish(previous);
	}
	return create(dev, path);
}

static int
stop(struct roce_dev *dev)
{
	struct roce_capture *capture = dev->host.capture;
	int ret;

	if (capture == NULL)
		return ROCE_REFUSE(ENOENT, dev->base.name, "no capture is running");
	if (capture->has_thread && !drain(capture))
		return -EAGAIN;
	ret = hide(dev, capture);
	return ret == 0 ? finish(capture) : ret;
}

int
rte_pmd_rdma_roce_capture_start(int16_t dev_id, const char *path)
{
	struct roce_dev *dev;
	int ret = roce_dev_find(dev_id, &dev);

	if (ret != 0)
		return ret;
	pthread_mutex_lock(&control_lock);
	ret = start(dev, path);
	pthread_mutex_unlock(&control_lock);
	return ret;
}

int
rte_pmd_rdma_roce_capture_stop(int16_t dev_id)
{
	struct roce_dev *dev;
	int ret = roce_dev_find(dev_id, &dev);

	if (ret != 0)
		return ret;
	pthread_mutex_lock(&control_lock);
	ret = stop(dev);
	pthread_mutex_unlock(&control_lock);
	return ret;
}

void
roce_capture_close(struct roce_dev *dev)
{
	if (dev->host.capture == NULL)
		return;
	if (!dev->host.capture->is_stopped)
		drain(dev->host.capture);
	finish(dev->host.capture);
	dev->host.capture = NULL;
}
