# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-testrdma with both ends in one process."""

import csv
import os
import re
import shutil
from pathlib import Path

from programs import (BANDWIDTH_TESTS, DATA_TESTS, TESTRDMA, ProgramTest, copy_libraries, lcores,
                      require)

NOBODY = 65534
JSON_KEYS = ["test", "driver", "size", "qps", "messages", "seconds", "mmsg_per_s", "gbit_per_s",
             "latency_us", "verified", "errors", "retransmits", "device", "link", "port",
             "peer_device", "iface", "transport", "bidirectional", "inline", "srq", "cq_mod",
             "lost", "warmup_messages", "initiator_cpu_ns", "target_cpu_ns", "client", "lazy_ack"]
ALL = ",".join(DATA_TESTS)
# Two busy lcores take turns slowly on a loaded machine, so most cases run both ends on one.
ONE_LCORE = lcores(1) + " --"


def rows(tests, nb_sizes):
    return [test for test in tests for _ in range(1 if test.startswith("atomic") else nb_sizes)]


class Defaults(ProgramTest):
    def start_unprivileged(self):
        if os.geteuid() != 0:
            return self.tool()
        self.folder.chmod(0o755)
        environment = {**copy_libraries(self.folder), "XDG_RUNTIME_DIR": str(self.folder / "run")}
        (self.folder / "run").mkdir()
        os.chown(self.folder / "run", NOBODY, NOBODY)
        return self.start(shutil.copy(TESTRDMA, self.folder), env=environment, cwd=self.folder,
                          user=NOBODY, group=NOBODY, extra_groups=[])

    def test_no_arguments_and_no_root_give_a_verified_table_and_no_noise(self):
        run = self.start_unprivileged().expect(0)
        self.assertEqual(run.err, "")
        setting, _, heading, *table = run.out.splitlines()
        nb_lcores = min(len(os.sched_getaffinity(0)), 2)
        self.assertRegex(setting, f"built-in link.*, {nb_lcores} lcores?, no hugepages")
        self.assertIn("Gb/s", heading)
        self.assertEqual({row.split()[0] for row in table}, set(DATA_TESTS))
        self.assertEqual({row.split()[-1] for row in table}, {"verified"})

    def test_json_has_the_documented_keys_and_its_figures_agree(self):
        run = self.tool(f"{ONE_LCORE} --json --test write-bw,send-lat --size 1k --duration 50ms")
        stream, ping = run.expect(0).results
        for result in (stream, ping):
            self.assertEqual(list(result), JSON_KEYS)
            self.assertEqual([result[key] for key in ("driver", "size", "qps", "verified")],
                             ["rdma_roce", 1024, 1, False])
            self.assertGreaterEqual(result["seconds"], 0.04)
            rate = result["messages"] / result["seconds"]
            self.assertAlmostEqual(result["mmsg_per_s"] * 1e6 / rate, 1, places=4)
            self.assertAlmostEqual(result["gbit_per_s"] * 1e9 / (rate * 1024 * 8), 1, places=4)
        self.assertIsNone(stream["latency_us"])
        self.assertEqual(list(ping["latency_us"]), ["p50", "p99", "p999", "max"])
        times = list(ping["latency_us"].values())
        self.assertEqual(times, sorted(times))
        self.assertGreater(times[0], 0)

    def test_the_latency_of_sends_and_writes_is_half_a_round_trip(self):
        run = self.tool(f"{ONE_LCORE} --json --test send-lat,write-lat --iterations 1")
        send, write = run.expect(0).results
        for result in (send, write):
            self.assertLessEqual(result["latency_us"]["max"] / 1e6, result["seconds"] / 2 + 1e-9)


class Reports(ProgramTest):
    def test_csv_has_a_row_for_each_size_of_a_sweep(self):
        run = self.tool(f"{ONE_LCORE} --csv --verify --test write-bw,send-lat --size 1k-4k "
                        "--iterations 20")
        table = list(csv.DictReader(run.expect(0).out.splitlines()))
        self.assertEqual([(row["test"], row["size"], row["messages"], row["verified"],
                           row["retransmits"].isdigit(), row["latency_us_max"] != "")
                          for row in table],
                         [(test, str(size), "20", "true", True, test == "send-lat")
                          for test in ("write-bw", "send-lat") for size in (1024, 2048, 4096)])
        self.assertEqual([key for key in table[0] if key in JSON_KEYS],
                         [key for key in JSON_KEYS if key != "latency_us"])

    def test_the_histogram_counts_every_message_and_agrees_with_the_percentiles(self):
        options = f"{ONE_LCORE} --histogram --test send-lat,write-bw --size 64 --iterations 1000"
        as_json, as_csv, as_table = (self.tool(f"{options} {form}")
                                     for form in ("--json", "--csv", ""))
        ping, stream = as_json.expect(0).results
        self.assertEqual(stream["histogram"], [])
        for key, share in (("p50", 500), ("p99", 990), ("max", 1000)):
            latency = ping["latency_us"][key]
            below = [bin["count"] for bin in ping["histogram"] if bin["up_to_us"] < latency]
            self.assertLess(sum(below), share, ping)
            self.assertGreaterEqual(sum(below) + ping["histogram"][len(below)]["count"], share)
        *bins, last = csv.DictReader(as_csv.expect(0).out.splitlines())
        self.assertEqual((sum(int(row["histogram_count"]) for row in bins), last["test"],
                          last["histogram_count"]), (1000, "write-bw", ""))
        bars = re.findall(r"up to +\S+ us +(\d+) +(\S+)%", as_table.expect(0).out)
        self.assertEqual((sum(int(count) for count, _ in bars), bars[-1][1]), (1000, "100.000"))

    def test_results_that_cannot_be_written_are_a_failure(self):
        run = self.start("sh", f"-c '{TESTRDMA} --test read-lat --iterations 1 >/dev/full'")
        self.assert_one_error(run, 1, "standard output")


class Transfers(ProgramTest):
    def test_each_test_verifies_at_sizes_around_the_mtu(self):
        run = self.tool(f"{ONE_LCORE} --json --verify --test {ALL} --mtu 1024 --iterations 1201 "
                        "--size 1,3,1023,1024,1025,9k")
        self.assert_verified(run.expect(0).results, rows(DATA_TESTS, 6), 1201)

    def test_each_test_counts_its_iterations_without_verifying(self):
        run = self.tool(f"{ONE_LCORE} --json --test {ALL} --size 100 --qps 3 --iterations 5003")
        self.assertEqual([(result["test"], result["messages"], result["qps"], result["verified"])
                          for result in run.expect(0).results],
                         [(test, 5003, 3, False) for test in DATA_TESTS])

    def test_empty_and_large_messages(self):
        tests = ["write-bw", "read-bw", "send-bw", "read-lat", "send-lat"]
        run = self.tool(f"{ONE_LCORE} --json --verify --test {','.join(tests)} --size 0,9M "
                        "--iterations 5")
        self.assert_verified(run.expect(0).results, rows(tests, 2), 5)

    def test_buffers_beyond_eals_memory(self):
        run = self.tool(f"--no-huge -m 128 {ONE_LCORE} --json --verify --test write-bw,read-lat "
                        "--size 70M --iterations 2")
        self.assert_verified(run.expect(0).results, ["write-bw", "read-lat"], 2)

    def test_any_depth_burst_and_number_of_qps(self):
        for shape in ("--depth 1", "--depth 7 --burst 3", "--depth 512 --burst 512", "--qps 700"):
            with self.subTest(shape):
                run = self.tool(f"{ONE_LCORE} --json --verify --test {ALL} --size 5000 "
                                f"--iterations 600 {shape}")
                self.assert_verified(run.expect(0).results, DATA_TESTS, 600)

    def test_verifies_at_five_percent_loss(self):
        run = self.tool(f"{ONE_LCORE} --json --verify --test {ALL} --size 64,20k --loss 0.05 "
                        "--seed 7 --iterations 500")
        self.assert_verified(run.expect(0).results, rows(DATA_TESTS, 2), 500)
        for result in run.results:
            self.assertGreater(result["retransmits"], 0, result)

    def test_total_loss_fails_and_counts_nothing(self):
        run = self.tool(f"{ONE_LCORE} --json --verify --test write-bw --loss 1").expect(1)
        self.assertEqual([(result["messages"], result["verified"], result["errors"])
                          for result in run.results], [(0, False, 1)])
        self.assertIn("the peer stopped answering", run.err)
        self.assertRegex(run.err, "at 192.0.2.2.*Likeliest cause")

    def test_no_test_exceeds_its_rate(self):
        run = self.tool(f"{ONE_LCORE} --json --verify --test write-bw,read-bw --size 4k "
                        "--iterations 300 --rate 0.1Gb/s")
        self.assert_verified(run.expect(0).results, ["write-bw", "read-bw"], 300)
        for result in run.results:
            self.assertLess(result["gbit_per_s"], 0.11)

    def test_verifies_while_the_heap_grows_and_shrinks(self):
        free = re.search(r"HugePages_Free: *(\d+)", Path("/proc/meminfo").read_text())
        require(os.geteuid() == 0 and free and int(free[1]) >= 200, "root and 200 hugepages")
        run = self.tool(f"--in-memory {ONE_LCORE} --json --verify --churn --duration 200ms "
                        f"--test {','.join(BANDWIDTH_TESTS)} --size 64,3M")
        self.assert_verified(run.expect(0).results, rows(BANDWIDTH_TESTS, 2))
        self.assertRegex(run.err, r"churn: [1-9]\d+ allocations, [1-9]\d+ changes")

    def test_connections_come_and_go(self):
        # More than a worker has room for at once, so each must give its room back.
        run = self.tool(f"{ONE_LCORE} --json --verify --test conn-rate --iterations 3001")
        self.assert_verified(run.expect(0).results, ["conn-rate"], 3001)
        self.assertGreater(run.results[0]["latency_us"]["p50"], 0)

    def test_thousands_of_connections_at_once(self):
        run = self.tool(f"{ONE_LCORE} --json --verify --test conn-rate --qps 2000 "
                        "--iterations 4000")
        self.assert_verified(run.expect(0).results, ["conn-rate"], 4000)


class Lcores(ProgramTest):
    def run_all(self, eal):
        run = self.tool(f"{eal} -- --json --verify --test {ALL},conn-rate --size 5000 "
                        "--iterations 50")
        self.assert_verified(run.expect(0).results, DATA_TESTS + ["conn-rate"], 50)
        return run.results

    def test_each_lcore_of_the_initiator_gets_a_qp(self):
        self.assertEqual(self.run_all(lcores(5))[0]["qps"], 3)

    def test_one_device_without_a_port_is_both_ends(self):
        self.run_all(f"{lcores(2)} --no-huge --no-pci --vdev rdma_roce0,ip=2001:db8::1/64")


class Stopping(ProgramTest):
    def test_ctrl_c_ends_a_long_run_with_its_result(self):
        run = self.tool("--json --verify --test send-bw,read-bw --size 4k --duration 1000")
        run.await_text("2 s  send-bw").interrupt().expect(0)
        self.assert_verified(run.results, ["send-bw"])
        self.assertLess(run.results[0]["seconds"], 1000)
        for line in run.err.splitlines():
            self.assertRegex(line, r"^ *\d+ s  send-bw, 4096 bytes: [\d.]+ Mmsg/s, [\d.]+ Gb/s$")

    def test_a_run_in_which_nothing_completes_times_out(self):
        run = self.tool(f"{ONE_LCORE} --test send-lat --loss 1 --timeout 50ms").expect(1)
        self.assertRegex(run.err, r"no message completed in 0.05 s .* is in RTS")
