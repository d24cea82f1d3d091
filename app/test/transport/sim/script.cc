/* SPDX-License-Identifier: BSD-3-Clause */

#include <utility>

#include "../../wire/codec.h"
#include "require.h"
#include "script.h"

namespace sim {

Packet::Packet(uint8_t opcode, int32_t psn, uint32_t length, uint32_t offset) : roce_packet{}
{
	this->opcode = opcode;
	this->psn = psn;
	this->length = length;
	payload = noise(offset);
	syndrome = ROCE_ACK_NO_CREDITS;
}

Packet &
Packet::to(const Buffer &target, uint32_t dma_length, uint32_t offset)
{
	va = target.addr() + offset;
	rkey = target.key;
	this->dma_length = dma_length;
	return *this;
}

Packet &
Packet::with_key(uint32_t key)
{
	rkey = key;
	return *this;
}

Packet &
Packet::with_imm(uint32_t data)
{
	imm = data;
	return *this;
}

Packet &
Packet::with_operands(uint64_t operand, uint64_t compare)
{
	this->operand = operand;
	this->compare = compare;
	return *this;
}

Packet &
Packet::with_syndrome(uint8_t syndrome)
{
	this->syndrome = syndrome;
	return *this;
}

Packet &
Packet::asking_ack()
{
	ack_request = true;
	return *this;
}

Packet &
Packet::soliciting()
{
	solicited = true;
	return *this;
}

Packet
ack(int32_t psn, uint8_t syndrome)
{
	return Packet(ROCE_ACKNOWLEDGE, psn).with_syndrome(syndrome);
}

Packet
read_request(int32_t psn, const Buffer &source, uint32_t length, uint32_t offset)
{
	return Packet(ROCE_READ_REQUEST, psn).to(source, length, offset);
}

Packet
fetch_add(int32_t psn, const Buffer &word, uint64_t addend)
{
	return Packet(ROCE_FETCH_ADD, psn).to(word, 0).with_operands(addend);
}

Packet
uc(uint8_t operation, int32_t psn, uint32_t length, uint32_t offset)
{
	return Packet(ROCE_UC + operation, psn, length, offset);
}

Packet
datagram(uint32_t length, uint32_t qkey)
{
	Packet packet(ROCE_UD + ROCE_SEND_ONLY, 0, length);

	packet.qkey = qkey;
	packet.source_qp_num = peer_qp_num;
	return packet;
}

Script::Script(const std::string &address, const std::string &peer_address)
	: host(address), peer(::address(peer_address))
{
	host.rx_burst = UINT16_MAX;
	host.tx_burst = 1024;
	host.is_lossless = true;
	attr.dest_qp_num = peer_qp_num;
}

void
Script::start()
{
	qp = &host.add_qp(conf);
	qp->peer = peer;
	qp->modify(attr);
}

Bytes
Script::frame_of(Packet packet) const
{
	const bool is_response = (roce_packet_traits(&packet) & ROCE_IS_RESPONSE) != 0;

	packet.dest_qp_num = qp->qp_num;
	packet.psn += is_response ? attr.send_psn : attr.recv_psn;
	return encode(peer, host.address, packet);
}

void
Script::poll()
{
	for (Frame &frame : host.poll(now_ns)) {
		if (shows_offers || frame.header.opcode != ROCE_WRITE_ONLY ||
		    frame.header.va != ROCE_OFFER_ADDRESS)
			sent.push_back(std::move(frame));
	}
	require(sent.size() < 100000, "the output does not end");
}

std::string
Script::sent_text() const
{
	std::string list;

	for (const Frame &frame : sent) {
		const bool is_response =
			(roce_packet_traits(&frame.header) & ROCE_IS_RESPONSE) != 0;

		append(list, text(frame.header, is_response ? attr.recv_psn : attr.send_psn));
	}
	return list;
}

std::string
Script::output()
{
	sent.clear();
	do
		poll();
	while (qp->active);
	return sent_text();
}

std::string
Script::turn(const std::vector<Packet> &burst, uint16_t room)
{
	const uint16_t usual_room = std::exchange(host.tx_burst, room);

	for (const Packet &packet : burst)
		host.inbox.push_back(frame_of(packet));
	sent.clear();
	poll();
	host.tx_burst = usual_room;
	return sent_text();
}

std::string
Script::give(const std::vector<Packet> &burst)
{
	for (const Packet &packet : burst)
		host.inbox.push_back(frame_of(packet));
	return output();
}

std::string
Script::give(const Packet &packet)
{
	return give_frame(frame_of(packet));
}

std::string
Script::give_frame(const Bytes &frame)
{
	host.inbox.push_back(frame);
	return output();
}

std::string
Script::post(const rte_rdma_send_wr &wr)
{
	qp->post(wr);
	return output();
}

std::string
Script::wait(uint64_t duration_ns)
{
	now_ns += duration_ns;
	return output();
}

std::string
Script::completions()
{
	polled = qp->poll();
	return text(polled);
}

std::string
Script::events()
{
	return text(std::exchange(host.events, {}));
}

std::string
Script::counted()
{
	return text(std::exchange(host.counters, {}));
}

Bytes
Script::sent_payload() const
{
	Bytes joined;

	for (const Frame &frame : sent) {
		const roce_packet packet = packet_in(frame.bytes);

		joined.insert(joined.end(), packet.payload, packet.payload + packet.length);
	}
	return joined;
}

Bytes
noise_bytes(uint32_t length, uint32_t offset)
{
	return {noise(offset), noise(offset + length)};
}

} // namespace sim
