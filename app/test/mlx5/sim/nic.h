/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef SIM_NIC_H
#define SIM_NIC_H

/* The NIC: its queues, its keys, and the parts that move work through them. */

#include "fabric.h"
#include "uverbs.h"

#define SYNDROME(name) MLX5_CQE_SYNDROME_##name##_ERR
#define SEGMENT_SIZE 16
#define NO_QP MASK_24

/* A QP's number starts with its node. */
#define QP_NODE_SHIFT 16

/* A region, or a window onto one. */
struct mkey {
	struct object base;
	uint32_t key;
	uint32_t access; /* IBV_ACCESS_* */
	uint64_t start; /* As requests address it. */
	uint64_t length;
	uint64_t target; /* Where it starts in the process, or in a window's region. */
	size_t dmabuf_size; /* If not 0, the pages around target are our own mapping. */
	uint32_t region_key;
	uint32_t qp_num; /* The only one that may use it, or NO_QP. */
	bool is_type_2;
	bool is_free;
};

struct segment {
	uint8_t *inline_bytes; /* Or NULL. */
	uint64_t address;
	uint32_t key;
	uint32_t length;
};

struct segment_list {
	const struct object *pd;
	unsigned int count;
	uint64_t length;
	struct segment segments[MAX_SEND_WQE_SIZE / SEGMENT_SIZE];
};

struct uar {
	struct object base;
	LIST_ENTRY(uar) link;
	uint8_t *page;
	int fd; /* Until the library has mapped it. */
	LIST_HEAD(, qp) qps;
	LIST_HEAD(, cq) cqs;
};

/* The words of a CQ's doorbell record. */
#define CONSUMER_RECORD 0
#define ARM_RECORD 1

struct cq {
	struct object base;
	LIST_ENTRY(cq) uar_link;
	struct uar *uar;
	uint8_t *ring;
	uint32_t nb_entries;
	uint32_t entry_size;
	uint32_t *record;
	uint32_t nb_produced;
	uint32_t after_last_solicited;
	bool ignores_overrun;
	bool overrun;
	struct file *channel; /* Or NULL. */
	uint32_t arm_record_seen;
	enum {
		CQ_DISARMED,
		CQ_ARMED_FOR_SOLICITED,
		CQ_ARMED
	} arming;
	uint32_t nb_notifications;
	uint32_t nb_notifications_read;
};

struct recv_ring {
	const uint8_t *wqes;
	uint32_t nb_wqes;
	uint32_t stride;
	const uint32_t *record;
	uint16_t nb_taken;
};

struct srq {
	struct object base;
	struct recv_ring ring;
	uint16_t next_slot;
	uint32_t limit;
	bool broken;
};

struct recv_wqe {
	bool held;
	uint16_t index;
	struct segment_list list;
};

struct send_wqe {
	_Alignas(SEGMENT_SIZE) uint8_t bytes[MAX_SEND_WQE_SIZE];
	uint32_t size;
	uint8_t opcode;
	uint8_t flags; /* MLX5_WQE_CTRL_* */
	uint32_t immediate; /* Big-endian. */
	/* Those that it has, within `bytes`. */
	const struct mlx5_wqe_av *address;
	const struct mlx5_wqe_eth_seg *ethernet;
	const struct mlx5_wqe_raddr_seg *remote;
	const struct mlx5_wqe_atomic_seg *atomic;
	struct segment_list list;
};

/* Counters count blocks of 64 bytes. */
struct send_ring {
	const uint8_t *blocks;
	uint32_t nb_blocks;
	const uint32_t *record;
	const uint8_t *last_register; /* Where its last doorbell was, or NULL. */
	uint16_t nb_rung;
	uint16_t nb_done;
	uint16_t unrung_record; /* A record that has had no doorbell, and since when. */
	uint64_t unrung_since_ns;
};

/* The progress of the oldest send. One piece is in flight at a time. */
struct requester {
	bool started;
	bool awaits_reply;
	bool needs_fence;
	uint64_t serial;
	unsigned int node;
	uint32_t offset;
	unsigned int nb_retries;
	unsigned int nb_rnr_retries;
	uint8_t failure; /* The syndrome that is due when the pause ends. */
	uint64_t paused_until_ns;
};

/* A WQ is one too: it has only an RQ, and is in RTR when ready. */
struct qp {
	struct object base;
	LIST_ENTRY(qp) uar_link;
	TAILQ_ENTRY(qp) active_link;
	bool is_active;
	uint32_t num;
	uint32_t user_index;
	enum ibv_qp_type type;
	enum ibv_qp_state state;
	struct ib_uverbs_modify_qp attr;
	bool signals_all;
	bool scatters_receives;
	bool scatters_responses;
	bool has_heard_peer;
	bool owes_last_wqe_event;
	struct uar *uar;
	struct cq *send_cq;
	struct cq *recv_cq;
	struct srq *srq; /* Or NULL. */
	struct send_ring sq;
	struct recv_ring rq;
	struct requester requester;
	struct send_wqe send;
	struct recv_wqe recv;
};

/* What a CQE says of a raw frame. */
struct frame_report {
	uint32_t hash;
	uint8_t hash_type;
	uint8_t verdicts; /* MLX5_CQE_L*_OK */
	uint8_t header_types;
};

/* What a CQE says. */
struct completion {
	uint8_t opcode; /* MLX5_CQE_* */
	uint8_t send_opcode;
	uint8_t syndrome;
	bool solicited;
	uint16_t wqe_index;
	uint32_t length;
	uint32_t immediate; /* Big-endian. */
	uint32_t flags_and_source;
	const uint8_t *payload; /* To go in the CQE, or NULL. */
	const struct frame_report *frame; /* Or NULL. */
};

/* nic.c */
void nic_start(void);
void nic_thread_update(void);
bool nic_run(void); /* One round. Returns whether anything moved. */
void nic_activate(struct qp *qp);
void nic_deactivate(struct qp *qp);

/* uar.c */
void uar_scan(void);
void uar_wipe(void);

/* Report the records that have waited so long for their doorbell. */
void uar_audit(uint64_t patience_ns);

/* doorbell.c */
void doorbell_ring(struct uar *uar, const uint8_t *reg, uint64_t header, const uint8_t *buffer);
void doorbell_assume_overwritten(struct uar *uar, const uint8_t *reg, uint64_t header);
void doorbell_audit(struct qp *qp, uint64_t patience_ns);

/* What a BlueFlame buffer holds until it is written. */
#define UAR_BLANK 0xa5
#define UAR_BUFFER_SIZE (BLUEFLAME_REGISTER_SIZE / 2)

/* access.c. Each counts a violation when it refuses. */
struct mkey *mkey_find(const struct object *pd, enum object_kind kind, uint32_t key);
bool mkey_covers(const struct mkey *mkey, uint64_t address, uint64_t length);
uint8_t *mkey_translate_for_peer(const struct qp *qp, uint32_t key, uint64_t address,
				 uint64_t length, uint32_t access);
void segments_add(struct segment_list *list, const struct mlx5_wqe_data_seg *pointer);
bool segments_check(const struct segment_list *list, uint64_t length, uint32_t access);
bool segments_gather(const struct segment_list *list, uint64_t offset, uint8_t *bytes,
		     uint32_t length);
bool segments_scatter(const struct segment_list *list, uint64_t offset, const uint8_t *bytes,
		      uint32_t length);

/* window.c */
struct mkey *window_find(const struct qp *qp, uint32_t key); /* A bound one that the QP may use. */
uint8_t window_run_umr(struct qp *qp, const struct send_wqe *send); /* Returns a syndrome. */
bool window_invalidate_for_peer(struct qp *qp, uint32_t key);

/* cq.c, cq_arm.c */
bool cq_can_carry(const struct cq *cq, uint64_t length);
void cq_push(struct cq *cq, struct qp *qp, const struct completion *completion);
void cq_ring_arm(struct uar *uar, uint64_t doorbell);
void cq_notify(struct cq *cq, bool solicited);

/* qp.c, qp_state.c */
struct qp *qp_by_number(uint32_t num);
void qp_enter_error(struct qp *qp);
void qp_fail(struct qp *qp, enum ibv_event_type event);

/* send_wqe.c */
uint32_t send_wqe_copy(const struct qp *qp, uint16_t index, uint8_t *bytes); /* Returns its size. */
uint8_t send_wqe_decode(const struct qp *qp, struct send_wqe *wqe); /* Returns a syndrome. */

/* recv_wqe.c */
bool recv_wqe_take(struct qp *qp); /* Returns whether the QP now holds one. */
void recv_wqe_complete(struct qp *qp, struct completion completion);
bool recv_wqe_flush(struct qp *qp);

/* requester.c */
bool requester_run(struct qp *qp);
bool requester_flush(struct qp *qp);
void requester_take_reply(const struct piece *reply);

/* responder.c */
void responder_take_request(const struct piece *request);
void responder_take_datagram(const struct piece *datagram); /* One for a group: no reply. */

/* multicast.c */
void multicast_send(struct piece *datagram);
void multicast_forget(const struct qp *qp);

/* ethernet.c */
uint8_t ethernet_send(const struct send_wqe *wqe); /* Returns a syndrome. */

/* grh.c */
#define GRH_SIZE 40
void grh_write(const struct piece *datagram, uint8_t *grh);

static inline uint16_t
record_count(const uint32_t *record)
{
	return (uint16_t)be32toh(LOAD(record));
}

static inline uint16_t
blocks_of(uint32_t size)
{
	return (uint16_t)MAX(howmany(size, MLX5_SEND_WQE_BB), 1);
}

static inline void
segments_clear(struct segment_list *list, const struct object *pd)
{
	list->pd = pd;
	list->count = 0;
	list->length = 0;
}

static inline unsigned int
address_sgid_index(const struct mlx5_wqe_av *address)
{
	return be32toh(address->grh_gid_fl) >> 20 & 0xff;
}

static inline bool
is_atomic(uint8_t opcode)
{
	return opcode == MLX5_OPCODE_ATOMIC_CS || opcode == MLX5_OPCODE_ATOMIC_FA;
}

/* Its data comes back in the reply. */
static inline bool
is_fetch(uint8_t opcode)
{
	return opcode == MLX5_OPCODE_RDMA_READ || is_atomic(opcode);
}

static inline uint32_t
psn_after(uint32_t psn, uint32_t length, unsigned int mtu)
{
	return (psn + MAX(howmany(length, mtu_bytes(mtu)), 1)) & MASK_24;
}

#endif /* SIM_NIC_H */
