# SPDX-License-Identifier: BSD-3-Clause
"""--pcap and --check-pcap, beside devtools/check-icrc and tshark."""

import gzip
import os
import re
from collections import Counter
from pathlib import Path

import roce
from network import NetworkTest
from programs import (CAPTURES, CHECK_ICRC, DATA_TESTS, TESTRDMA, ProgramTest, lcores,
                      require_program)


class Capture(ProgramTest):
    def capture(self, arguments):
        path = self.folder / "run.pcapng"
        self.tool(f"{lcores(1)} -- --pcap {path} {arguments}").expect(0)
        return path

    def tshark(self, path, arguments):
        # Left to guess, tshark takes some short payloads for broken RPC calls or Ethernet frames.
        run = self.start(require_program("tshark"), f"-n -r {path} --disable-protocol rpcordma "
                         f"--disable-heuristic eth_over_ib {arguments}")
        return run.expect(0).out.splitlines()

    def test_other_tools_accept_a_capture_of_every_test(self):
        path = self.capture(f"--verify --test {','.join(DATA_TESTS)},conn-rate --size 1,2500 "
                            "--mtu 1024 --iterations 3")
        independent = self.start(CHECK_ICRC, str(path)).expect(0).out.splitlines()[-1]
        own = self.tool(f"--check-pcap {path}").expect(0).out.splitlines()[-1]
        opcodes = self.tshark(path, "-Y infiniband -T fields -e infiniband.bth.opcode")
        for summary in (independent, own):
            self.assertRegex(summary, f"^{len(opcodes)} RoCEv2 frames, 0 with a wrong ICRC")
        # Sends, writes, reads, their answers, fetch-add, and the CM's datagrams.
        self.assertEqual(set(map(int, opcodes)),
                         {0, 1, 2, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 17, 18, 20, 100})
        self.assertEqual(self.tshark(path, "-o ip.check_checksum:TRUE "
                                     "-Y '_ws.malformed or _ws.expert.severity == error'"), [])

    def test_the_messages_counted_are_those_on_the_wire(self):
        path = self.capture("--test write-bw --size 64 --qps 3 --iterations 1000")
        writes = self.tshark(path, f"-Y 'infiniband.bth.opcode == {roce.WRITE_ONLY}' -T fields "
                             "-e infiniband.bth.destqp -e infiniband.bth.psn")
        per_qp = Counter(line.split()[0] for line in set(writes))
        self.assertEqual(sorted(per_qp.values()), [333, 333, 334])


class Checkers(ProgramTest):
    """Both checkers on frames that Linux sent, whole and damaged."""

    def setUp(self):
        super().setUp()
        self.frames = [frame for frame in roce.read_pcap(CAPTURES / "rc-write.pcap")
                       if roce.is_roce(frame)]
        self.path = self.folder / "frames.pcap"

    def check(self, path, own_status, independent_status):
        return (self.tool(f"--check-pcap {path}").expect(own_status),
                self.start(CHECK_ICRC, str(path)).expect(independent_status))

    def agree_on(self, paths):
        self.assertTrue(paths)
        for path in paths:
            own, independent = (run.out.splitlines()[-1].split(",")[:2]
                                for run in self.check(path, 0, 0))
            self.assertEqual(own, independent, path)

    def test_captures_of_linux(self):
        self.agree_on(sorted(CAPTURES.glob("*.pcap")))

    def test_captures_of_real_nics(self):
        folder = os.environ.get("DPDK_RDMA_HARDWARE_CAPTURES")
        if folder is None or not Path(folder).is_dir():
            self.skipTest("no hardware captures")
        self.agree_on(sorted(Path(folder).glob("*.pcap")))

    def test_other_file_formats(self):
        roce.write_pcap(self.path, self.frames, order=">")
        paths = [self.path]
        for kind in ("pcapng", "nsecpcap"):
            paths.append(self.folder / kind)
            self.start(require_program("editcap"), f"-F {kind} {self.path} {paths[-1]}").expect(0)
        for path in paths:
            for run in self.check(path, 0, 0):
                self.assertIn(f"{len(self.frames)} RoCEv2 frames", run.out)

    def test_a_changed_byte_is_found_unless_routers_may_change_it(self):
        ttl = roce.IP_AT + 8
        roce.write_pcap(self.path, [roce.flip(self.frames[0], ttl), roce.flip(self.frames[0], 100)])
        own, independent = self.check(self.path, 1, 1)
        self.assertRegex(own.out, r"(?m)^2: .*ICRC")
        self.assertIn("frame 2: wrong ICRC", independent.out)
        for run in (own, independent):
            self.assertIn("2 RoCEv2 frames, 1 with a wrong ICRC", run.out)

    def test_frames_cut_short_do_not_pass(self):
        own, independent = self.check(roce.write_pcap(self.path, self.frames[:1], snap=96), 1, 1)
        self.assertIn("only 96 of", own.out)
        self.assertIn("1 cut short", independent.out)

    def test_a_capture_without_roce_does_not_pass(self):
        own, independent = self.check(roce.write_pcap(self.path, [bytes(60)]), 1, 1)
        self.assertIn("no RoCEv2 frame", own.err)
        self.assertIn("0 RoCEv2 frames", independent.out)

    def test_files_that_cannot_be_read(self):
        whole = roce.write_pcap(self.path, self.frames).read_bytes()
        other_link = roce.write_pcap(self.path, self.frames, link_type=9).read_bytes()
        for content in (b"", b"not a capture, only some text", whole[:-10], other_link):
            self.path.write_bytes(content)
            for run in self.check(self.path, 1, 2):
                self.assertRegex(run.err, f"^[^\n]*{self.path}[^\n]*\n$")
        for run in self.check(self.folder / "absent", 2, 2):
            self.assertIn("No such file", run.err)


class Formats(NetworkTest):
    """Linux's frames as tcpdump and Wireshark's tools save them."""

    def setUp(self):
        super().setUp()
        self.frames = [frame for name in ("rc-write", "ipv6-rc", "vlan-rc")
                       for frame in roce.read_pcap(CAPTURES / f"{name}.pcap")]
        self.plain = roce.write_pcap(self.folder / "plain.pcap", self.frames)
        self.expected = self.check(self.plain, 0).out

    def check(self, path, status):
        return self.tool(f"--check-pcap {path}").expect(status)

    def convert(self, program, arguments, *sources):
        path = self.folder / "converted"
        self.start(require_program(program), arguments.format(*sources, to=path)).expect(0)
        return path

    def test_tcpdump(self):
        sender, receiver = self.veth()
        forms = [f"-i {receiver} --nano", "-i any -y LINUX_SLL", "-i any -y LINUX_SLL2",
                 f"-i {receiver} -s 110"]
        dumps = [self.start(require_program("tcpdump"), f"{form} -Q in -c {len(self.frames)} "
                            "-Z root --immediate-mode -B 65536 -w -") for form in forms]
        for dump in dumps:
            dump.await_text("listening on")
        wire = self.raw_socket(sender)
        for frame in self.frames:
            wire.send(frame)
        nano, cooked, cooked2, cut = (dump.expect(0).folder / "out" for dump in dumps)
        self.assertEqual(self.check(nano, 0).out, self.expected)
        self.assertEqual(self.check(cooked, 0).out, self.expected)
        # This form has no room for a tag.
        self.assertEqual(self.check(cooked2, 0).out, re.sub(r" ?vlan \d+", "", self.expected))
        run = self.check(cut, 1)
        self.assertIn("tcpdump -s 0", run.err)
        self.assertRegex(run.out, r"0 with a wrong ICRC, 0 malformed, [1-9]\d* cut short")
        self.assertEqual(re.sub(r"only 110 of \d+ bytes were captured: ", "", run.out)
                         .splitlines()[:-1], self.expected.splitlines()[:-1])

    def test_raw_ip_and_two_tags(self):
        source = CAPTURES / "ipv6-rc.pcap"
        raw = self.convert("editcap", "-L -C 14 -T rawip {} {to}", source)
        self.assertEqual(self.check(raw, 0).out, self.check(source, 0).out)
        stacked = [frame[:12] + b"\x88\xa8\x00\x05" + frame[12:] if frame[12] == 0x81 else frame
                   for frame in self.frames]
        self.assertEqual(self.check(roce.write_pcap(self.plain, stacked), 0).out, self.expected)

    def test_other_traffic_is_not_judged_even_if_damaged_or_cut(self):
        write = next(frame for frame in self.frames if roce.is_roce(frame))
        tcp = write[:23] + b"\x06" + write[24:] + bytes(2000)
        run = self.check(roce.write_pcap(self.plain, [tcp, write], snap=len(write)), 0)
        self.assertIn("1 RoCEv2 frames, 0 with a wrong ICRC, 0 malformed, 0 cut short; 1 other",
                      run.out)
        headless = self.convert("editcap", "-s 34 {} {to}", self.plain)
        self.assertIn("no RoCEv2 frame, but frames are cut short", self.check(headless, 1).err)

    def test_compressed_and_mixed_files_are_named_with_a_cure(self):
        packed = self.folder / "frames.pcap.gz"
        packed.write_bytes(gzip.compress(self.plain.read_bytes()))
        self.assertIn("zcat", self.check(packed, 1).err)
        piped = self.start("sh", f"-c 'zcat {packed} | {TESTRDMA} --check-pcap -'")
        self.assertEqual(piped.expect(0).out, self.expected)
        other = roce.write_pcap(self.folder / "other.pcap", [bytes(60)], link_type=113)
        mixed = self.convert("mergecap", "-w {to} {} {}", self.plain, other)
        cure = self.check(mixed, 1).err.split("take one interface: ")[1]
        cure = cure.replace("FILE", str(mixed)).replace("NEW", str(other))
        self.start("sh", f"-c '{cure}'").expect(0)
        self.assertEqual(self.check(other, 0).out, self.expected)
