# SPDX-License-Identifier: BSD-3-Clause
"""A mock at the other end of a ring, which breaks the rules of link/shm/ring.h."""

import contextlib
import errno
import fcntl
import mmap
import os
import random
import socket
import struct
import time

import roce
from hosts import LOOPBACK, NOBODY, PORT, RC, UC, UD, HostTest, eventually
from programs import PATIENCE_S

VERSION = struct.pack("I", 1)
RECORDS_AT, RING_SIZE, LINE = 256, 256 << 10, 64
FILE_SIZE = RECORDS_AT + RING_SIZE + (17 << 10) + 2 * LINE
FLOW, PACKETS, FRAME = 1, 2, 3
BLOCK_BITS = 14
MOCK_QP_NUM = 5 << BLOCK_BITS


def door(qp_num):
    return f"\0dpdk-rdma/0/block/{qp_num >> BLOCK_BITS}"


def record(kind, item, count=1, length=None):
    data = struct.pack("BBH", kind, count, len(item) if length is None else length) + item
    return data + bytes(-len(data) % LINE)


def first_message(qp_num):
    """An empty UC send with the immediate data 0, behind its flow."""
    return (record(FLOW, roce.ip_header(LOOPBACK, LOOPBACK, 0).ljust(40, b"\0")) +
            record(PACKETS, struct.pack(">BBHIII", 0x25, 0x40, 0xFFFF, qp_num, 0, 0)))


@contextlib.contextmanager
def as_user(user):
    os.seteuid(user)
    try:
        yield
    finally:
        os.seteuid(0)


class MockPeer(HostTest):
    def setUp(self):
        super().setUp()
        self.node, self.friend = self.here.node("iface=lo", PORT), self.here.node("iface=lo")
        self.channel, self.qp_num = self.node.aimed_qp(UC, LOOPBACK, MOCK_QP_NUM)

    def socket(self):
        with self.here.entered():
            made = self.enterContext(socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET))
        made.settimeout(PATIENCE_S)
        return made

    def file(self, records, size=FILE_SIZE, seals=fcntl.F_SEAL_SHRINK):
        fd = os.memfd_create("dpdk-rdma", os.MFD_ALLOW_SEALING)
        self.addCleanup(os.close, fd)
        os.pwrite(fd, records, RECORDS_AT)
        os.ftruncate(fd, size)
        fcntl.fcntl(fd, fcntl.F_ADD_SEALS, seals)
        return fd

    def hand_in(self, *fds, letter=VERSION):
        connection = self.socket()
        connection.connect(door(self.qp_num))
        socket.send_fds(connection, [letter], fds)
        return connection

    def assert_hung_up(self, connection):
        with contextlib.suppress(ConnectionResetError):
            self.assertEqual(connection.recv(1), b"")

    def assert_serves(self):
        self.friend.deliver(self.friend.connect(LOOPBACK), self.node)

    def listen(self):
        listener = self.socket()
        listener.bind(door(MOCK_QP_NUM))
        listener.listen()
        return listener

    def accept(self, listener):
        connection = self.enterContext(listener.accept()[0])
        letter, (fd,), _, _ = socket.recv_fds(connection, 100, 1)
        self.addCleanup(os.close, fd)
        self.assertEqual((letter, os.fstat(fd).st_size), (VERSION, FILE_SIZE))
        return connection, fd

    def test_a_mock_that_keeps_the_rules_is_heard(self):
        self.hand_in(self.file(first_message(self.qp_num)))
        self.node.expect(1)
        self.assertEqual(self.node.drops(), {})

    def test_a_file_that_could_fault_is_refused(self):
        good = first_message(self.qp_num)
        plain = self.enterContext(open(self.folder / "plain", "wb+"))
        plain.truncate(FILE_SIZE)
        files = [self.file(good, seals=0), self.file(good, 4096), self.file(b"", 0),
                 self.file(good, seals=fcntl.F_SEAL_SHRINK | fcntl.F_SEAL_WRITE),
                 plain.fileno(), self.socket().fileno()]
        before = self.node.descriptors()
        for fd in files:
            self.assert_hung_up(self.hand_in(fd))
        self.assert_hung_up(self.hand_in(self.file(good), letter=struct.pack("I", 99)))
        self.assertEqual(self.node.drops(), {"drop_bad_ring": len(files) + 1})
        self.assert_hung_up(self.hand_in(self.file(good), *files))
        self.assertEqual((self.node.state()["received"], self.node.descriptors()), (0, before))
        self.assert_serves()

    def test_a_malformed_record_closes_the_ring(self):
        flow = first_message(self.qp_num)[:LINE]
        bad = [record(PACKETS, bytes(16)), record(9, b""), record(FLOW, bytes(40)),
               record(FRAME, b"", length=0xFFFF), record(FRAME, b"", count=0)]
        bad += [flow + record(PACKETS, b"", count, length)
                for count, length in ((0, 16), (33, 16), (1, 0), (1, 18), (1, 0xFFFC), (32, 4096))]
        for records in bad:
            self.assert_hung_up(self.hand_in(self.file(records)))
        self.assertEqual(self.node.drops(), {"drop_bad_ring": len(bad)})
        self.assertEqual(self.node.nb_rings(), 0)
        self.assert_serves()

    def test_a_ring_that_never_runs_dry_holds_up_nobody(self):
        fd = self.file(first_message(2) * (RING_SIZE // (2 * LINE)))
        self.hand_in(fd)
        eventually(lambda: self.node.state()["drop_unknown_qp"] > RING_SIZE // LINE, "two laps")
        self.assert_serves()
        ring, chance = self.enterContext(mmap.mmap(fd, FILE_SIZE)), random.Random(1)
        while self.node.state()["drop_bad_ring"] == 0:
            ring[chance.randrange(RECORDS_AT + RING_SIZE)] = chance.randrange(256)
        self.assert_serves()

    def test_callers_that_say_nothing_hold_up_nobody(self):
        for _ in range(100):
            self.socket().connect(door(self.qp_num))
        self.assert_serves()

    def test_a_reader_may_scribble_but_not_shrink(self):
        listener = self.listen()
        # UC would wait for ever for a ring that seems full.
        channel, _ = self.node.aimed_qp(UD, LOOPBACK, MOCK_QP_NUM)
        self.node.ask("send", channel, 2000, 4096)
        _, fd = self.accept(listener)
        self.assertRaises(PermissionError, os.ftruncate, fd, 0)
        ring, chance = self.enterContext(mmap.mmap(fd, FILE_SIZE)), random.Random(1)
        deadline = time.monotonic() + PATIENCE_S
        while (state := self.node.state())["tx_shm"] + state["drop_tx_stalled"] < 2000:
            self.assertLess(time.monotonic(), deadline)
            ring[:] = chance.randbytes(FILE_SIZE)
            position = state["tx_shm"] * (4096 + LINE) + LINE + chance.randrange(-9999, 99)
            ring[:4] = struct.pack("I", position % (1 << 32))
        self.node.finish(channel)
        self.assert_serves()

    def test_a_reader_that_stops_holds_up_nobody(self):
        listener = self.listen()
        channels = [self.node.aimed_qp(kind, LOOPBACK, MOCK_QP_NUM)[0] for kind in (RC, UD)]
        for channel in channels:
            self.node.ask("send", channel, 200, 4096)
        self.accept(listener)
        self.assert_serves()
        self.assertNotEqual(self.node.event("sent", channels[0])["status"], 0)
        self.node.finish(channels[1])
        self.assertGreater(self.node.state()["drop_tx_stalled"], 0)

    def test_another_user_cannot_hand_in_a_ring(self):
        fd, connection = self.file(first_message(self.qp_num)), self.socket()
        with as_user(NOBODY):
            connection.connect(door(self.qp_num))
        with contextlib.suppress(BrokenPipeError, ConnectionResetError):
            socket.send_fds(connection, [VERSION], [fd])
        self.assert_hung_up(connection)
        self.assertEqual((self.node.state()["rx_packets"], self.node.nb_rings()), (0, 0))

    def test_another_user_is_given_no_ring_and_no_request(self):
        # A connection to a door is listed under its name too.
        number, = {int(line.split("/")[-1]) for line in self.here.table("unix") if "/rc/" in line}
        port_door = self.socket()
        port_door.bind(f"\0dpdk-rdma/0/rc/{number + 1}")
        with as_user(NOBODY):
            port_door.listen()
        block_door = self.socket()
        block_door.bind(door(MOCK_QP_NUM))
        with as_user(NOBODY):
            block_door.listen()
        self.node.send(self.channel, 1, 100)
        self.assertEqual(self.node.call(LOOPBACK, PORT + 1)["status"], -errno.ECONNREFUSED)
        for listener in port_door, block_door:
            self.assert_hung_up(self.enterContext(listener.accept()[0]))
