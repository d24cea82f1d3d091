# SPDX-License-Identifier: BSD-3-Clause
"""The headers around the transport: what each side sends, accepts and refuses."""

from harness.case import ROLES, LabCase, for_each, needs_rdmadev
from harness.control import wait_for
from harness.faults import Alter
from harness.frame import Frame, Op
from harness.network import IPV4, IPV6, LINUX, VLAN, VLAN_IPV6

ETHERNET_MINIMUM = 60
NO_TIMEOUT = 0  # Then a single refused frame stalls the case.


class Changes(LabCase):
    def check_accepted(self, change):
        """Change every frame, in both directions."""
        batch = self.connect(timeout=NO_TIMEOUT)
        for peer in (self.active, self.passive):
            self.inject(Alter(peer, change, is_roce=True))
        batch.add("send", 0)
        batch.run_one_of_each()
        self.assertTrue(any(passage.sender == LINUX and passage.delivered.data != passage.sent.data
                            for passage in self.wire.passages()))

    def check_ignored(self, change):
        """A send gets no answer while the wire spoils it, and arrives once that stops."""
        self.lossy = True
        batch = self.connect()
        spoiled = self.inject(Alter(self.active, change, is_request=True))
        batch.add("send", 100)
        batch.post_receives()
        batch.post_requests()
        wait_for("two more tries", lambda: spoiled.count >= 3)
        self.assertEqual(self.responses(batch), [])
        self.assertEqual(batch.responder.receives(0), [])
        batch.check_memory()
        self.wire.mend()
        batch.finish()

    def check_icrc_refused(self, change):
        self.check_ignored(change)
        if self.passive.is_rdmadev:
            self.assert_counted("drop_bad_icrc", 3)


@for_each(initiator=ROLES, network=(IPV4, IPV6))
class EitherFamily(Changes):
    def test_linux_sends_no_udp_checksum(self):
        self.connect(timeout=NO_TIMEOUT).run_one_of_each()
        frames = self.frames(self.linux, is_roce=True)
        self.assertEqual({frame.udp_checksum for frame in frames}, {0})

    def test_right_udp_checksum_is_accepted(self):
        self.check_accepted(Frame.with_udp_checksum)

    def test_changed_hop_limit_is_accepted(self):
        offset = 7 if self.network.is_ipv6 else 8
        self.check_accepted(lambda frame: frame.patched(frame.ip + offset, 17))

    def test_changed_dscp_and_congestion_mark_are_accepted(self):
        first_bytes = 0x6BB0 if self.network.is_ipv6 else 0x45BB
        self.check_accepted(lambda frame: frame.patched(frame.ip, first_bytes, 2))
        # A responder may get all the requests before it knows the MAC address to notify.
        if self.active.is_rdmadev:
            wait_for("our CNP", lambda: self.frames(self.active, service="cnp"))

    def test_source_port_of_another_protocol_is_accepted(self):
        self.check_accepted(lambda frame: frame.patched(frame.udp, 69, 2).resealed())

    def test_migration_bit_and_a_reserved_bit_are_accepted(self):
        def change(frame):
            frame = frame.patched(frame.bth + 1, frame.data[frame.bth + 1] ^ 0x40)
            return frame.patched(frame.bth + 8, frame.data[frame.bth + 8] | 1).resealed()
        self.check_accepted(change)

    def test_ethernet_padding_is_accepted(self):
        self.check_accepted(lambda frame: Frame(frame.data + b"\xee\xee"))

    def test_changed_payload_gets_no_answer(self):
        self.check_icrc_refused(
            lambda frame: frame.patched(frame.end - 5, frame.data[frame.end - 5] ^ 1))


@for_each(initiator=ROLES)
class Ipv4(Changes):
    def test_icrc_covers_the_nonzero_ids_of_linux(self):
        self.connect(timeout=NO_TIMEOUT).run_one_of_each()
        ids = {frame.ip_id for frame in self.frames(self.linux, is_roce=True)}
        self.assertGreater(len(ids - {0}), 1)

    def test_id_zero_and_fragmenting_allowed_are_accepted(self):
        self.check_accepted(lambda frame: frame.patched(frame.ip + 4, 0, 4).resealed())

    def test_id_changed_after_sealing_gets_no_answer(self):
        self.check_icrc_refused(lambda frame: frame.patched(frame.ip + 4, frame.ip_id ^ 1, 2))


class ToLinux(Changes):
    def test_wrong_udp_checksum_gets_no_answer(self):
        def change(frame):
            right = frame.with_udp_checksum().udp_checksum
            return frame.patched(frame.bth - 2, 1 if right != 1 else 2, 2)
        self.check_ignored(change)


class FromLinux(LabCase):
    initiator = LINUX

    def test_empty_send_is_shorter_than_an_ethernet_frame(self):
        batch = self.connect(timeout=NO_TIMEOUT)
        batch.add("send", 0)
        batch.run()
        self.assertEqual([len(frame.data) for frame in self.requests(batch, op=Op.SEND_ONLY)],
                         [ETHERNET_MINIMUM - 2])

    @needs_rdmadev
    def test_qp_can_be_told_to_skip_the_icrc(self):
        requester, responder = self.linux.create_qp("rc"), self.ours.create_qp("rc", skip_icrc=True)
        self.establish(requester, responder, self.settings(self.linux, timeout=NO_TIMEOUT))
        self.establish(responder, requester, self.settings(self.ours))
        self.inject(Alter(self.linux, lambda frame: frame.patched(frame.end - 4, 0, 4),
                          is_roce=True))
        self.batch(requester, responder).run_one_of_each()


@for_each(initiator=ROLES, network=(IPV4, IPV6, VLAN, VLAN_IPV6))
class PathFields(LabCase):
    PATH = {"traffic_class": 26 << 2 | 2, "flow_label": 0xABCDE, "priority": 3}

    def check_fields(self):
        for peer in (self.ours, self.linux):
            frames = self.frames(peer, is_roce=True)
            # Linux leaves the flow label 0, and takes the priority from its VLAN device.
            label, vlan, priority = 0, self.network.vlan, 0 if self.network.vlan else None
            if peer.is_rdmadev:
                # With no VLAN, a priority travels in a tag whose ID is 0.
                label, vlan, priority = self.PATH["flow_label"], vlan or 0, self.PATH["priority"]
            self.assertEqual({(frame.traffic_class, frame.flow_label, frame.vlan, frame.priority)
                              for frame in frames},
                             {(self.PATH["traffic_class"], label if self.network.is_ipv6 else None,
                               vlan, priority)})

    def test_qps_and_address_handles_set_them(self):
        self.connect(**self.PATH).run_one_of_each()
        link = self.open_datagrams(**self.PATH)
        link.post_receives(1, 10)
        link.check_arrival(link.send(10), self.deliveries(link, 1))
        self.check_fields()
