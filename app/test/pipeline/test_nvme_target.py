# SPDX-License-Identifier: BSD-3-Clause
"""The NVMe target under the benchmark's host, which checks each read. The lab has Linux's host."""

import os
import re
import signal
from pathlib import Path

from network import NetworkTest, device, ip
from programs import BUILD, ROOT, lcores, require, require_program

TARGET = BUILD / "examples" / "dpdk-nvme-target"
HOST = BUILD / "app" / "bench" / "dpdk-bench-rdma-nvme-host"
ON_SIMULATOR = ROOT / "app" / "test" / "mlx5" / "on-simulator"
READ_SIZE = 4096


class NvmeTarget(NetworkTest):
    def setUp(self):
        super().setUp()
        self.no_ports()
        ip("link set lo up")
        self.device = device(None, None)
        self.disk = self.folder / "disk"
        self.disk.write_bytes(b"".join(place.to_bytes(READ_SIZE, "little") for place in range(500)))

    def launch(self, program, nb_lcores, arguments, memory=256):
        return self.start(program, f"{lcores(nb_lcores)} -m {memory} --no-shconf {self.device} "
                          f"-- {arguments}")

    def target(self, options=""):
        return self.launch(TARGET, 2, f"{options} {self.disk}").await_text("listening on port")

    def host(self, seconds, habit=""):
        return self.launch(HOST, 1, f"127.0.0.1 {seconds} {habit}")

    @staticmethod
    def commands_served(target):
        return sum(map(int, re.findall(r"(\d+) commands", target.interrupt().expect(0).out)))

    def test_hosts_with_more_reads_than_a_worker_has_slots_all_get_their_data(self):
        nb_setup_commands = 4
        target = self.launch(TARGET, 1, str(self.disk)).await_text("listening on port")
        hosts = [self.host(60) for _ in range(5)]
        for host in hosts:
            host.await_text("reading")
        results = [host.interrupt().expect(0).results[0] for host in hosts]
        self.assertEqual(self.commands_served(target),
                         sum(result["reads"] + nb_setup_commands for result in results))

    def test_it_outlives_a_killed_host_and_stops_under_load(self):
        target = self.target()
        self.host(60).await_text("reading").kill()
        self.assertGreaterEqual(self.host(0.05).expect(0).results[0]["reads"], 64)
        host = self.host(60).await_text("reading")
        target.interrupt().expect(0)
        self.assertIn("lost the target: flushed", host.expect(1).err)

    def test_a_host_that_stops_keeping_its_controller_alive_is_dropped(self):
        target = self.target()
        self.assertIn("lost the target: flushed", self.host(60, "hang").expect(1).err)
        self.assertIsNone(target.child.poll())

    def test_a_host_that_overruns_its_queue_is_dropped_and_others_go_on(self):
        self.launch(TARGET, 1, str(self.disk)).await_text("listening on port")
        flooder = self.host(0, "flood").await_text("flooding")
        self.assertEqual(self.host(0).expect(0).results[0]["reads"], 64)
        self.assertIn("the target has disconnected", flooder.expect(1).err)

    def traced_target(self, options):
        return self.start(require_program("strace"),
                          f"-DDf --seccomp-bpf -e trace=fdatasync {options} {TARGET} {lcores(1)} "
                          f"-m 256 --no-shconf {self.device} -- {self.disk}"
                          ).await_text("listening on port")

    def test_flushes_that_fill_the_slots_hold_up_no_admin_command(self):
        target = self.traced_target("-e inject=fdatasync:delay_enter=120s")
        status = Path(f"/proc/{target.child.pid}/status").read_text()
        # The target cannot end while strace holds it.
        tracer = int(re.search(r"TracerPid:\s*([1-9]\d*)", status)[1])
        self.addCleanup(os.kill, tracer, signal.SIGKILL)
        for host in [self.host(0, "flush") for _ in range(4)]:
            host.await_text("reading")
        self.host(0).await_text("identified")

    def test_one_sync_answers_all_the_flushes_that_waited_for_it(self):
        target = self.traced_target("-e inject=fdatasync:delay_enter=200ms")
        self.assertEqual(self.host(0, "flush").expect(0).results[0]["reads"], 64)
        self.assertIn(target.err.count("fdatasync("), range(1, 32))

    def test_it_refuses_a_host_that_asks_for_another_subsystem(self):
        target = self.target("-n nqn.2026-01.org.example:other")
        self.assertIn("status 0x4182", self.host(0).expect(1).err)
        self.assertEqual(self.commands_served(target), 1)

    def test_the_host_notices_wrong_data(self):
        self.disk.write_bytes(b"\xff" * READ_SIZE)
        self.target()
        self.assertIn("has other data", self.host(0).expect(1).err)

    def test_on_a_simulated_connectx(self):
        require((BUILD / "app/test/mlx5/sim/libmlx5_sim.so").exists(), "the simulator")
        start = self.start
        env = {**os.environ, "MLX5_SIM_DIR": str(self.folder), "MLX5_SIM_ABORT": "1"}
        self.start = lambda program, words: start(ON_SIMULATOR, f"{program} {words}", env=env)
        for driver in ("rdma_verbs0", "rdma_mlx5_0"):
            self.device = f"--no-huge --no-pci --vdev {driver},ibdev=mlx5_0"
            target = self.target()
            nb_reads = self.host(0.05).expect(0).results[0]["reads"]
            self.assertGreater(self.commands_served(target), nb_reads)

    def test_what_keeps_it_from_starting_is_named(self):
        (self.folder / "empty").touch()
        runs = [(self.launch(TARGET, nb_lcores, arguments, 32), status, phrase)
                for nb_lcores, arguments, status, phrase in (
                    (1, "", 2, "usage:"),
                    (1, f"-n disk {self.disk}", 2, "like nqn."),
                    (1, f"{self.folder}/missing", 1, "No such file"),
                    (1, f"{self.folder}/empty", 1, "truncate -s"),
                    (2, str(self.disk), 1, "more memory or fewer lcores"))]
        for run, status, phrase in runs:
            self.assertIn(phrase, run.expect(status).err)
