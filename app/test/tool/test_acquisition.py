# SPDX-License-Identifier: BSD-3-Clause
"""daq-receiver, with a sender that builds its own frames and with dpdk-testrdma as the FPGA."""

import fcntl
import os
import random
import socket
import struct
import time

import roce
from network import CLIENT_IP, LISTENER_IP, NetworkTest, af_packet, device, ip
from programs import BUILD, PATIENCE_S, lcores

RECEIVER = BUILD / "examples" / "dpdk-daq-receiver"
QP, KEY, ADDRESS = 0x77, 0xABCD00, 0x7F0000000000
OUR_MAC, SENDER_MAC = "02:00:00:00:00:01", "02:00:00:00:00:09"
MTU, BLOCK, WRITE = 1024, 8192, 2048
PACKETS = BLOCK // MTU


def verdicts(account):
    """The account with a line for each number."""
    lines = []
    for line in account.splitlines():
        verdict, _, numbers = line.partition(" ")
        if verdict in ("saved", "missing"):
            first, _, last = numbers.partition("-")
            lines += [f"{verdict} {n}" for n in range(int(first), int(last or first) + 1)]
        else:
            lines.append(line)
    return lines


def counter(first_block, nb_blocks, size):
    """What the manual says that --test fpga sends."""
    offsets = range(first_block * size, (first_block + nb_blocks) * size, 8)
    return struct.pack(f"<{len(offsets)}Q", *offsets)


class ReceiverTest(NetworkTest):
    def setUp(self):
        super().setUp()
        self.file = self.folder / "blocks"

    def receiver(self, port, arguments):
        return self.start(RECEIVER, f"{lcores(2)} -m 256 --no-shconf {device(port, LISTENER_IP)} "
                          f"-- -w {self.file} -q {QP:#x} -k {KEY:#x} {arguments}")


class Scripted(ReceiverTest):
    """The sender keeps the reference: the account and the file that its packets must lead to."""

    def begin(self, nb_slots, arguments=""):
        ours, theirs = self.veth()
        ip(f"link set {ours} address {OUR_MAC}")
        self.link = self.raw_socket(theirs)
        self.link.settimeout(PATIENCE_S)
        self.random = random.Random(1)
        self.nb_slots, self.psn, self.number = nb_slots, 0xFFFFF0, 0
        self.account, self.saved, self.unnamed = [], b"", []
        self.daq = self.receiver(af_packet(ours), f"-a {CLIENT_IP} -A {ADDRESS:#x} -b 8KiB "
                                 f"-n {nb_slots} -P {self.psn} {arguments}")
        self.daq.await_text("receiving on")

    def settle(self):
        """The answer to an ARP request shows that the frames before it have been taken."""
        mac = bytes.fromhex(SENDER_MAC.replace(":", ""))
        self.link.send(b"\xff" * 6 + mac + struct.pack(">3H2BH", 0x806, 1, 0x800, 6, 4, 1) + mac +
                       socket.inet_aton(CLIENT_IP) + bytes(6) + socket.inet_aton(LISTENER_IP))
        while (frame := self.link.recv(2048))[12:14] + frame[20:22] != b"\x08\x06\x00\x02":
            pass

    def transmit(self, lost):
        """One block, as four writes of two packets, without the packets that are lost."""
        data = self.random.randbytes(BLOCK)
        for index in range(PACKETS):
            at = index * MTU
            code, header = roce.Op.WRITE_LAST, b""
            if at % WRITE == 0:
                code = roce.Op.WRITE_FIRST
                header = struct.pack(">QII", ADDRESS + self.number % self.nb_slots * BLOCK + at,
                                     KEY, WRITE)
            elif index == PACKETS - 1:
                code, header = roce.Op.WRITE_LAST_IMM, struct.pack(">I", self.number % (1 << 32))
            if index not in lost:
                self.link.send(roce.request((SENDER_MAC, OUR_MAC), (CLIENT_IP, LISTENER_IP),
                                            roce.UC | code, QP, self.psn,
                                            header + data[at:at + MTU]))
            self.psn = (self.psn + 1) % (1 << 24)
        return data

    def block(self, lost=(), overruns=False):
        data = self.transmit(lost)
        # Only a write's first packet has an address.
        landed = [not overruns and index not in lost and index // 2 * 2 not in lost
                  for index in range(PACKETS)]
        marks = "".join(".x"[not each] for each in landed)
        holes = "".join(f" {index * MTU}+{(marks + '.').index('.', index) * MTU - index * MTU}"
                        for index in range(PACKETS) if ("." + marks)[index:index + 2] == ".x")
        if landed[-1]:
            self.account += [*self.unnamed, f"damaged {self.number} lost{holes}" if holes else
                             f"saved {self.number}"]
            self.saved += b"" if holes else data
            self.unnamed = []
        else:
            self.unnamed.append(f"missing {self.number}")
            if PACKETS - 1 not in lost:
                self.account += self.unnamed
                self.unnamed = []
            if any(landed):
                self.account.append(f"unfinished slot {self.number % self.nb_slots} lost{holes}")
        self.number += 1

    def restart(self):
        self.account.append("restart")
        self.psn, self.number, self.unnamed = (self.psn + 0x345678) % (1 << 24), 0, []

    def check(self, status):
        self.assertEqual(verdicts(self.daq.expect(status).out), self.account)
        self.assertTrue(self.file.is_fifo() or self.file.read_bytes() == self.saved)

    def test_loss_and_restarts(self):
        self.begin(nb_slots=64)
        for _ in range(3):
            for _ in range(20):
                loss = self.random.choice((0, 0, 0.1, 0.3, 1))
                self.block({index for index in range(PACKETS) if self.random.random() < loss})
            self.block()
            self.block(lost=range(3, PACKETS))
            self.await_release()
            self.restart()
            self.block()
            self.await_release()
        self.daq.interrupt()
        self.check(1)
        self.assertEqual({line.split()[0] for line in self.account},
                         {"saved", "damaged", "missing", "unfinished", "restart"})
        self.assertIn("packets did not reach the QP", self.daq.err)

    def await_release(self):
        """Of every block but the last that was saved."""
        deadline = time.monotonic() + PATIENCE_S
        while self.file.stat().st_size < len(self.saved):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(0.01)
        self.settle()
        self.settle()

    def test_a_sender_that_laps_a_stalled_file_changes_no_block(self):
        os.mkfifo(self.file)
        pipe = os.open(self.file, os.O_RDONLY | os.O_NONBLOCK)
        reader = self.enterContext(open(pipe, "rb"))
        if fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096) >= BLOCK:
            self.skipTest("needs a pipe that holds less than a block")
        self.begin(nb_slots=4)
        os.set_blocking(pipe, True)
        for number in range(12):
            self.block(overruns=number >= 4)
        self.settle()
        found = reader.read(4 * BLOCK)
        self.settle()
        self.settle()
        self.restart()
        self.block()
        self.block()
        self.settle()
        self.daq.interrupt()
        self.assertTrue(found + reader.read() == self.saved)
        self.check(1)
        self.assertIn("no receive was posted", self.daq.err)

    def test_halves_of_two_laps_are_not_saved_as_one_block(self):
        self.begin(nb_slots=2, arguments="-C 4")
        self.transmit(lost=range(4, PACKETS))
        self.number, self.psn = 2, (self.psn + PACKETS) % (1 << 24)
        self.transmit(lost=range(4))
        self.number = 3
        self.account = ["missing 0", "missing 1", "damaged 2 lost 4096+0"]
        self.block()
        self.check(1)

    def test_a_count_ends_at_a_block_that_was_dropped(self):
        self.begin(nb_slots=4, arguments="-C 2")
        self.block()
        self.block(lost=range(PACKETS - 1))
        self.check(1)

    def test_the_numbers_wrap(self):
        self.begin(nb_slots=4)
        self.number = (1 << 32) - 2
        for _ in range(4):
            self.block()
        self.settle()
        self.assertEqual(self.daq.interrupt().expect(1).out.splitlines(),
                         ["missing 0-4294967293", "saved 4294967294-4294967297"])

    def test_blocks_that_never_come_are_missing_from_a_count(self):
        self.begin(nb_slots=4, arguments="-C 3")
        self.block()
        self.settle()
        self.daq.interrupt()
        self.account += ["missing 1", "missing 2"]
        self.check(1)

    def test_a_block_that_the_file_refuses_is_not_saved(self):
        self.file = "/dev/full"
        self.begin(nb_slots=4, arguments="-C 1")
        self.block()
        self.assertEqual(self.daq.expect(1).out, "missing 0\n")
        self.assertIn("No space left", self.daq.err)


class WithTheTool(ReceiverTest):
    def setUp(self):
        super().setUp()
        self.no_ports()

    def fpga(self, arguments):
        return self.tool(f"-- --test fpga --peer 127.0.0.1 --peer-qp-num {QP} --rkey {KEY} "
                         f"--json {arguments}").expect(0).results[0]

    def test_the_defaults_of_both_ends_agree(self):
        run = self.receiver(None, "-a 127.0.0.1 -C 8").await_text("receiving on")
        self.assertEqual(self.fpga("--iterations 8")["blocks"], 8)
        self.assertEqual(run.expect(0).out, "saved 0-7\n")
        self.assertTrue(self.file.read_bytes() == counter(0, 8, 65536))

    def test_loss_and_a_restart(self):
        run = self.receiver(None, "-a 127.0.0.1 -A 1G -b 1000 -n 64 -m 256 -C 60")
        run.await_text("receiving on")
        shape = "--remote-addr 1G --size 1000 --blocks 64 --write-size 408 --mtu 256"
        self.fpga(f"{shape} --iterations 50 --loss 10%")
        self.fpga(f"{shape} --iterations 60 --psn 0x800000 --rate 100M")
        lines = verdicts(run.expect(1).out)
        first_life = [line.split() for line in lines[:lines.index("restart")]]
        numbers = [int(words[1]) for words in first_life if words[0] != "unfinished"]
        self.assertEqual(numbers, list(range(len(numbers))))
        self.assertLessEqual({"saved", "damaged", "missing"}, {words[0] for words in first_life})
        self.assertEqual(lines[-1], "saved 59")
        saved = [int(line.split()[1]) for line in lines if line.startswith("saved")]
        self.assertTrue(self.file.read_bytes() == b"".join(counter(n, 1, 1000) for n in saved))

    def test_usage(self):
        for arguments, phrase in (("", "usage:"), ("-a 127.0.0.1 -b 2G", "-b '2G': expected")):
            self.assertIn(phrase, self.receiver(None, arguments).expect(2).err)
        fpga = "-- --test fpga --peer 127.0.0.1 --peer-qp-num 2"
        for arguments, phrase in ((fpga, "--rkey"), (f"{fpga} --rkey 1 --size 12", "of 8"),
                                  (f"{fpga} --rkey 1 --write-size 1M", "a block has only"),
                                  ("-- --blocks 4", "needs --test fpga")):
            self.assert_one_error(self.tool(arguments), 2, phrase)
