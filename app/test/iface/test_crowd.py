# SPDX-License-Identifier: BSD-3-Clause
"""Many processes on one address."""

import errno
import os
import random

from hosts import HERE, PORT, HostTest, eventually


class Crowd(HostTest):
    def setUp(self):
        super().setUp()
        self.join()
        self.visitor = self.there.node()

    def gather(self, count):
        """Start them together. Returns them by their ports."""
        crowd = {PORT + i: self.here.start() for i in range(count)}
        for port, node in crowd.items():
            node.tell("open", "iface=eth0")
            node.tell("listen", port)
        for port, node in crowd.items():
            self.assertEqual((node.answer(), node.answer()), (0, port), node.log)
        return crowd

    def steward(self, crowd):
        """The port of a process that has a steward's door."""
        def find():
            doors = {f"socket:[{line.split()[6]}]" for line in self.here.table("unix")
                     if f"/{os.geteuid()}/steward/" in line}
            return next((port for port, node in crowd.items()
                         if doors & set(node.descriptors().values())), None)

        return eventually(find, "a steward")

    def visit(self, caller, crowd):
        """Connect to each. Returns the channels by port."""
        channels = {port: caller.connect(HERE, port) for port in crowd}
        self.deliver(caller, channels, crowd)
        return channels

    def deliver(self, caller, channels, crowd):
        for port, node in crowd.items():
            caller.deliver(channels[port], node, 4)

    def assert_steered(self, channels, crowd):
        """There comes a round in which the kernel gives each packet to its owner."""
        def forwarded():
            return sum(node.state()["rx_forwarded"] for node in crowd.values())

        def is_direct():
            before = forwarded()
            self.deliver(self.visitor, channels, crowd)
            return forwarded() == before

        eventually(is_direct, "packets to come straight to their owners")

    def test_64_stay_reachable_as_they_end_in_any_order(self):
        crowd = self.gather(64)
        neighbour = self.here.node()
        far, near = self.visit(self.visitor, crowd), self.visit(neighbour, crowd)
        self.assert_steered(far, crowd)
        order = random.Random(1)
        for left in 48, 32, 16, 4, 1:
            while len(crowd) > left:
                node = crowd.pop(order.choice(sorted(crowd)))
                node.kill() if order.random() < 0.5 else node.end()
            self.deliver(self.visitor, far, crowd)
            self.deliver(neighbour, near, crowd)
            self.assert_steered(far, crowd)
            self.visit(self.visitor, crowd)
        self.assertGreaterEqual(neighbour.state()["tx_shm"], 64 * 4)

    def test_each_steward_in_turn_is_killed(self):
        crowd = self.gather(6)
        channels = self.visit(self.visitor, crowd)
        for newcomer in range(PORT + 6, PORT + 12):
            crowd.pop(self.steward(crowd)).kill()
            crowd[newcomer] = self.here.node(port=newcomer)
            channels[newcomer] = self.visitor.connect(HERE, newcomer)
            self.assert_steered(channels, crowd)

    def check_each_absent(self, leave, come_back):
        crowd = self.gather(3)
        channels = self.visit(self.visitor, crowd)
        for port, absent in crowd.items():
            others = {key: node for key, node in crowd.items() if key != port}
            leave(absent)
            self.deliver(self.visitor, channels, others)
            self.visit(self.visitor, others)
            come_back(absent)

    def test_one_that_does_not_poll_cuts_nobody_off(self):
        self.check_each_absent(lambda node: node.ask("pause", -1),
                               lambda node: node.ask("pause", 0))

    def test_one_that_is_stopped_cuts_nobody_off(self):
        self.check_each_absent(lambda node: node.stop(), lambda node: node.resume())

    def test_others_come_and_go_while_the_steward_is_stopped(self):
        crowd = {port: self.here.node(port=port) for port in range(PORT, PORT + 4)}
        channels = self.visit(self.visitor, crowd)
        steward = crowd.pop(port := self.steward(crowd))
        steward.stop()
        crowd.pop(min(crowd)).kill()
        crowd[PORT + 4] = self.here.node(port=PORT + 4)
        channels[PORT + 4] = self.visitor.connect(HERE, PORT + 4)
        self.assert_steered(channels, crowd)
        steward.resume()
        crowd[port] = steward
        self.assert_steered(channels, crowd)
        self.visit(self.visitor, crowd)

    def test_they_are_reachable_while_lo_is_down(self):
        self.here.ip("link set lo down")
        crowd = {port: self.here.node(port=port) for port in range(PORT, PORT + 5)}
        channels = self.visit(self.visitor, crowd)
        self.visit(self.here.node(), crowd)
        while len(crowd) > 1:
            crowd.pop(min(crowd)).kill()
            self.deliver(self.visitor, channels, crowd)
            self.visit(self.visitor, crowd)

    def test_one_may_start_beside_a_lone_process_that_is_stopped(self):
        first = self.here.node(port=PORT)
        self.visit(self.visitor, {PORT: first})
        first.stop()
        crowd = {PORT + 1: self.here.node(port=PORT + 1)}
        self.assert_steered(self.visit(self.visitor, crowd), crowd)

    def test_a_port_has_one_owner_and_is_free_after_its_death(self):
        rivals = [self.here.node() for _ in range(4)]
        while rivals:
            for node in rivals:
                node.tell("listen", PORT)
            answers = [node.answer() for node in rivals]
            self.assertEqual(sorted(answers), [-errno.EADDRINUSE] * (len(rivals) - 1) + [PORT])
            owner = rivals.pop(answers.index(PORT))
            self.visit(self.visitor, {PORT: owner})
            owner.ask("fork")
            owner.kill()

    def test_picked_ports_differ(self):
        nodes = [self.here.node() for _ in range(3)]
        ports = {node.ask("listen", 0): node for node in nodes for _ in range(2)}
        self.assertEqual(len(ports), 6)
        self.visit(self.visitor, ports)

    def test_a_port_that_none_of_them_has_is_refused(self):
        for caller in self.visitor, *self.gather(3).values():
            self.assertEqual(caller.call(HERE, PORT - 1)["status"], -errno.ECONNREFUSED)
