/* SPDX-License-Identifier: BSD-3-Clause */

/* Up to three RC connections, each busy in both directions, between two or three hosts. */

#include <algorithm>

#include "scenarios.h"
#include "sim/require.h"
#include "stream.h"

namespace sim {
namespace {

constexpr uint32_t min_timeout_us = 2000;
constexpr uint64_t stall_limit_ns = 30000 * ms;

/* What the QPs of a host may share. */
struct Site {
	Host &host;
	Cq &cq;
	Srq &srq;
	Receiver &srq_receiver;
};

struct End {
	Qp &qp;
	Receiver &receiver;
	Stream *outgoing;
	Stream *incoming;
};

class ReliableRun {
public:
	ReliableRun(uint64_t seed, Mishap mishap, Peers peers);
	void run();
	void finish(Tally &tally);

private:
	Cq &draw_cq(Host &host);
	End &draw_end(Site &site);
	void draw_connection();
	End &end_of(const void *qp);
	Fate watch(const Frame &frame);
	void strike();
	void take(const rte_rdma_completion &completion);
	bool poll_cqs(uint32_t room);

	Random random;
	Mishap mishap;
	Network network;
	Shape shape{};
	double supply_odds;
	uint32_t frames_until_mishap;
	uint64_t outage_ends_ns = ROCE_NEVER;
	std::deque<Site> sites;
	std::vector<Cq *> cqs;
	std::deque<Receiver> receivers;
	std::deque<End> ends;
	std::deque<Stream> streams;
};

ReliableRun::ReliableRun(uint64_t seed, Mishap mishap, Peers peers)
	: random(seed), mishap(mishap), network(~seed, seed % 4 == 0)
{
	shape.mtu = draw_mtu(random);
	/* The longest outgrow the window and several parts of a read; there are fewer of them. */
	shape.max_length = random.pick({64U, 3 * shape.mtu, 9 * shape.mtu, 300U * 256});
	shape.nb_requests = random.between(1, shape.max_length > 20 * shape.mtu ? 12 : 60);
	supply_odds = random.pick({0.05, 0.5, 1.0});
	frames_until_mishap = random.between(1, random.pick({4, 20}) * shape.nb_requests);
	for (int left = random.pick({2, 2, 3}); left != 0; left--) {
		Host &host = draw_host(random, network);

		if (peers == Peers::one_goes_back_n && left == 1)
			host.go_back_n();
		network.link_to(host).faults = draw_faults(random);
		sites.push_back({host, draw_cq(host), host.add_srq(random.between(1, 8)),
				 receivers.emplace_back(random.fork(), shape.max_length)});
	}
	for (int left = random.pick({1, 1, 2, 3}); left != 0; left--)
		draw_connection();
	network.tap = [this](const Frame &frame) { return watch(frame); };
}

Cq &
ReliableRun::draw_cq(Host &host)
{
	cqs.push_back(&host.add_cq(random.pick({1, 3, 256, 256})));
	return *cqs.back();
}

End &
ReliableRun::draw_end(Site &site)
{
	QpConf conf;

	conf.send_depth = random.pick({1, 5, 64, 64});
	conf.recv_depth = random.pick({1, 3, 16});
	conf.send_cq = random.chance(0.5) ? &site.cq : &draw_cq(site.host);
	conf.recv_cq = random.chance(0.5) ? &site.cq : &draw_cq(site.host);
	conf.srq = random.chance(0.4) ? &site.srq : nullptr;
	ends.push_back({site.host.add_qp(conf),
			conf.srq != nullptr ?
				site.srq_receiver :
				receivers.emplace_back(random.fork(), shape.max_length)});
	return ends.back();
}

void
ReliableRun::draw_connection()
{
	const size_t first = random.between(0, sites.size() - 1);
	const size_t second = (first + random.between(1, sites.size() - 1)) % sites.size();
	End &one = draw_end(sites[first]);
	End &other = draw_end(sites[second]);
	rte_rdma_qp_attr attr = default_attr();

	attr.mtu = shape.mtu;
	attr.send_psn = draw_psn(random);
	attr.recv_psn = draw_psn(random);
	attr.timeout_us = min_timeout_us * random.between(1, 3);
	attr.mask = random.pick({0U, RTE_RDMA_QP_ATTR_TIMEOUT});
	attr.early_retry_us = random.pick({0, 0, 10, 200});
	attr.rnr_delay_us = random.pick({10, 120, 640});
	attr.max_rd_atomic = random.pick({1, 2, 5, 16});
	attr.max_dest_rd_atomic = random.pick({1, 2, 5, 16});
	attr.rate_limit_kbps = random.pick({0, 0, 0, 300000, 5000000});
	connect(one.qp, other.qp, attr);
	one.outgoing = other.incoming =
		&streams.emplace_back(random.fork(), shape, one.qp, other.qp, attr.send_psn);
	other.outgoing = one.incoming =
		&streams.emplace_back(random.fork(), shape, other.qp, one.qp, attr.recv_psn);
}

End &
ReliableRun::end_of(const void *qp)
{
	const auto found = std::find_if(ends.begin(), ends.end(),
					[&](const End &end) { return &end.qp == qp; });

	require(found != ends.end(), "a completion has the wrong QP pointer");
	return *found;
}

/*
 * Enough bad luck fails any connection, and a run that may fail proves little. So the link spares
 * a connection that has used half of its retries, and then every failure needs a cause.
 */
Fate
ReliableRun::watch(const Frame &frame)
{
	const Stream &stream = *end_of(frame.sender).incoming;
	const uint8_t retries_left = std::min(stream.requester.requester.retries_left,
					      stream.responder.requester.retries_left);

	if (frame.header.opcode != ROCE_CNP)
		stream.watch_answer(frame.header);
	if (mishap != Mishap::none && --frames_until_mishap == 0)
		strike();
	if (outage_ends_ns != ROCE_NEVER) {
		network.link_to(ends[0].qp.host).cut = network.now_ns < outage_ends_ns;
		return Fate::spared;
	}
	return retries_left < 5 ? Fate::spared : Fate::carried;
}

void
ReliableRun::strike()
{
	const std::set<uint8_t> peer_is_gone = {RTE_RDMA_RETRY_EXCEEDED, RTE_RDMA_FLUSHED};
	End &victim = ends[0];

	if (mishap == Mishap::outage) {
		outage_ends_ns = network.now_ns + min_timeout_us * us;
	} else if (mishap == Mishap::partition) {
		network.link_to(victim.qp.host).cut = true;
		for (Stream &stream : streams) {
			if (&stream.requester.host == &victim.qp.host ||
			    &stream.responder.host == &victim.qp.host)
				stream.excuses = {RTE_RDMA_RETRY_EXCEEDED};
		}
	} else if (mishap == Mishap::revoked_key) {
		victim.incoming->revoke_target();
		victim.incoming->excuses = victim.outgoing->excuses = peer_is_gone;
		victim.incoming->excuses.insert(RTE_RDMA_REMOTE_ACCESS_ERROR);
	} else {
		victim.qp.move_to(RTE_RDMA_QP_ERR);
		victim.outgoing->excuses = {RTE_RDMA_FLUSHED};
		victim.incoming->excuses = {RTE_RDMA_RETRY_EXCEEDED};
	}
	mishap = Mishap::none;
}

void
ReliableRun::take(const rte_rdma_completion &completion)
{
	End &end = end_of(completion.qp_user);

	if (completion.opcode < RTE_RDMA_OP_RECV) {
		end.outgoing->take_request_completion(completion);
		return;
	}
	const auto buffer = end.receiver.claim(completion);

	if (completion.status == RTE_RDMA_SUCCESS)
		end.incoming->take_delivery(completion, *buffer);
	else
		require(completion.status == RTE_RDMA_FLUSHED && end.qp.state == RTE_RDMA_QP_ERR,
			"a receive failed without a cause");
}

bool
ReliableRun::poll_cqs(uint32_t room)
{
	bool any = false;

	for (Cq *cq : cqs) {
		for (const rte_rdma_completion &completion : cq->poll(room)) {
			take(completion);
			any = true;
		}
	}
	return any;
}

void
ReliableRun::run()
{
	const auto busy = [](const Stream &stream) { return !stream.all_completed(); };
	uint64_t last_completion_ns = network.now_ns;

	while (std::any_of(streams.begin(), streams.end(), busy)) {
		const uint64_t stalled_ns = network.now_ns - last_completion_ns;

		require(stalled_ns < stall_limit_ns, "requests are stuck");
		for (Cq *cq : cqs)
			require(roce_cq_count(cq) <= cq->depth, "a CQ went past its depth");
		if (poll_cqs(random.pick({1, 4, 64})))
			last_completion_ns = network.now_ns;
		for (End &end : ends) {
			end.outgoing->post(random.pick({0, 1, 3, 64}));
			if (end.qp.state != RTE_RDMA_QP_ERR && random.chance(supply_odds))
				end.receiver.supply(end.qp, random.between(1, 16));
		}
		/* Longer naps while nothing happens keep timeouts cheap. */
		network.run_for(random.between(0, 20 * us) +
				std::min(stalled_ns / 8, std::max(200 * us, stalled_ns / 64)));
	}
	mishap = Mishap::none;
	network.settle(stall_limit_ns);
	for (const Site &site : sites)
		require(site.host.holds_nothing(),
			"a window or the stash is in use with no request");
}

void
ReliableRun::finish(Tally &tally)
{
	for (End &end : ends)
		end.qp.flush();
	poll_cqs(UINT16_MAX);
	for (Site &site : sites) {
		site.cq.reserve(roce_rq_count(&site.srq));
		roce_rq_discard(&site.srq, &site.cq);
		for (const rte_rdma_completion &completion : site.cq.poll())
			require(site.srq_receiver.claim(completion)->untouched(),
				"a receive changed while it was in the SRQ");
		add_counters(site.host, tally);
	}
	for (const Receiver &receiver : receivers)
		require(receiver.all_claimed(), "a receive never came back");
	for (const Stream &stream : streams) {
		stream.check_outcome();
		tally["succeeded"] += stream.nb_succeeded;
		tally["failed"] += stream.nb_failed;
	}
}

} // namespace

void
run_reliable(uint64_t seed, Mishap mishap, Peers peers, Tally &tally)
{
	ReliableRun run(seed, mishap, peers);

	run.run();
	run.finish(tally);
}

} // namespace sim
