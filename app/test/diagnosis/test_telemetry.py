# SPDX-License-Identifier: BSD-3-Clause
"""A running program, as the stock dpdk-telemetry.py shows it."""

import json
import os
import re
import subprocess
import time

from programs import CHECK_ICRC, PATIENCE_S, ROOT, TESTRDMA, ProgramTest, lcores, require_program


class Telemetry(ProgramTest):
    def launch(self, options):
        self.env = {**os.environ, "RUNTIME_DIRECTORY": str(self.folder)}
        self.program = self.start(TESTRDMA, f"{lcores(1)} -- {options}", env=self.env)

    def launch_stream(self, options=""):
        self.launch(f"--test write-bw --size 64 --qps 3 --duration 600 {options}")
        self.await_reply("/rdmadev/stats,0", lambda stats: stats.get("tx_packets", 0) > 1000)

    def replies(self, *commands):
        output = subprocess.run([require_program("dpdk-telemetry.py")], env=self.env, text=True,
                                input="\n".join(commands) + "\n", capture_output=True,
                                timeout=PATIENCE_S).stdout
        return [next(iter(json.loads(line).values()))
                for line in output.splitlines() if line.startswith("{")]

    def ask(self, command):
        [reply] = self.replies(command)
        return reply

    def await_reply(self, command, is_wanted):
        deadline = time.monotonic() + PATIENCE_S
        while not any(map(is_wanted, self.replies(command))):
            self.assertIsNone(self.program.child.poll(), self.program)
            self.assertLess(time.monotonic(), deadline, command)

    def test_counters_by_device_worker_and_qp(self):
        self.launch_stream("--loss 1%")
        self.assertEqual(self.replies("/rdmadev/list", "/rdmadev/workers,rdma_roce1"),
                         [[0, 1], [0]])
        numbers = self.ask("/rdmadev/qps,0")
        self.assertEqual((len(numbers), numbers), (3, sorted(numbers)))
        self.assertEqual(self.ask(f"/rdmadev/qps,0,{numbers[1]:#x}"), numbers[1:])
        self.await_reply(f"/rdmadev/qp,0,{numbers[0]}", lambda qp: qp["rx_sequence_naks"] > 0)

        *qps, worker, device, text = self.replies(
            *(f"/rdmadev/qp,0,{number}" for number in numbers), "/rdmadev/worker,0,0",
            "/rdmadev/xstats,0", f"/rdmadev/explain,0,{numbers[0]}")
        self.assertEqual([(qp["type"], qp["state"]) for qp in qps], [("RC", "RTS")] * 3)
        self.assertEqual(sorted(qp["dest_qp_num"] for qp in qps), self.ask("/rdmadev/qps,1"))
        for name in ("retransmits", "rx_sequence_naks"):
            self.assertTrue(0 < sum(qp[name] for qp in qps) <= worker[name] <= device[name], name)
        self.assertGreater(device["drop_injected"], 0)
        self.assertTrue(0 < worker["busy_ns"] < worker["age_ns"], worker)
        self.assertRegex(text, rf"RC QP {numbers[0]:#x} is in RTS.* has acknowledged up to PSN")

        manual = "".join((ROOT / "doc" / page).read_text()
                         for page in ("reference/software-driver.md", "howto/troubleshooting.md"))
        self.assertEqual([name for name in device if f"`{name}`" not in manual], [])
        self.program.interrupt().expect(0)

    def test_capabilities_are_those_of_the_feature_matrix(self):
        self.launch_stream()
        found = int(self.ask("/rdmadev/info,0")["capabilities"], 16)
        bits = re.findall(r"#define RTE_RDMA_CAPA_(\w+) \(UINT64_C\(1\) << (\d+)\)",
                          (ROOT / "lib/rdmadev/include/rte_rdma_dev.h").read_text())
        rows = re.findall(r"^\| `([A-Z_0-9]+)` \|[^|]*\|([^|]*)\|",
                          (ROOT / "doc/reference/features.md").read_text(), re.M)
        self.assertNotEqual(found, 0)
        self.assertEqual({name: bool(cell.strip()) for name, cell in rows},
                         {name: bool(found >> int(bit) & 1) for name, bit in bits})

    def test_dump_in_pages_names_every_qp(self):
        self.launch_stream("--qps 100 --depth 2")
        dump, line, nb_pages = "", 0, 0
        while line is not None:
            page = self.ask(f"/rdmadev/dump,0,{line}")
            more = re.search(r"more from line (\d+)\n$", page)
            dump, line, nb_pages = dump + page, more and more[1], nb_pages + 1
        self.assertGreater(nb_pages, 1)
        self.assertEqual(sorted(int(number, 16) for number in re.findall(r" qp_num=(\w+)", dump)),
                         self.ask("/rdmadev/qps,0"))

    def test_capture_starts_and_stops_under_traffic(self):
        self.launch_stream("--depth 1")
        path = self.folder / "live.pcapng"
        start, stop = f"/rdmadev/roce/capture_start,0,{path}", "/rdmadev/roce/capture_stop,0"
        # A question for the worker lets it have a whole poll.
        poll = f"/rdmadev/qp,0,{self.ask('/rdmadev/qps,0')[0]}"
        started, twice, *_, stopped = self.replies(start, start + "2", poll, poll, poll, stop)
        self.assertEqual((started, stopped), ({"capture": "running"}, {"capture": "stopped"}))
        self.assertIn("running already", twice["error"])
        self.assertFalse((self.folder / "live.pcapng2").exists())
        frames = path.read_bytes()
        self.assertIn("File exists", self.ask(start)["error"])
        self.assertIn("no capture", self.ask(stop)["error"])
        self.assertEqual(path.read_bytes(), frames)
        self.start(CHECK_ICRC, str(path)).expect(0)

    def test_capture_streams_to_a_fifo_whose_reader_may_leave(self):
        self.launch_stream("--depth 1")
        fifo = self.folder / "fifo"
        os.mkfifo(fifo)
        start = f"/rdmadev/roce/capture_start,0,{fifo}"
        self.assertIn("reader first", self.ask(start)["error"])
        with open(os.open(fifo, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:
            self.assertEqual(self.ask(start), {"capture": "running"})
            os.set_blocking(reader.fileno(), True)
            self.assertEqual(reader.read(100000)[:4], b"\n\r\r\n")
        self.program.await_text("reader has left")
        self.assertEqual(self.ask("/rdmadev/roce/capture_stop,0"), {"capture": "stopped"})

    def test_bad_requests_are_told_why(self):
        self.launch_stream()
        cases = {
            "/rdmadev/info": "give a device",
            "/rdmadev/info,7": "no RDMA device '7'",
            "/rdmadev/xstats,eth0": "no RDMA device 'eth0'",
            "/rdmadev/info,\u00e9": "no RDMA device '??'",
            "/rdmadev/worker,0": "give DEVICE,INDEX",
            "/rdmadev/worker,0,63": "has no worker 63",
            "/rdmadev/qp,0,x": "'x' is no QP number",
            "/rdmadev/explain,0,0x1000000": "has no QP 0x1000000",
            "/rdmadev/roce/capture_start,0,here.pcapng": "absolute path",
            f"/rdmadev/roce/capture_start,0,{self.folder}/no/file": "No such file",
        }
        for reason, reply in zip(cases.values(), self.replies(*cases), strict=True):
            self.assertIn(reason, reply["error"])

    def test_objects_come_and_go_under_questions(self):
        self.launch("--test write-bw,send-bw,conn-rate --size 1-4k --duration 20ms")
        nb_dumps = 0
        while self.program.child.poll() is None:
            replies = self.replies(*["/rdmadev/dump,0", "/rdmadev/worker,1,0"] * 50)
            nb_dumps += sum("qp_num=" in reply for reply in replies)
        self.program.expect(0)
        self.assertGreater(nb_dumps, 0)
