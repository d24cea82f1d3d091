/* SPDX-License-Identifier: BSD-3-Clause */

#include <map>

#include "require.h"
#include "text.h"

namespace sim {

using std::to_string;

void
append(std::string &list, const std::string &item)
{
	list += (list.empty() ? "" : ", ") + item;
}

static std::string
status_name(size_t status)
{
	static const std::vector<std::string> names = {
		"success",	 "flushed",	   "local_length",     "local_protection",
		"remote_access", "remote_invalid", "remote_operation", "retry_exceeded",
		"rnr_exceeded",	 "bad_response",   "mtu_mismatch",     "window_error",
	};

	return names.at(status);
}

static std::string
operation_name(const roce_packet &packet)
{
	static const std::vector<std::string> operations = {
		"send_first",
		"send_middle",
		"send_last",
		"send_last_imm",
		"send_only",
		"send_only_imm",
		"write_first",
		"write_middle",
		"write_last",
		"write_last_imm",
		"write_only",
		"write_only_imm",
		"read",
		"response_first",
		"response_middle",
		"response_last",
		"response_only",
		"ack",
		"atomic_ack",
		"compare_swap",
		"fetch_add",
		"reserved",
		"send_last_invalidate",
		"send_only_invalidate",
	};
	static const std::vector<std::string> naks = {"nak_sequence", "nak_invalid", "nak_access",
						      "nak_operation"};

	if (packet.opcode == ROCE_CNP)
		return "cnp";
	if (packet.opcode == ROCE_REPORT)
		return "report";
	if (packet.opcode != ROCE_ACKNOWLEDGE || packet.syndrome < ROCE_AETH_RNR_NAK)
		return operations.at(packet.opcode & ~ROCE_SERVICE_MASK);
	return packet.syndrome < ROCE_AETH_NAK ? "nak_rnr" :
						 naks.at(packet.syndrome - ROCE_AETH_NAK);
}

std::string
text(const roce_packet &packet, uint32_t first_psn)
{
	const int32_t psn = static_cast<int32_t>((packet.psn - first_psn) << 8) / 256;
	std::string words = operation_name(packet) + " " + to_string(psn);

	if ((roce_packet_traits(&packet) & ROCE_HAS_PAYLOAD) != 0)
		words += " " + to_string(packet.length) + "B";
	else if (packet.opcode == ROCE_READ_REQUEST)
		words += " " + to_string(packet.dma_length) + "B";
	else if (packet.opcode == ROCE_ACKNOWLEDGE)
		words += " msn=" + to_string(packet.msn);
	else if (packet.opcode == ROCE_ATOMIC_ACKNOWLEDGE)
		words += " was=" + to_string(packet.operand);
	return packet.ack_request ? words + "!" : words;
}

std::string
text(const Completions &completions)
{
	static const std::map<uint8_t, std::string> operations = {
		{RTE_RDMA_OP_SEND, "send"},
		{RTE_RDMA_OP_WRITE, "write"},
		{RTE_RDMA_OP_READ, "read"},
		{RTE_RDMA_OP_FETCH_ADD, "fetch_add"},
		{RTE_RDMA_OP_COMPARE_SWAP, "compare_swap"},
		{RTE_RDMA_OP_INVALIDATE, "invalidate"},
		{RTE_RDMA_OP_RECV, "recv"},
		{RTE_RDMA_OP_RECV_WRITE, "recv_write"},
	};
	std::string list;

	for (const rte_rdma_completion &completion : completions) {
		std::string words =
			operations.at(completion.opcode) + " " + to_string(completion.user);

		if (completion.status != RTE_RDMA_SUCCESS)
			words += " " + status_name(completion.status);
		if (completion.status == RTE_RDMA_SUCCESS || completion.length != 0)
			words += " " + to_string(completion.length) + "B";
		if ((completion.flags & RTE_RDMA_COMPLETION_F_IMM) != 0)
			words += " imm=" + to_string(completion.imm);
		if ((completion.flags & RTE_RDMA_COMPLETION_F_SOLICITED) != 0)
			words += " solicited";
		require((completion.lost_packets != 0) ==
				((completion.flags & RTE_RDMA_COMPLETION_F_GAP) != 0),
			"the flag of a gap and the count disagree");
		if (completion.lost_packets != 0)
			words += " lost=" + to_string(completion.lost_packets);
		append(list, words);
	}
	return list;
}

std::string
text(const std::vector<Event> &events)
{
	static const std::map<rte_rdma_event_type, std::string> names = {
		{RTE_RDMA_EVENT_QP_FATAL, "fatal"},
		{RTE_RDMA_EVENT_CQ_OVERRUN, "overrun"},
		{RTE_RDMA_EVENT_CQ_NOTIFY, "notify"},
		{RTE_RDMA_EVENT_SRQ_LOW, "srq_low"},
	};
	std::string list;

	for (const Event &event : events)
		append(list, names.at(event.type) +
				     (event.status == 0 ? "" : " " + status_name(event.status)));
	return list;
}

static void
append_counter(std::string &list, const char *name, uint64_t value)
{
	if (value != 0)
		append(list, name + ("=" + to_string(value)));
}

std::string
text(const roce_counters &counters)
{
	std::string list;

#define APPEND_COUNTER(name) append_counter(list, #name, counters.name);
	ROCE_COUNTERS(APPEND_COUNTER)
#undef APPEND_COUNTER
	return list;
}

} // namespace sim
