/* SPDX-License-Identifier: BSD-3-Clause */

#include <rte_bus_vdev.h>
#include <rte_eth_ring.h>
#include <rte_ip.h>

#include "device.h"
#include "engine/worker.h"

#define RING_SIZE 256
#define MOST_POLLS 2000
#define FAR_AHEAD_NS (UINT64_C(1) << 50)
#define ICMP_CHECKSUM 2

struct device device;

static struct rte_ring *to_device, *from_device;
static struct rte_mempool *pool;

struct exact_frame {
	struct rte_mbuf_ext_shared_info shared;
	uint8_t bytes[];
};

static struct roce_flow
flow_from(const char *source, const char *dest)
{
	struct roce_flow flow = {
		.source_mac = {2, 0, 0, 0, 0, 2},
		.dest_mac = {2, 0, 0, 0, 0, 1},
		.udp_source_port = 0xc000,
		.hop_limit = 64,
	};

	REQUIRE(rte_rdma_addr_parse(source, &flow.source) == 0 &&
		rte_rdma_addr_parse(dest, &flow.dest) == 0);
	return flow;
}

static void
plug(void)
{
	fuzz_eal_start();
	to_device = rte_ring_create("to_device", RING_SIZE, 0, 0);
	from_device = rte_ring_create("from_device", RING_SIZE, 0, 0);
	pool = rte_pktmbuf_pool_create("peer", 2 * RING_SIZE, 0, 0, 0, 0);
	REQUIRE(to_device != NULL && from_device != NULL && pool != NULL);
	REQUIRE(rte_eth_from_rings("fuzz", &to_device, 1, &from_device, 1, 0) >= 0);
	REQUIRE(rte_vdev_init("rdma_roce0", "port=net_ring_fuzz,mtu=1500,mac=02:00:00:00:00:01,"
					    "ip=192.0.2.1/24,ip=2001:db8::1/64") == 0);
	device.id = (int16_t)rte_rdma_get_dev_id_by_name("rdma_roce0");
	device.pd = rte_rdma_pd_default(device.id);
	device.flows[0] = flow_from("192.0.2.2", "192.0.2.1");
	device.flows[1] = flow_from("2001:db8::2", "2001:db8::1");
}

void
device_begin(void)
{
	if (pool == NULL)
		plug();
	device.worker = rte_rdma_worker_create(
		device.id, &(struct rte_rdma_worker_conf){.ctrl_depth = 2, .max_conns = 4});
	REQUIRE(device.worker != NULL && rte_rdma_worker_acquire(device.worker) == 0);
	device.cq = rte_rdma_cq_create(device.worker, &(struct rte_rdma_cq_conf){.depth = 16});
	REQUIRE(device.cq != NULL);
	/* A worker's clock never goes back. */
	roce_worker_of(device.worker)->station.now_ns = FAR_AHEAD_NS;
	device_poll();
}

static void
take_frames(void)
{
	void *object;

	while (rte_ring_dequeue(from_device, &object) == 0) {
		struct rte_mbuf *mbuf = object;
		const uint8_t *bytes = rte_pktmbuf_mtod(mbuf, const uint8_t *);
		struct roce_packet packet;
		struct roce_frame frame;
		enum roce_frame_kind kind = roce_frame_parse(bytes, mbuf->data_len, &frame);

		REQUIRE(kind <= ROCE_FRAME_ICMP && mbuf->data_len <= 1518);
		if (kind == ROCE_FRAME_ROCE) {
			REQUIRE(roce_packet_parse(frame.payload, frame.payload_length, &packet) ==
				ROCE_PACKET_OK);
			REQUIRE(roce_frame_icrc_ok(&frame, roce_icrc_kernel(0)));
			if (device.on_packet != NULL)
				device.on_packet(&packet);
		}
		rte_pktmbuf_free(mbuf);
	}
}

void
device_end(void)
{
	device_poll();
	REQUIRE(rte_rdma_cq_destroy(device.cq) == 0 && rte_rdma_worker_destroy(device.worker) == 0);
	take_frames();
	REQUIRE(rte_mempool_full(pool));
}

static void
free_frame(void *addr __rte_unused, void *frame)
{
	free(frame);
}

void
device_give_frame(const uint8_t *bytes, size_t length)
{
	struct exact_frame *frame = malloc(sizeof(*frame) + length);
	struct rte_mbuf *mbuf;

	if (rte_ring_full(to_device))
		device_poll();
	mbuf = rte_pktmbuf_alloc(pool);
	REQUIRE(frame != NULL && mbuf != NULL);
	frame->shared = (struct rte_mbuf_ext_shared_info){free_frame, frame, 1};
	memcpy(frame->bytes, bytes, length);
	rte_pktmbuf_attach_extbuf(mbuf, frame->bytes, 0, (uint16_t)length, &frame->shared);
	mbuf->pkt_len = mbuf->data_len = (uint16_t)length;
	REQUIRE(rte_ring_enqueue(to_device, mbuf) == 0);
}

void
device_give_payload(const struct roce_flow *flow, const uint8_t *bytes, size_t length)
{
	const uint32_t udp_length = ROCE_UDP_SIZE + roce_padded(length) + ROCE_ICRC_SIZE;
	uint8_t frame[2 * DEVICE_MAX_FRAME];
	uint8_t *udp = frame + roce_ip_write(flow, IPPROTO_UDP, udp_length, frame);

	memset(udp, 0, udp_length);
	roce_put16(udp, flow->udp_source_port);
	roce_put16(udp + 2, ROCE_UDP_PORT);
	roce_put16(udp + 4, (uint16_t)udp_length);
	memcpy(udp + ROCE_UDP_SIZE, bytes, length);
	device_mend_frame(frame, udp + udp_length - frame);
	device_give_frame(frame, udp + udp_length - frame);
}

static void
put_checksum(uint8_t *field, const uint8_t *bytes, size_t length, uint16_t start)
{
	uint32_t sum;

	memset(field, 0, sizeof(uint16_t));
	sum = start;
	for (size_t i = 0; i < length; i++)
		sum += (uint32_t)bytes[i] << (i % 2 == 0 ? 8 : 0);
	roce_put16(field, (uint16_t) ~((sum + UINT16_MAX - 1) % UINT16_MAX + 1));
}

void
device_mend_frame(uint8_t *bytes, size_t length)
{
	struct roce_frame frame = {0};
	enum roce_frame_kind kind = roce_frame_parse(bytes, length, &frame);
	uint8_t *ip = bytes + (frame.ip != NULL ? frame.ip - bytes : 0);
	uint8_t *payload;

	if (kind == ROCE_FRAME_BAD_IP && !frame.is_ipv6) {
		put_checksum(ip + offsetof(struct rte_ipv4_hdr, hdr_checksum), ip, ROCE_IPV4_SIZE,
			     0);
		kind = roce_frame_parse(bytes, length, &frame);
	}
	if (kind != ROCE_FRAME_ROCE && kind != ROCE_FRAME_ICMP)
		return;
	payload = bytes + (frame.payload - bytes);
	if (kind == ROCE_FRAME_ICMP && frame.payload_length >= ICMP_CHECKSUM + sizeof(uint16_t)) {
		struct rte_ipv6_hdr header = {0};

		if (frame.is_ipv6)
			memcpy(&header, ip, sizeof(header));
		put_checksum(payload + ICMP_CHECKSUM, payload, frame.payload_length,
			     rte_be_to_cpu_16(rte_ipv6_phdr_cksum(&header, 0)));
	} else if (kind == ROCE_FRAME_ROCE && frame.payload_length % 4 == 0 &&
		   frame.payload_length >= ROCE_BTH_SIZE + ROCE_ICRC_SIZE) {
		uint8_t *trailer = payload + frame.payload_length - ROCE_ICRC_SIZE;
		const rte_le32_t icrc =
			rte_cpu_to_le_32(roce_icrc_kernel(0)->compute(ip, trailer - ip));

		memcpy(trailer, &icrc, sizeof(icrc));
	}
}

void
device_poll(void)
{
	for (int nb_polls = 0; rte_rdma_worker_poll(device.worker) != 0; nb_polls++) {
		REQUIRE(nb_polls < MOST_POLLS);
		take_frames();
	}
}

void
device_pass_time(uint8_t exponent)
{
	roce_worker_of(device.worker)->station.now_ns += UINT64_C(1) << exponent % 37;
	device_poll();
}
