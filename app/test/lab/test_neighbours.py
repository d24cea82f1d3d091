# SPDX-License-Identifier: BSD-3-Clause
"""ARP, neighbour discovery, gateways and ping, against Linux's own stack."""

import ipaddress

from harness.case import ROLES, LabCase, for_each, needs_rdmadev
from harness.control import wait_for
from harness.faults import Drop
from harness.linux_peer import interface_of
from harness.network import FAR_IPV4, FAR_IPV6, IPV4, IPV6, LINUX, NETWORKS, OURS, VLAN
from harness.wire import OUR_MAC

LINUX_MAC = bytes.fromhex("0200c0000202")  # rxe-guest makes it from the IPv4 address.


class Strangers(LabCase):
    """Each case starts with both neighbour tables empty."""

    def device_arguments(self):
        return None

    def start_our_side(self):
        self.restart_ours(self.device_arguments())
        self.linux.forget_neighbours()

    def ping(self, options="", address=None):
        address = address or self.ours.address(self.network)
        # With a deadline, ping goes on until it has its count of answers.
        output = self.linux.run(f"ping -n -c 2 -i 0.05 -w 50 -I {interface_of(self.network)} "
                                f"{options} {address}")
        self.assertRegex(output, r", [2-9]\d* received")
        self.assertNotRegex(output, "wrong data|BAD CHECKSUM|DUP!|truncated")

    def check_resolved(self, asker, owner):
        address = owner.address(self.network)
        self.assertTrue(self.frames(asker, asks_for=address, vlan=self.network.vlan))
        self.assertTrue(self.frames(owner, answers_for=address, vlan=self.network.vlan))


@needs_rdmadev
@for_each(network=NETWORKS)
class Resolution(Strangers):
    def test_we_ask_and_linux_answers(self):
        requester, responder = self.ours.create_qp("rc"), self.linux.create_qp("rc")
        self.establish(requester, responder, self.settings(self.ours, early_retry_us=50000))
        batch = self.batch(requester, responder)
        batch.add("write", 100)
        # Linux would ask first if its QP were ready, and we would learn from that.
        batch.post_requests()
        wait_for("our first request", lambda: self.requests(batch))
        self.check_resolved(self.ours, self.linux)
        self.assertEqual(self.requests(batch)[0].data[:6], LINUX_MAC)
        self.establish(responder, requester, self.settings(self.linux))
        batch.finish()

    def test_linux_asks_and_pings(self):
        self.ping()
        self.check_resolved(self.linux, self.ours)
        entry = self.linux.run(f"ip neigh show {self.ours.address(self.network)}")
        self.assertIn(f"lladdr {OUR_MAC}", entry)


@needs_rdmadev
@for_each(network=(IPV4, IPV6, VLAN))
class Ping(Strangers):
    def test_sizes_and_other_addresses(self):
        for size in (0, 1, 57, 4151):
            self.ping(f"-s {size} -p a55a01")
        nobody = f"{self.network.stem}9"
        self.assertNotEqual(self.linux.start(f"ping -n -c 1 -W 0.5 {nobody}").finish().exit, 0)
        wait_for("Linux's question", lambda: self.frames(self.linux, asks_for=nobody))
        self.ping()  # An answer would have left before the answers to this.
        self.assertEqual(self.frames(self.ours, answers_for=nobody), [])


@for_each(network=(IPV4, IPV6))
class Unanswered(LabCase):
    initiator = LINUX

    def test_linux_sends_nothing_until_we_answer(self):
        batch = self.connect()
        batch.run_one_of_each()
        ours = self.ours.address(self.network)
        self.inject(Drop(self.ours, is_roce=False))
        self.linux.forget_neighbours()
        self.wire.forget()
        batch.add("write", 100)
        batch.post_requests()
        wait_for("a second question", lambda: len(self.frames(self.linux, asks_for=ours)) >= 2)
        self.assertEqual(self.requests(batch), [])
        self.wire.mend()
        batch.finish()
        self.assertTrue(self.frames(self.ours, answers_for=ours))


@needs_rdmadev
@for_each(network=(IPV4, IPV6))
class Changes(Strangers):
    def test_we_ask_again_when_an_answer_is_lost(self):
        linux = self.linux.address(self.network)
        link = self.open_datagrams()
        self.inject(Drop(self.linux, times=1, answers_for=linux))
        link.post_receives(1, 100)
        link.check_arrival(link.send(100), self.deliveries(link, 1))
        self.assertGreaterEqual(len(self.frames(self.ours, asks_for=linux)), 2)

    def test_mac_given_by_hand_needs_no_question(self):
        self.connect(mac=LINUX_MAC).run_one_of_each()
        self.assertEqual(self.frames(self.ours, asks_for=self.linux.address(self.network)), [])

    def test_address_added_and_removed_at_run_time(self):
        address = f"{self.network.stem}77"
        [entry] = self.ours.call("add_address", address=address, prefix=self.network.prefix)
        self.ping(address=address)
        self.ours.call("remove_address", index=entry.index)
        self.assertNotEqual(self.linux.start(f"ping -n -c 1 -W 0.5 {address}").finish().exit, 0)


@needs_rdmadev
@for_each(network=(IPV4, IPV6))
class Ageing(Strangers):
    def device_arguments(self):
        return f"ip={self.network.interface_address(OURS)},neighbour_ms=300"

    def test_entry_is_confirmed_while_traffic_goes_on(self):
        batch = self.connect()
        batch.run_one_of_each()
        self.wire.forget()

        def asked_twice():
            batch.add("write", 8)
            batch.run()
            return len(self.frames(self.ours, asks_for=self.linux.address(self.network))) >= 2
        wait_for("the entry to age", asked_twice)


class Routed:
    """Stands in for a network: we are on one subnet and Linux's QP is on another."""

    def __init__(self, near, far):
        self._subnets = {OURS: near, LINUX: far}

    def address(self, end):
        return self._subnets[end].address(end)


@needs_rdmadev
@for_each(initiator=ROLES, network=(IPV4, IPV6))
class Gateway(Strangers):
    def device_arguments(self):
        return f"ip={self.network.interface_address(OURS)},gateway={self.network.address(LINUX)}"

    def test_peer_on_another_subnet(self):
        far = FAR_IPV6 if self.network.is_ipv6 else FAR_IPV4
        self.network = Routed(self.network, far)
        self.connect().run_one_of_each()
        self.assertEqual(self.frames(self.ours, asks_for=far.address(LINUX)), [])
        packed = ipaddress.ip_address(far.address(LINUX)).packed
        self.assertEqual({frame.data[frame.udp - len(packed):frame.udp]
                          for frame in self.frames(self.ours, is_roce=True)}, {packed})


@needs_rdmadev
class VlanArgument(Strangers):
    network = VLAN

    def device_arguments(self):
        return f"ip={VLAN.interface_address(OURS)},vlan={VLAN.vlan}"

    def test_device_on_a_vlan_alone(self):
        self.connect().run_one_of_each()
        self.ping()
        self.assertEqual({frame.vlan for frame in self.frames(self.ours)}, {VLAN.vlan})
