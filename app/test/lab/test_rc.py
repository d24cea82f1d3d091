# SPDX-License-Identifier: BSD-3-Clause
"""Every RC operation, in both roles, on every kind of network, with and without loss."""

import sys

from harness.case import ROLES, LabCase, for_each
from harness.control import wait_for
from harness.faults import Drop
from harness.frame import ETHER_IPV4, ETHER_IPV6, PSN_SPACE, Op, Syndrome
from harness.network import IPV4, IPV6, LINK_LOCAL, VLAN, VLAN_IPV6

WORD_MAX = (1 << 64) - 1


@for_each(initiator=ROLES, network=(IPV4, IPV6, VLAN), mtu=(1024, 4096), lossy=(False, True))
@for_each(initiator=ROLES, network=(LINK_LOCAL, VLAN_IPV6))
@for_each(initiator=ROLES, network=(IPV4, IPV6), lossy=(False, True), sockets=(True,))
class Rc(LabCase):
    def sizes(self):
        mtu = self.mtu
        return (0, 1, 2, 3, 5, 64, mtu - 1, mtu, mtu + 1, 2 * mtu, 5 * mtu + 2, 3 * mtu - 1)

    def connect_before_wrap(self, nb_packets, **changes):
        batch = self.connect(psn=PSN_SPACE - nb_packets, **changes)
        if self.lossy:
            self.lose_frames_both_ways()
        return batch

    def check_wire(self, batch):
        frames = self.requests(batch) + self.responses(batch)
        self.assertLessEqual({PSN_SPACE - 1, 0}, {frame.psn for frame in frames})
        ether_type = ETHER_IPV6 if self.network.is_ipv6 else ETHER_IPV4
        self.assertEqual({(frame.ether_type, frame.vlan) for frame in frames},
                         {(ether_type, self.network.vlan)})
        if not self.lossy:
            # Recovery would hide a packet that one side made or judged wrongly now and then.
            self.assertEqual(self.responses(batch, syndrome=Syndrome.SEQUENCE_ERROR), [])

    def run_every_size(self, opcode, with_imm=False):
        # The wrap falls inside the message of six packets.
        batch = self.connect_before_wrap(15)
        repeats_empty_reads = self.passive.repeats_reads_beside_empty_requests
        for size in self.sizes():
            if (opcode, size, self.lossy) == ("read", 0, True) and not repeats_empty_reads:
                continue
            batch.add(opcode, size, imm=0xA1B2C3D4 ^ size if with_imm else None)
        batch.run()
        self.check_wire(batch)
        frames = self.responses(batch) if opcode == "read" else self.requests(batch)
        self.assertEqual({frame.pad for frame in frames}, {0, 1, 2, 3})
        self.assertEqual(max(frame.end - frame.bth for frame in frames) // 256 * 256, self.mtu)

    def test_send(self):
        self.run_every_size("send")

    def test_send_with_immediate(self):
        self.run_every_size("send", with_imm=True)

    def test_write(self):
        self.run_every_size("write")

    def test_write_with_immediate(self):
        self.run_every_size("write", with_imm=True)

    def test_read(self):
        self.run_every_size("read")

    def test_atomics_run_once_and_in_order(self):
        batch = self.connect_before_wrap(9)
        counter = batch.add("fetch_add", operand=0x0102030405060708).remote
        for operand in (1, WORD_MAX, 0, 1 << 63, 1 << 32) * 2:
            batch.add("fetch_add", remote=counter, operand=operand)
        lock = batch.remote.allocate(8, alignment=8)
        value = int.from_bytes(batch.remote.read(lock, 8), sys.byteorder)
        for step in range(1, 5):
            swap = value ^ 0x0100000000000002 * step
            batch.add("compare_swap", remote=lock, compare=value, operand=swap)
            batch.add("compare_swap", remote=lock, compare=value, operand=WORD_MAX)  # A miss.
            value = swap
        batch.run()
        self.assertEqual(self.passive.get(lock, 8), value.to_bytes(8, sys.byteorder))
        self.check_wire(batch)

    def test_mixed_operations_flow_both_ways_at_once(self):
        forward = self.connect_before_wrap(11)
        backward = self.batch(forward.responder, forward.requester)
        for size in (self.mtu + 3, 7, 3 * self.mtu):
            for batch in (forward, backward):
                batch.add("write", size)
                batch.add("read", size)
                batch.add("send", size, imm=size)
                batch.add("fetch_add", operand=size)
        for batch in (forward, backward):
            batch.post_receives()
        for batch in (forward, backward):
            batch.post_requests()
        for batch in (forward, backward):
            batch.check_completions()
        forward.check_memory()
        self.check_wire(forward)

    def test_two_qps_share_a_receive_queue(self):
        self.passive.call("create_srq")
        batches = [self.connect_before_wrap(3, srq=True), self.connect(srq=True)]
        length = 2 * self.mtu + 1
        memory = batches[0].remote
        slots = [memory.allocate(length) for _ in range(8)]
        for batch in batches:
            for size in (length, 1, self.mtu, length - 2):
                batch.add("send", size)
        batches[0].upload()
        batches[0].responder.post_recv(*(dict(tag=at, offset=at, length=length) for at in slots))
        for batch in batches:
            batch.post_requests()
        used = []
        for batch in batches:
            batch.check_sends()
            completions = batch.responder.receives(len(batch.operations))
            # Which QP gets which buffer is a race, so the completions say where to look.
            for operation, completion in zip(batch.operations, completions):
                operation.tag = operation.remote = completion.tag
                batch.apply(operation)
                used.append(completion.tag)
            batch.check_receives(completions, batch.operations)
        self.assertEqual(sorted(used), slots)
        batches[0].check_memory()
        self.check_wire(batches[0])

    def test_messages_wait_for_late_receives(self):
        batch = self.connect_before_wrap(3)
        operations = [batch.add("send", 9), batch.add("send", 3 * self.mtu),
                      batch.add("write", 2 * self.mtu + 1, imm=7)]
        batch.post_requests()
        # The write needs its receive only with its last packet.
        for operation, psn in zip(operations, (PSN_SPACE - 3, PSN_SPACE - 2, 3)):
            wait_for(f"two RNR NAKs for PSN {psn:#x}",
                     lambda: len(self.responses(batch, is_rnr_nak=True, psn=psn)) >= 2)
            batch.responder.post_recv(batch.receive(operation))
        batch.finish()
        self.assertEqual({frame.syndrome for frame in self.responses(batch, is_rnr_nak=True)},
                         {Syndrome.RNR + self.settings(self.passive).rnr_timer})


@for_each(initiator=ROLES, mtu=(256, 4096), lossy=(False, True))
class LongMessages(LabCase):
    """More packets than either side's window holds."""

    def test_send_write_and_read(self):
        batch = self.connect(psn=PSN_SPACE - 200)
        if self.lossy:
            self.inject(Drop(self.active, times=1, psn=PSN_SPACE - 100))
            self.inject(Drop(self.active, times=1, psn=100))
            self.inject(Drop(self.passive, times=2, op=Op.READ_MIDDLE, psn=300))
        for opcode in ("send", "write", "read"):
            batch.add(opcode, 200 * self.mtu - 1)
        batch.run()
        self.assertEqual(len({frame.psn for frame in self.responses(batch) if frame.op != Op.ACK}),
                         200)


@for_each(initiator=ROLES, read_depth=(1, 16))
class ReadDepth(LabCase):
    def test_reads_in_flight_stay_within_the_depth(self):
        batch = self.connect(read_depth=self.read_depth)
        for _ in range(100):
            batch.add("read", 33)
        batch.run()
        in_flight, most = set(), 0
        for passage in self.wire.passages():
            if passage.sent.op == Op.READ_REQUEST:
                in_flight.add(passage.sent.psn)
            elif passage.sent.op == Op.READ_ONLY:
                in_flight.discard(passage.sent.psn)
            most = max(most, len(in_flight))
        self.assertIn(most, range(1, self.read_depth + 1))
