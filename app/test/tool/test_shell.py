# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-testrdma's shell: from files, from a pipe and at a terminal."""

import fcntl
import json
import os
import pty
import re
import select
import signal
import socket
import struct
import subprocess
import termios
import time
from collections import Counter

import roce
from network import CLIENT_IP, LISTENER_IP, NetworkTest, af_packet, device
from programs import CHECK_ICRC, PATIENCE_S, ROOT, TESTRDMA, ProgramTest, lcores

OBJECTS = """create qp a rdma_roce0
create qp b rdma_roce1
create mr x rdma_roce0 5k
create mr y rdma_roce1 5k
"""
PROMPT = "testrdma> "


def hexadecimal(text):
    return text.encode().hex(" ").upper()


class Scripts(ProgramTest):
    def script(self, text, encoding="utf-8"):
        self.path = self.folder / "commands"
        self.path.write_bytes(text.encode(encoding))
        return self.start(TESTRDMA, f"{lcores(1)} -- --cmdline-file {self.path}", cwd=self.folder)

    def test_the_manuals_example_runs_and_the_manual_has_every_command(self):
        manual = (ROOT / "doc/reference/testrdma.md").read_text().split("\n## The shell\n")[1]
        example = re.findall(f"(?m)^    {PROMPT}(.*)", manual)
        run = self.script("\n".join(example + ["help"])).expect(0)
        self.assertIn(hexadecimal("hellohello"), run.out)
        self.assertRegex(run.out, "(?m)^write-bw .* verified$")
        syntaxes = re.findall(r"(?m)^(\w.*)\n    [A-Z]", run.out[run.out.index("help ["):])
        self.assertEqual({syntax.replace("|", r"\|") for syntax in syntaxes},
                         set(re.findall(r"(?m)^\| `([a-z].*?)` \|", manual)))

    def test_each_request_moves_its_bytes_and_is_captured(self):
        run = self.script(OBJECTS + """capture start rdma_roce0 'my frames.pcapng'
            pair a b mtu 1k
            fill x sent
            post recv b y
            post send a x size 4
            show memory y size 6
            fill x "written "
            post write a x remote y
            show memory y offset 5112
            fill y back
            post read a x size 8 remote y
            show memory x size 10
            capture stop rdma_roce0
            post write a x remote y
            show qps
            show mrs
            destroy a
            destroy x
            dump rdma_roce0""").expect(0)
        for expected in ("b: received 4 bytes", hexadecimal("sent\0\0"), hexadecimal("written "),
                         hexadecimal("backbackwr")):
            self.assertIn(expected, run.out)
        self.assertRegex(run.out, r"(?s)b: QP (\w+),.*\na [^\n]* RTS +QP \1 at 192.0.2.2, MTU 1024")
        self.assertRegex(run.out, r"(?s)y: address (\w+), key (\w+).*\ny +\w+ +\1 +\2 +5120")
        self.assertNotRegex(run.out[run.out.index("device rdma_roce0"):], "QP|memory region")
        capture = self.folder / "my frames.pcapng"
        self.start(CHECK_ICRC, f"'{capture}'").expect(0)
        frames = self.tool(f"--check-pcap '{capture}'").expect(0).out
        self.assertEqual(len(re.findall("(?i)write.last", frames)), 1, frames)

    def test_the_cm_connects_and_a_reset_qp_connects_again(self):
        again = "listen b 7\nconnect a 192.0.2.2 7\npost write a x remote y\ndisconnect a\n"
        run = self.script(OBJECTS + "try connect a 192.0.2.2 7\nreset a\n" + again +
                          "reset a\nreset b\n" + again).expect(0)
        self.assertEqual(run.err,
                         f"{self.path}:5: a: cannot connect: nobody listens on that port\n")
        for line in ("b: connected to QP", "a: wrote 5120 bytes", "b: disconnected"):
            self.assertEqual(run.out.count(line), 2, run)

    def test_a_failed_request_explains_itself_and_ends_the_file(self):
        run = self.script(OBJECTS + """pair a b
            try post write a x remote y rkey 0x1234
            explain b
            reset a
            establish a 192.0.2.2 0x99 0 timeout 1ms
            try post send a x
            show xstats a
            clear xstats 0
            show xstats rdma_roce0
            post send a x
            show devices""").expect(1)
        access, silence, flushed = run.err.splitlines()
        self.assertRegex(access, ":6: a: the request failed .*access.*Likeliest cause")
        self.assertRegex(silence, ":10: .*retries exceeded.*QP 0x99 at 192.0.2.2")
        self.assertIn(":14: ", flushed)
        self.assertRegex(run.out, r"b: RC QP \w+ is in ERR")
        self.assertEqual(re.findall(r"(?m)^timeouts: (\d+)", run.out), ["8", "0"])
        self.assertNotIn("driver", run.out)

    def test_tests_run_in_the_background_and_leave_nothing_behind(self):
        run = self.script("""start --json --test send-bw --verify --duration 1h --loss 1%
            try start
            sleep 50ms
            show workers
            show xstats rdma_roce1 worker 1
            stop
            show workers
            clear xstats rdma_roce0
            start --json --test read-bw --verify --iterations 500
            wait
            show xstats rdma_roce0
            start --json --test write-bw --loss 1 --timeout 10ms""").expect(1)
        *good, bad = [json.loads(line) for line in run.out.splitlines() if line.startswith("{")]
        self.assertEqual([(result["test"], result["errors"]) for result in good + [bad]],
                         [("send-bw", 0), ("read-bw", 0), ("write-bw", 1)])
        self.assert_verified(good[1:], ["read-bw"], 500)
        self.assertIn(":2: tests are running", run.err)
        self.assertEqual((run.out.count("a test on lcore 0"), run.out.count("the shell")), (2, 4))
        self.assertRegex(run.out, r"\nbusy_polls: \d")
        self.assertEqual(re.findall(r"drop_injected: (\d+)", run.out)[-1], "0")

    def test_mistakes_are_named_with_their_line(self):
        cases = [
            ("shwo qps", "'shwo': expected one of help, show,"),
            ("show", "after 'show': expected one of devices, gids,"),
            ("show qps all", "unexpected 'all'; usage: show qps"),
            ("create qp c", "DEVICE is missing"),
            ("create qp c 0 type", "rc|uc is missing"),
            ("create qp c 0 type ud", "expected rc or uc"),
            ("create qp c 0 type uc type rc", "unexpected 'type'"),
            ("create qp c eth0", "no device is called 'eth0'"),
            ("create qp A 0", "'A' is taken"),
            ("create mr 9 0 1", "expected a letter"),
            ("create mr c 0 4q", "SIZE '4q': expected a number"),
            ("post send x a", "no QP is called 'x'"),
            ("post send a y", "y is on rdma_roce1, but a is on rdma_roce0"),
            ("post send a x size 6k", "from 0 to 5120"),
            ("post send a x", "is in INIT"),
            ("post read a x addr 0", "both 'addr N' and 'rkey N'"),
            ("show memory x offset 5k", "from 0 to 5119"),
            ("show xstats 0 worker 1", "has no worker 1"),
            ("disconnect a", "no connection"),
            ("capture stop 0", "no capture"),
            ("start --size 4q", "--size '4q'"),
            ("start --doctor", "only the options of tests"),
            ("load absent", "No such file"),
            ("sleep soon", "TIME 'soon'"),
        ]
        run = self.script(OBJECTS + "".join(f"try {line}\n" for line, _ in cases) + "fill x 'a")
        cases.append(("", "a quote is not closed"))
        errors = run.expect(2).err.splitlines()
        self.assertEqual(len(errors), len(cases), run)
        for number, (error, (_, phrase)) in enumerate(zip(errors, cases), 5):
            self.assertIn(f"{self.path}:{number}: ", error)
            self.assertIn(phrase, error)

    def test_files_as_editors_save_them(self):
        (self.folder / "inner").write_bytes(b"create qp old 0\rcreate qp mac 0\r")
        run = self.script("# caf\u00e9\r\n\r\n\tCREATE  QP Big RDMA_ROCE0 QP_NUM 0X77 # mine\r\n"
                          "load inner\r\nShow\u00a0QPs \r\nbogus", "utf-8-sig").expect(2)
        self.assertRegex(run.out, r"\nBig +rdma_roce0 +0x77 .*\nold .*\nmac ")
        self.assertIn(f"{self.path}:6: 'bogus'", run.err)

    def test_files_that_cannot_be_run(self):
        self.assert_one_error(self.script("show qps\n", "utf-16"), 2, ":1: ", "UTF-16")
        self.assert_one_error(self.script("load commands\n"), 2, "16 deep")
        self.assert_one_error(self.script("#" * 5000), 2, "longer than")


def toeplitz(data):
    key = 0x6D5A56DA255B0EC24167253D43A38FB0D0CA2BCBAE7B30B477CB2DA38030F20C6A42B73BBEAC01FA
    bits, result = int.from_bytes(data, "big"), 0
    for position in range(8 * len(data)):
        if bits >> (8 * len(data) - 1 - position) & 1:
            result ^= key >> (320 - 32 - position) & 0xFFFFFFFF
    return result


class Pipes(NetworkTest):
    def shell(self, eal):
        run = self.start(TESTRDMA, f"{eal} -- -i", stdin=subprocess.PIPE, bufsize=0)
        self.addCleanup(run.child.stdin.close)
        return run

    def ask(self, run, commands):
        """The output of some commands. That of 'help quit' marks its end."""
        mark, start = "quit\n    Stop", len(run.out)
        run.child.stdin.write(f"{commands}\nhelp quit\n".encode())
        deadline = time.monotonic() + PATIENCE_S
        while mark not in run.out[start:]:
            self.assertTrue(run.child.poll() is None and time.monotonic() < deadline, run)
            time.sleep(0.005)
        return run.out[start:]

    def test_two_shells_talk_while_one_waits_for_input(self):
        ends = self.veth()
        target = self.shell(device(af_packet(ends[0]), LISTENER_IP))
        initiator = self.shell(device(af_packet(ends[1]), CLIENT_IP))
        made = self.ask(target, "create qp b 0\ncreate mr y 0 3k\nlisten b 9")
        address, key = re.search(r"address (\w+), key (\w+)", made).groups()
        self.ask(initiator, f"create qp a 0\ncreate mr x 0 3k\nfill x far\n"
                            f"connect a {LISTENER_IP} 9\npost write a x addr {address} rkey {key}")
        self.assertIn(hexadecimal("farfar"), self.ask(target, "show memory y offset 3066"))
        initiator.child.stdin.close()
        initiator.expect(0)
        target.await_text("b: disconnected").child.send_signal(signal.SIGTERM)
        target.expect(0)

    def test_a_changed_rss_table_moves_the_flows(self):
        ours, theirs = self.veth()
        wire = self.raw_socket(theirs)
        run = self.shell(device(af_packet(ours), LISTENER_IP, ",mac=02:00:00:00:00:01"))
        addresses = socket.inet_aton(CLIENT_IP) + socket.inet_aton(LISTENER_IP)
        expected = Counter({wq: 0 for wq in range(3)})
        for command, table in (("create rss r 0 3 udp-port 9", [0, 1, 2]),
                               ("set rss r 2,2,2,0", [2, 2, 2, 0])):
            self.ask(run, command)
            for source, port in [(999, 10)] + [(source, 9) for source in range(1000, 1060)]:
                udp = struct.pack(">4H", source, port, 26, 0) + bytes(18)
                wire.send(bytes.fromhex("0200000000010200000000020800") +
                          roce.ip_header(CLIENT_IP, LISTENER_IP, len(udp)) + udp)
                expected[table[toeplitz(addresses + udp[:4]) % 128 % len(table)]] += port == 9
            deadline, counts = time.monotonic() + PATIENCE_S, []
            while sum(counts) < expected.total() and time.monotonic() < deadline:
                counts = list(map(int, re.findall(r"(\d+) frames", self.ask(run, "show rss r"))))
            self.assertEqual(counts, list(expected.values()))
        run.child.stdin.write(b"destroy r\nquit\n")
        run.expect(0)


class Terminal(ProgramTest):
    def setUp(self):
        super().setUp()
        self.keyboard, self.tty = pty.openpty()
        self.addCleanup(os.close, self.keyboard)
        self.addCleanup(os.close, self.tty)
        self.mode = termios.tcgetattr(self.tty)
        self.child = subprocess.Popen(
            [TESTRDMA, lcores(1), "--", "-i"], stdin=self.tty, stdout=self.tty, stderr=self.tty,
            start_new_session=True, preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0))
        self.addCleanup(self.child.wait)
        self.addCleanup(self.child.kill)
        self.press("", PROMPT)

    def press(self, keys, pattern):
        os.write(self.keyboard, keys.encode())
        screen, deadline = "", time.monotonic() + PATIENCE_S
        while not re.search(pattern, screen, re.DOTALL):
            self.assertTrue(self.child.poll() is None and time.monotonic() < deadline,
                            f"{keys!r} gave {screen!r}, not {pattern!r}")
            if select.select([self.keyboard], [], [], 0.1)[0]:
                screen += os.read(self.keyboard, 65536).decode()
        return screen

    def leave(self, keys):
        os.write(self.keyboard, keys.encode())
        self.assertEqual(self.child.wait(PATIENCE_S), 0)
        self.assertEqual(termios.tcgetattr(self.tty), self.mode)

    def test_completion_help_and_history(self):
        self.press("sh\tg\t\r", f"192.0.2.1/24.*192.0.2.2/24.*{PROMPT}")
        self.press("\x1b[A\r", f"192.0.2.2/24.*{PROMPT}")
        self.press("cr\tq\tfirst r\t1 q\t0x55\r", f"first: QP 0x55.*{PROMPT}")
        self.press("try ex\tf\t\r", f"QP 0x55 is in INIT.*{PROMPT}")
        self.press("post ?", f"recv +Post a.*send +Send a.*write.*read.*{PROMPT}post ")
        self.press("\x03create mr \t", rf"create mr NAME DEVICE SIZE \[rkey N\].*{PROMPT}")
        self.press("\x03bogus\r", f"'bogus': expected one of.*{PROMPT}")
        self.press("star\t--te\tread-l\t--it\t7\rshow", "read-lat +64 +1 +7 .* ok")
        self.press(" qps\r", f"first +rdma_roce1 .*{PROMPT}")
        self.leave("\x04")

    def test_ctrl_c_ends_the_wait_and_the_test_but_not_the_shell(self):
        self.press("start --test write-bw --duration 1h\r", f"\n.*{PROMPT}")
        self.press("wait\r", "\n")
        while not termios.tcgetattr(self.tty)[3] & termios.ISIG:
            self.assertIsNone(self.child.poll())
        self.press("\x03", f"write-bw +65536 .* ok.*{PROMPT}")
        self.press("start --test read-bw --iterations 9\rwait\r", "read-bw +65536 +1 +9 ")
        self.leave("quit\r")
