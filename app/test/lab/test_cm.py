# SPDX-License-Identifier: BSD-3-Clause
"""Our connection manager against librdmacm and the kernel's, in both roles."""

import errno

from harness.case import ROLES, for_each, needs_rdmadev
from harness.connection import ConnectionCase
from harness.control import wait_for
from harness.datagrams import Datagrams
from harness.faults import Drop
from harness.frame import Cm, Op
from harness.network import IPV4, IPV6, LINUX, OURS, VLAN
from harness.wire import LINK_MTU

CONNECT_DATA, ACCEPT_DATA, REJECT_DATA = 56, 196, 148
SIDR_REQUEST_DATA, SIDR_REPLY_DATA = 180, 136
INVALID_SERVICE_ID, INVALID_MTU, CONSUMER_REJECT = 8, 26, 28
SIDR_UNSUPPORTED, SIDR_REJECTED = 1, 2
CM_QKEY = 0x01234567


class Case(ConnectionCase):
    def check_failure(self, client, reason, our_error):
        event = self.wait_outcome(client, "failed")
        self.assertEqual(event.reason, reason)
        if client.peer.is_rdmadev:
            self.assertEqual(event.error, our_error)
        return event


@for_each(initiator=ROLES, network=(IPV4, IPV6, VLAN))
@for_each(initiator=ROLES, network=(IPV4, IPV6), sockets=(True,))
class Connections(Case):
    def check_private_data(self, offer, answer):
        self.listen()
        client = self.call(data=offer)
        request = self.wait_request()
        self.assert_padded(request.data, offer, CONNECT_DATA)
        server = self.accept(data=answer)
        connected = self.wait_outcome(client, "connected")
        self.assert_padded(connected.data, answer, ACCEPT_DATA)
        self.wait_outcome(server, "connected")
        self.assertEqual((request.peer_address, request.peer_port, request.local_port),
                         (self.active.address(self.network), connected.local_port, self.port))
        self.assertEqual((request.peer_qp, connected.peer_qp), (client.number, server.number))
        self.exchange_data(self.batch(client, server))
        self.assertEqual({frame.vlan for frame in self.frames(self.ours, is_roce=True)},
                         {self.network.vlan})

    def test_most_private_data(self):
        self.check_private_data(self.noise(CONNECT_DATA), self.noise(ACCEPT_DATA))

    def test_little_private_data(self):
        self.check_private_data(self.noise(1), self.noise(3))

    def test_listener_on_every_address(self):
        self.listen("::" if self.network.is_ipv6 or self.passive.is_rdmadev else "0.0.0.0")
        self.exchange_data(self.connect_by_address())

    def test_reject(self):
        self.listen()
        client = self.call()
        self.wait_request()
        self.passive.call("reject", data=self.noise(REJECT_DATA))
        failed = self.check_failure(client, CONSUMER_REJECT, errno.ECONNABORTED)
        self.assertEqual(failed.data, self.noise(REJECT_DATA))

    def test_closed_port(self):
        self.listen()
        self.check_failure(self.call(port=self.port + 10000), INVALID_SERVICE_ID,
                           errno.ECONNREFUSED)

    def check_disconnect(self, closer, other):
        for qp in (closer, other):
            qp.post_recv({"tag": 1, "offset": 0, "length": 8})
        self.disconnect(closer, other)
        for qp in (closer, other):
            self.assert_results(qp.receives(1), "flushed")
        self.assertTrue(self.frames(closer.peer, cm=Cm.DREQ))
        self.assertTrue(self.frames(other.peer, cm=Cm.DREP))

    def test_client_disconnects(self):
        self.listen()
        batch = self.connect_by_address()
        self.check_disconnect(batch.requester, batch.responder)

    def test_server_disconnects(self):
        self.listen()
        batch = self.connect_by_address()
        self.check_disconnect(batch.responder, batch.requester)


@for_each(initiator=ROLES)
class Details(Case):
    def test_linux_asks_for_acks_of_cm_packets_and_gets_none(self):
        self.listen()
        batch = self.connect_by_address()
        self.disconnect(batch.requester, batch.responder)
        for peer in (self.ours, self.linux):
            frames = self.frames(peer, is_roce=True)
            self.assertEqual({(frame.service, frame.qp, frame.ack_request) for frame in frames},
                             {("ud", 1, not peer.is_rdmadev)})

    def test_read_depth_is_the_lower_of_the_two(self):
        self.listen()
        client = self.call(read_depth=8)
        self.wait_request()
        server = self.accept(read_depth=2)
        for qp in (client, server):
            self.wait_outcome(qp, "connected")
        for qp in (client, server):
            self.assertEqual(qp.query().max_rd_atomic, 2)
        self.exchange_data(self.batch(client, server))

    def test_one_listener_serves_connections_in_turn_and_at_once(self):
        self.listen()
        for _ in range(2):
            batches = [self.connect_by_address() for _ in range(3)]
            for batch in batches:
                batch.run_one_of_each()
                self.disconnect(batch.requester, batch.responder)

    def test_destroying_the_qp_disconnects(self):
        self.listen()
        batch = self.connect_by_address()
        self.active.reset()
        self.wait_event(self.passive, "disconnected")
        self.wait_state(batch.responder, "error")

    def test_slow_server_sees_one_request(self):
        self.listen()
        client = self.call()
        self.wait_request()
        wait_for("an MRA for the repeated REQ", lambda: self.frames(self.passive, cm=Cm.MRA))
        server = self.accept()
        self.wait_outcome(client, "connected")
        self.wait_outcome(server, "connected")
        self.assertIsNone(self.passive.take_event("request"))
        self.exchange_data(self.batch(client, server))


@for_each(initiator=ROLES)
class LostMessages(Case):
    def check_repeated(self, sender, message):
        self.inject(Drop(sender, times=1, cm=message))
        self.listen()
        batch = self.connect_by_address()
        self.exchange_data(batch)
        self.disconnect(batch.requester, batch.responder)
        self.assertGreaterEqual(len(self.frames(sender, cm=message)), 2)
        self.assertIsNone(self.passive.take_event("request"))

    def test_req(self):
        self.check_repeated(self.active, Cm.REQ)

    def test_rep(self):
        self.check_repeated(self.passive, Cm.REP)

    def test_rtu(self):
        self.check_repeated(self.active, Cm.RTU)

    def test_dreq(self):
        self.check_repeated(self.active, Cm.DREQ)

    def test_drep(self):
        self.inject(Drop(self.passive, times=1, cm=Cm.DREP))
        self.listen()
        batch = self.connect_by_address()
        batch.requester.call("disconnect")
        self.wait_event(self.passive, "disconnected")
        # Linux ignores a DREQ for an ID that has left time-wait, until the ID is destroyed.
        self.passive.reset()
        self.assertEqual(self.wait_event(self.active, "disconnected").error, 0)
        self.assertGreaterEqual(len(self.frames(self.passive, cm=Cm.DREP)), 2)


class MtuCase(Case):
    def narrow_link(self, peer):
        if peer.is_rdmadev:
            self.restart_ours(link_mtu=1500)
        else:
            self.addCleanup(peer.set_link_mtu, LINK_MTU)
            peer.set_link_mtu(1500)

    def check_agreement(self, agreed, **arguments):
        self.listen()
        batch = self.connect_by_address(**arguments)
        self.assertEqual({batch.requester.query().mtu, batch.responder.query().mtu}, {agreed})
        self.exchange_data(batch)


@for_each(initiator=ROLES)
class MtuAgreement(MtuCase):
    def test_both_links_are_wide(self):
        self.check_agreement(4096)

    def test_client_has_the_narrow_link(self):
        self.narrow_link(self.active)
        self.check_agreement(1024)


@needs_rdmadev
class NarrowLinuxServer(MtuCase):
    initiator = OURS

    def test_our_client_can_bound_the_mtu(self):
        """Linux accepts whatever the REQ names, even more than its link carries."""
        self.narrow_link(self.linux)
        self.check_agreement(1024, mtu=1024)


@needs_rdmadev
class OurNarrowServer(MtuCase):
    initiator = LINUX

    def test_linux_is_told_the_mtu_that_we_take(self):
        """The REP has no MTU field, so all that a server can do is reject."""
        self.narrow_link(self.ours)
        self.listen()
        self.check_failure(self.call(), INVALID_MTU, None)
        rejection = self.frames(self.ours, cm=Cm.REJ)[0].cm_body
        self.assertEqual(128 << (rejection[12] >> 4), 1024)


@needs_rdmadev
@for_each(network=(IPV4, IPV6))
class NoAnswer(Case):
    initiator = OURS

    def check_error(self, client, error):
        self.assertEqual(self.wait_outcome(client, "failed").error, error)
        self.assertEqual(client.query().state, "error")

    def test_dead_address(self):
        nobody = f"{self.network.stem}9"
        self.check_error(self.call(address=nobody, timeout_ms=1000), errno.EHOSTUNREACH)
        self.assertTrue(self.frames(self.ours, asks_for=nobody))

    def test_host_whose_cm_is_silent(self):
        self.connect().run_one_of_each()  # So that a slow neighbour cannot be the cause.
        self.inject(Drop(self.ours, cm=Cm.REQ))
        self.check_error(self.call(timeout_ms=1000), errno.ETIMEDOUT)

    def test_peer_that_dies_while_connected(self):
        self.listen()
        client = self.call(ack_timeout_us=20000)
        self.wait_request()
        batch = self.batch(client, self.accept())
        self.wait_outcome(client, "connected")
        self.inject(Drop(self.linux))
        batch.add("write", 100)
        batch.post_requests()
        self.assert_results(client.sends(1), "retry_exceeded")


@for_each(initiator=ROLES, network=(IPV4,))
class IdlePeer(Case):
    @needs_rdmadev
    def test_linux_answers_our_probes_until_it_vanishes(self):
        self.listen()
        client = self.call(peer_timeout_ms=3000)
        self.wait_request()
        batch = self.batch(client, self.accept(peer_timeout_ms=3000))
        for end in (batch.requester, batch.responder):
            self.wait_outcome(end, "connected")
        # The first probe names a PSN before any that was used, and the next ones follow a read.
        for nb_probes in 1, 2:
            before = len(self.frames(self.linux, op=Op.ACK))
            # An ACK alone could be for a request that was sent twice.
            wait_for("a probe", lambda: self.ours.counters().peer_probes >= nb_probes)
            wait_for("an answer", lambda: len(self.frames(self.linux, op=Op.ACK)) > before)
            self.exchange_data(self.batch(batch.requester, batch.responder))
        self.inject(Drop(self.linux))
        self.assertEqual(self.wait_event(self.ours, "disconnected").error, errno.ETIMEDOUT)
        self.wait_event(self.linux, "disconnected")


@for_each(initiator=ROLES, network=(IPV4, IPV6, VLAN))
class Sidr(Case):
    type = "ud"

    def test_lookup_gives_a_qp_that_takes_datagrams(self):
        self.listen()
        client = self.call(data=self.noise(SIDR_REQUEST_DATA))
        self.assertEqual(self.wait_request().data, self.noise(SIDR_REQUEST_DATA))
        server = self.accept(data=self.noise(SIDR_REPLY_DATA))
        found = self.wait_outcome(client, "connected")
        self.assertEqual((found.data, found.peer_qp, found.peer_qkey),
                         (self.noise(SIDR_REPLY_DATA), server.number, CM_QKEY))
        link = Datagrams(client, server, self.memories,
                         self.active.create_ah(self.network, self.passive), found.peer_qkey)
        link.post_receives(1, 100)
        link.check_arrival(link.send(100), self.deliveries(link, 1))

    def test_reject(self):
        self.listen()
        client = self.call()
        self.wait_request()
        self.passive.call("reject", data=self.noise(SIDR_REPLY_DATA))
        failed = self.check_failure(client, SIDR_REJECTED, errno.ECONNABORTED)
        self.assertEqual(failed.data, self.noise(SIDR_REPLY_DATA))

    def test_closed_port(self):
        self.check_failure(self.call(), SIDR_UNSUPPORTED, errno.ECONNREFUSED)
