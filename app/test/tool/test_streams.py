# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-testrdma on pipes, whose other end may be absent, stuck or gone."""

import os
import shlex
import subprocess

from programs import CHECK_ICRC, TESTRDMA, ProgramTest, lcores, require_program

ONE_LCORE = shlex.quote(lcores(1)) + " --"
# More than a pipe and the driver's backlog hold.
FLOOD = "--json --verify --test write-bw --size 64k --iterations 1000"


class Streams(ProgramTest):
    def setUp(self):
        super().setUp()
        self.fifo = self.folder / "fifo"
        os.mkfifo(self.fifo)

    def idle_reader(self):
        reader = open(os.open(self.fifo, os.O_RDONLY | os.O_NONBLOCK), "rb")
        os.set_blocking(reader.fileno(), True)
        return self.enterContext(reader)

    def piped(self, arguments, reader):
        line = f"set -o pipefail; {TESTRDMA} {ONE_LCORE} {arguments} | {reader}"
        return self.start("bash", f"-c {shlex.quote(line)}", cwd=self.folder)

    def test_tshark_and_tcpdump_read_standard_output(self):
        arguments = "--test write-bw --size 64 --iterations 100 --pcap -"
        tshark = self.piped(arguments, f"{require_program('tshark')} -n -i - -T fields "
                            "-e infiniband.bth.opcode -e infiniband.bth.psn")
        tcpdump = self.piped(arguments, f"{require_program('tcpdump')} -n -r - udp port 4791")
        writes = {line for line in tshark.expect(0).out.splitlines() if line.startswith("10\t")}
        self.assertEqual(len(writes), 100, tshark)
        self.assertGreater(tcpdump.expect(0).out.count("4791: UDP"), 100)
        self.assertRegex(tshark.err, r"write-bw +64 +1 +100 ")
        self.assertFalse((self.folder / "-").exists())

    def test_the_run_waits_for_a_fifos_reader(self):
        run = self.tool(f"{ONE_LCORE} --test read-lat --iterations 50 --pcap {self.fifo}")
        run.await_text("waiting for a program to read")
        checked = self.tool(f"--check-pcap {self.fifo}").expect(0)
        self.assertGreaterEqual(checked.out.count("READ_REQUEST"), 50)
        run.expect(0)

    def test_sigterm_ends_that_wait(self):
        run = self.tool(f"{ONE_LCORE} --pcap {self.fifo}").await_text("waiting for a program")
        self.assertIn("interrupted", run.terminate().expect(1).err)

    def test_the_run_outlives_its_reader(self):
        run = self.piped(f"{FLOOD} --pcap -", "head -c 1000").expect(0)
        self.assertIn("reader has left", run.err)
        self.assertIn('"verified": true', run.err)

    def test_a_stuck_reader_misses_whole_frames_and_is_told_how_many(self):
        reader = self.idle_reader()
        run = self.tool(f"{ONE_LCORE} {FLOOD} --pcap {self.fifo}").await_text("to take the rest")
        self.assert_verified(run.results, ["write-bw"], 1000)
        copy = self.start("cat", stdin=reader).expect(0).folder / "out"
        taken = int(self.start(CHECK_ICRC, str(copy)).expect(0).out.splitlines()[-1].split()[0])
        missed = int(run.expect(0).err.split("the capture lacks ")[1].split()[0])
        self.assertGreater(missed, 0)
        self.assertGreater(taken + missed, 1000 * 16)

    def test_sigterm_ends_the_wait_for_a_stuck_reader(self):
        self.idle_reader()
        run = self.tool(f"{ONE_LCORE} {FLOOD} --pcap {self.fifo}").await_text("to take the rest")
        self.assertIn("did not take its last", run.terminate().expect(0).err)

    def test_the_shell_streams_to_a_fifo_and_keeps_standard_output(self):
        shell = self.start(TESTRDMA, f"{ONE_LCORE} -i", stdin=subprocess.PIPE, cwd=self.folder)
        with shell.child.stdin as keys:
            keys.write(f"capture start rdma_roce1 {self.fifo}\n"
                       "start --test read-lat --iterations 5\nwait\ncapture stop rdma_roce1\n"
                       "try start --pcap -\ncapture start rdma_roce0 -\n".encode())
        self.assertIn("READ_REQUEST", self.tool(f"--check-pcap {self.fifo}").expect(0).out)
        self.assertEqual(shell.expect(2).err.count("the shell needs standard output"), 2)

    def test_sigterm_ends_the_wait_for_commands(self):
        script = self.folder / "script"
        script.write_text(f"show devices\nload {self.fifo}\n")
        run = self.tool(f"{ONE_LCORE} --cmdline-file {script}").await_text("rdma_roce1")
        run.terminate().expect(0)

    def test_sigterm_ends_a_program_whose_results_nobody_takes(self):
        self.idle_reader()
        writer = os.open(self.fifo, os.O_WRONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, writer)
        os.write(writer, bytes(1 << 20))
        line = f"exec {TESTRDMA} {ONE_LCORE} --test read-lat --duration 1000 >{self.fifo}"
        self.start("sh", f"-c {shlex.quote(line)}").await_text("Mmsg/s").terminate().expect(1)
