# SPDX-License-Identifier: BSD-3-Clause
"""The commands of the README, the first steps and the examples, as they are printed."""

import os
import re
import time

import roce
from printed import PrintedTest, blocks, command
from programs import PATIENCE_S, ROOT, require

FIRST_STEPS = "doc/start/first-steps.md"


class OneTerminal(PrintedTest):
    def test_readme(self):
        lines = "".join(block for block in blocks("README.md", "sh")
                        if "--listen" not in block).splitlines()
        # This suite runs under that one.
        commands = [line for line in lines if not line.startswith("devtools/test ")]
        self.assertEqual(len(commands), len(lines) - 1)
        self.assertGreaterEqual(len(commands), 2)
        for line in commands:
            with self.subTest(line):
                self.assertNotEqual(self.shell(line).expect(0).out, "")


class TwoTerminals(PrintedTest):
    def pair(self, server, client, settings="", ready="listening on"):
        # A port on lo has one owner in a network namespace, so these have their own.
        self.no_ports()
        return (self.shell(server, before=settings).await_text(ready),
                self.shell(client, before=settings))

    def example(self, name, **options):
        require({0, 1} <= os.sched_getaffinity(0), "CPUs 0 and 1")
        page = (ROOT / "doc/howto/examples.md").read_text().replace("\\\n", "")
        settings = "\n".join(re.findall(r"(?m)^    ([A-Z]+=.*)", page))
        commands = re.search(rf"(?m)^    (build/examples/dpdk-{name} .*)\n    (.*)", page)
        return self.pair(*commands.groups(), settings, **options)

    def test_readme(self):
        [block] = [block for block in blocks("README.md", "sh") if "--listen" in block]
        for end in self.pair(*block.splitlines()):
            self.assertRegex(end.expect(0).out, r"(?s)over shared memory.*write-bw.*verified")

    def test_one_host_with_a_copy_of_the_example(self):
        two_ends, compiling, _ = blocks(FIRST_STEPS, "sh")
        server, client = two_ends.splitlines()
        self.shell("true", before=compiling).expect(0)
        for end in self.pair(server, client.replace("build/examples/dpdk-helloworld", "./hello")):
            self.assertIn("success: hello, world", end.expect(0).out)

    def test_two_hosts(self):
        server, client = blocks(FIRST_STEPS, "sh")[2].splitlines()
        peer = self.second_host("eth0")
        for end in self.shell(server).await_text("listening on"), self.shell(client, host=peer):
            self.assertRegex(end.expect(0).out, r"(?s)over a UDP socket.*write-bw.*verified")

    def test_memif(self):
        server, client = (command("doc/reference/testrdma.md", start)
                          for start in ("dpdk-testrdma --vdev net_memif0,role",
                                        "dpdk-testrdma --vdev net_memif0,bsize"))
        for end in self.pair(f"build/app/{server}", f"build/app/{client}"):
            self.assertRegex(end.expect(0).out, r"(?s)net_memif0.*write-bw")

    def test_helloworld(self):
        for end in self.example("helloworld"):
            self.assertIn("success: hello, world", end.expect(0).out)

    def test_rping(self):
        server, client = self.example("rping")
        self.assertEqual(client.expect(0).out.count("ping data: rdma-ping-"), 3)
        server.expect(0)

    def test_kv(self):
        server, client = self.example("kv")
        self.assertEqual(client.expect(0).out, "green\n")
        server.interrupt().expect(0)

    def test_daq_receiver(self):
        receiver, fpga = self.example("daq-receiver", ready="receiving on")
        self.assertIn("sent 100 blocks", fpga.expect(0).out)
        self.assertEqual(receiver.expect(0).out, "saved 0-99\n")

    def test_capture_to_remote(self):
        frames = roce.read_pcap(ROOT / "app/test/captures/uc.pcap")
        saver, capturer = self.example("capture-to-remote")
        capturer.await_text("capturing from")
        size = 24 + sum(16 + len(frame) for frame in frames)  # With pcap's headers.
        deadline = time.monotonic() + PATIENCE_S
        while (self.folder / "copy.pcap").stat().st_size < size:
            self.assertLess(time.monotonic(), deadline, capturer)
            time.sleep(0.02)
        capturer.interrupt().expect(0)
        saver.expect(0)
        self.assertEqual(roce.read_pcap(self.folder / "copy.pcap"), frames)
