# SPDX-License-Identifier: BSD-3-Clause
"""UC and UD: exactly what the wire carried whole must arrive."""

from harness.case import ROLES, LabCase, for_each, needs_rdmadev
from harness.datagrams import QKEY, Datagrams
from harness.faults import Drop, Loss
from harness.frame import PSN_SPACE, Op
from harness.network import IPV4, IPV6, LINK_LOCAL, LINUX, VLAN, VLAN_IPV6

OWN_QKEY = 0x80000000


class UcCase(LabCase):
    def check_survivors(self, batch, survivors, room):
        """Give every message a receive; those that survive must take them in order."""
        slots = [batch.remote.allocate(room) for _ in batch.operations]
        batch.upload()
        batch.responder.post_recv(*(dict(tag=at, offset=at, length=room) for at in slots))
        batch.post_requests()
        batch.check_sends()
        for operation, slot in zip(survivors, slots):
            operation.tag = slot
            if operation.opcode == "send":
                operation.remote = slot
        completions = batch.responder.receives(len(survivors))
        batch.check_receives(completions, survivors)
        for operation in survivors:
            batch.apply(operation)
        batch.check_memory()
        return completions


@for_each(initiator=ROLES, network=(IPV4, IPV6, VLAN), mtu=(1024, 4096))
class Uc(UcCase):
    def test_sends_and_writes(self):
        batch = self.connect("uc", psn=PSN_SPACE - 8)
        # The last one completes at the responder, which shows that the writes are in.
        for opcode, imm in (("write", None), ("send", None), ("write", 0xFEEDFACE), ("send", 1)):
            for size in (0, 1, 2, self.mtu - 1, self.mtu + 1, 4 * self.mtu + 3):
                batch.add(opcode, size, imm=imm)
        batch.run()
        self.assertEqual({frame.service for frame in self.requests(batch)}, {"uc"})
        self.assertLessEqual({PSN_SPACE - 1, 0}, {frame.psn for frame in self.requests(batch)})
        self.assertEqual(self.responses(batch), [])

    def test_lost_messages_leave_the_rest_intact(self):
        first_psn, lost = PSN_SPACE - 4, (0, 3, 4, 5, 10)
        batch = self.connect("uc", psn=first_psn)
        messages = [batch.add(("send", "write")[index % 2], self.mtu - index, imm=index)
                    for index in range(12)]
        for index in lost:
            self.inject(Drop(self.active, service="uc", psn=(first_psn + index) % PSN_SPACE))
        survivors = [message for message in messages if message.imm not in lost]
        completions = self.check_survivors(batch, survivors, self.mtu)
        if self.passive.is_rdmadev:
            self.assertEqual([done.lost_packets for done in completions], [1, 0, 3, 0, 0, 0, 1])
            self.assertEqual(batch.responder.query().lost_packets, len(lost))

    def test_send_that_loses_its_first_packet_is_dropped_whole(self):
        batch = self.connect("uc", psn=PSN_SPACE - 3)
        messages = [batch.add("send", 3 * self.mtu) for _ in range(3)]
        self.inject(Drop(self.active, service="uc", psn=0))
        self.check_survivors(batch, [messages[0], messages[2]], 3 * self.mtu)
        if self.passive.is_rdmadev:
            self.assertEqual(batch.responder.query().lost_messages, 1)


@for_each(network=(IPV4, IPV6, VLAN))
class UcFromLinux(UcCase):
    """Linux's own responder also discards the message after such a loss, so it only sends."""

    initiator = LINUX

    @needs_rdmadev
    def test_receive_of_a_broken_send_is_used_again(self):
        batch = self.connect("uc", psn=PSN_SPACE - 4)
        messages = [batch.add("send", 3 * self.mtu) for _ in range(5)]
        self.inject(Drop(self.linux, service="uc", op=Op.SEND_MIDDLE, psn=0))
        self.inject(Drop(self.linux, service="uc", op=Op.SEND_LAST, psn=7))
        self.check_survivors(batch, messages[::2], 3 * self.mtu)
        stats = batch.responder.query()
        self.assertEqual((stats.lost_packets, stats.lost_messages), (2, 2))

    @needs_rdmadev
    def test_blocks_give_what_landed_and_refuse_a_second_lap(self):
        sender, receiver = self.active.create_qp("uc"), self.passive.create_qp("uc", blocks=True)
        self.establish(sender, receiver, self.settings(self.active, psn=0))
        self.establish(receiver, sender, self.settings(self.passive, psn=0))
        batch, half = self.batch(sender, receiver), 3 * self.mtu
        first, second = (batch.remote.allocate(2 * half) for _ in range(2))
        whole = batch.add("write", 2 * half, first, imm=0)
        batch.add("write", 2 * half, first, imm=1)
        cut = batch.add("write", half, second)
        rest = batch.add("write", half, second + half, imm=2)
        self.inject(Drop(self.linux, service="uc", op=Op.WRITE_MIDDLE, psn=13))
        batch.upload()
        receiver.post_recv(*(dict(tag=at, offset=at, length=2 * half) for at in (first, second)))
        batch.post_requests()
        batch.check_sends()
        landed, dropped, *ranges = receiver.receives(4)
        self.assertEqual((dropped.opcode, dropped.imm), ("recv_lost", 1))
        self.assertEqual([(done.tag, done.address - batch.region.address, done.length, done.more)
                          for done in (landed, *ranges)],
                         [(first, first, 2 * half, 0), (second, second, self.mtu, 1),
                          (second, second + half, half, 0)])
        cut.length = self.mtu
        for operation in whole, cut, rest:
            batch.apply(operation)
        batch.check_memory()


@for_each(initiator=ROLES, network=(IPV4, IPV6, VLAN), lossy=(False, True))
@for_each(initiator=ROLES, network=(LINK_LOCAL, VLAN_IPV6))
@for_each(initiator=ROLES, network=(IPV4, IPV6, LINK_LOCAL), sockets=(True,))
class Ud(LabCase):
    SIZES = (0, 1, 2, 3, 64, 1023, 1024, 1025, 4095, 4096)

    def check_every_size(self, link):
        if self.lossy:
            self.inject(Loss(self.active, self.id(), certain=2))
        link.post_receives(2 * len(self.SIZES), max(self.SIZES))
        sent = link.send(*self.SIZES) + link.send(*self.SIZES, imm=0xA1B2C3D4)
        frames = self.deliveries(link, len(sent))
        self.assertEqual(len(frames), len(sent))
        link.check_arrival([datagram for datagram, frame in zip(sent, frames) if frame],
                           [frame for frame in frames if frame])
        self.assertLessEqual({PSN_SPACE - 1, 0}, {frame.psn for frame in self.requests(link)})
        self.assertEqual({frame.vlan for frame in self.requests(link)}, {self.network.vlan})
        self.assertEqual(self.responses(link), [])

    def test_datagrams_arrive_behind_their_header(self):
        self.check_every_size(self.open_datagrams(psn=PSN_SPACE - 5))

    def test_datagrams_into_a_shared_receive_queue(self):
        self.passive.call("create_srq")
        self.check_every_size(self.open_datagrams(psn=PSN_SPACE - 5, srq=True))


@for_each(initiator=ROLES, network=(IPV4, IPV6, VLAN))
@for_each(initiator=ROLES, network=(IPV4, IPV6), sockets=(True,))
class UdAddressing(LabCase):
    def test_wrong_qkey_is_dropped(self):
        link = self.open_datagrams()
        link.post_receives(2, 100)
        link.send(99, qkey=QKEY ^ 1)
        accepted = link.send(100)
        link.check_arrival(accepted, self.deliveries(link, 2)[1:])
        if self.passive.is_rdmadev:
            self.assert_counted("drop_bad_qkey")

    def test_header_leads_back_to_the_sender(self):
        link = self.open_datagrams()
        link.post_receives(1, 10)
        [slot] = link.check_arrival(link.send(10), self.deliveries(link, 1))
        back = Datagrams(link.responder, link.requester, self.memories,
                         self.passive.create_reply_ah(slot))
        back.post_receives(1, 20)
        back.check_arrival(back.send(20), self.deliveries(back, 1))


@needs_rdmadev
class UdOwnQkey(LabCase):
    def test_top_bit_stands_for_the_qkey_of_the_sending_qp(self):
        link = self.open_datagrams()
        link.post_receives(1, 10)
        link.check_arrival(link.send(10, qkey=OWN_QKEY), self.deliveries(link, 1))
