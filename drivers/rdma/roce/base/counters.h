/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_BASE_COUNTERS_H
#define ROCE_BASE_COUNTERS_H

/* Each worker has a set of these counters; doc/reference/software-driver.md explains them. */

#include <stdint.h>

/* Those whose names start with "drop_" add up to rte_rdma_stats::dropped. */
#define ROCE_COUNTERS(X) \
	X(tx_packets) \
	X(tx_bytes) \
	X(rx_packets) \
	X(rx_bytes) \
	X(rx_forwarded) \
	X(rx_raw) \
	X(tx_shm) \
	X(rx_shm) \
	X(rx_solved_ids) \
	X(retransmits) \
	X(timeouts) \
	X(early_retries) \
	X(lost_responses) \
	X(rx_duplicates) \
	X(rx_early) \
	X(tx_reports) \
	X(rx_reports) \
	X(tx_acks) \
	X(tx_sequence_naks) \
	X(tx_rnr_naks) \
	X(tx_fatal_naks) \
	X(rx_sequence_naks) \
	X(rx_rnr_naks) \
	X(rx_fatal_naks) \
	X(rx_marked) \
	X(tx_cnps) \
	X(rx_cnps) \
	X(rate_cuts) \
	X(mtu_mismatches) \
	X(completion_errors) \
	X(cq_overruns) \
	X(uc_lost_packets) \
	X(uc_lost_messages) \
	X(uc_sequence_jumps) \
	X(tx_no_mbuf) \
	X(absent_workers) \
	X(rx_no_mbuf) \
	X(neighbour_probes) \
	X(neighbour_replies) \
	X(neighbour_failures) \
	X(echo_replies) \
	X(cm_retries) \
	X(cm_timeouts) \
	X(cm_duplicates) \
	X(cm_refusals) \
	X(cm_stale) \
	X(cm_broadcasts) \
	X(peer_probes) \
	X(dead_peers) \
	X(drop_not_roce) \
	X(drop_not_for_us) \
	X(drop_truncated) \
	X(drop_bad_ip) \
	X(drop_bad_control) \
	X(drop_bad_header) \
	X(drop_bad_opcode) \
	X(drop_bad_icrc) \
	X(drop_bad_pkey) \
	X(drop_bad_qkey) \
	X(drop_unknown_qp) \
	X(drop_qp_state) \
	X(drop_wrong_source) \
	X(drop_out_of_sequence) \
	X(drop_stale_response) \
	X(drop_stale_read) \
	X(drop_bad_response) \
	X(drop_invalid_request) \
	X(drop_access_denied) \
	X(drop_no_receive) \
	X(drop_too_long) \
	X(drop_bad_receive) \
	X(drop_cm_malformed) \
	X(drop_cm_unsupported) \
	X(drop_cm_unknown_id) \
	X(drop_cm_unexpected) \
	X(drop_cm_backlog) \
	X(drop_port_full) \
	X(drop_port_error) \
	X(drop_worker_full) \
	X(drop_no_neighbour) \
	X(drop_no_address) \
	X(drop_tx_full) \
	X(drop_tx_stalled) \
	X(drop_tx_refused) \
	X(drop_socket_full) \
	X(drop_translated) \
	X(drop_bad_ring) \
	X(drop_wq_full) \
	X(drop_wq_no_mbuf) \
	X(drop_wq_too_long) \
	X(drop_raw_unsendable) \
	X(drop_injected)

/* Those that are kept for each QP as well. They move only when something is amiss. */
#define ROCE_INCIDENTS(X) \
	X(timeouts) \
	X(early_retries) \
	X(lost_responses) \
	X(rx_duplicates) \
	X(rx_early) \
	X(tx_reports) \
	X(rx_reports) \
	X(tx_sequence_naks) \
	X(tx_rnr_naks) \
	X(tx_fatal_naks) \
	X(rx_sequence_naks) \
	X(rx_rnr_naks) \
	X(rx_fatal_naks) \
	X(rx_marked) \
	X(tx_cnps) \
	X(rx_cnps) \
	X(rate_cuts) \
	X(mtu_mismatches) \
	X(completion_errors) \
	X(uc_sequence_jumps) \
	X(drop_not_for_us) \
	X(drop_bad_opcode) \
	X(drop_bad_icrc) \
	X(drop_bad_pkey) \
	X(drop_bad_qkey) \
	X(drop_qp_state) \
	X(drop_wrong_source) \
	X(drop_out_of_sequence) \
	X(drop_stale_response) \
	X(drop_stale_read) \
	X(drop_bad_response) \
	X(drop_invalid_request) \
	X(drop_access_denied) \
	X(drop_no_receive) \
	X(drop_too_long) \
	X(drop_bad_receive) \
	X(drop_no_neighbour) \
	X(drop_no_address)

#define ROCE_INCIDENT_NUMBER(name) ROCE_INCIDENT_##name,
enum roce_incident {
	ROCE_INCIDENTS(ROCE_INCIDENT_NUMBER) ROCE_NB_INCIDENTS
};

/* Only the worker writes them. Others read them whole, with atomic loads. */
struct roce_counters {
#define ROCE_COUNTER_FIELD(name) uint64_t name;
	ROCE_COUNTERS(ROCE_COUNTER_FIELD)
#undef ROCE_COUNTER_FIELD
};

#endif /* ROCE_BASE_COUNTERS_H */
