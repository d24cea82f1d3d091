# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-rdma-report, on mock NICs."""

import shutil

from cable import CableTest
from programs import BUILD, TESTRDMA

REPORT = BUILD / "app" / "dpdk-rdma-report"
FEW_CASES = "--cases Transfer.Read*:Loss.CorruptFrameT*"

# As googletest and the drivers print them.
FAILING_CASES = """#!/bin/sh
cat <<'END'
rdma_verbs0: cannot bind rkey 0xabcd01, Q_Key=4242424
[==========] Running 3 tests from 1 test suite.
[ RUN      ] Access.Key/given
../app/test/conformance/access.cc:77: Failure
  rte_rdma_mr_rkey(mr)
    Which is: 31337001
  4-byte object <DE-AD BE-EF>
[  FAILED  ] Access.Key/given, where GetParam() = given (3 ms)
[ RUN      ] Access.Throws/given
C++ exception with description "key 0xabcd02 was refused" thrown in the test body.
[  FAILED  ] Access.Throws/given (3 ms)
[ RUN      ] Access.Crashes/given
END
kill -SEGV $$
"""


class Report(CableTest):
    def report(self, arguments, program=REPORT):
        self.file = self.folder / "report.md"
        return self.start(program, f"{arguments} -o {self.file} -- --no-huge --no-pci "
                                   f"-d {self.plugin}")

    def test_two_ports_get_all_three_parts(self):
        run = self.report(f"net_cable0,link_delay_ms=50 net_cable1,link_delay_ms=50 {FEW_CASES}")
        self.assertIn("Doctor: passed\nBenchmark: passed\nConformance: 2 passed, 0 failed, 1 skip",
                      run.expect(0).out)
        for pattern in ("dpdk-testrdma .*DPDK", "ok +gid +rdma_roce1: 0 is 198.18.0.2/24",
                        "over Ethernet port net_cable0", "write-bw ",
                        "SKIPPED Loss.Corrupt.*: needs a link"):
            self.assertRegex(self.file.read_text(), pattern)

    def test_one_port_says_what_it_did_not_show(self):
        run = self.report(f"net_cable0 --ip 192.0.2.7/24 {FEW_CASES}").expect(0)
        self.assertRegex(run.out, "Benchmark: not run: .*--connect.*\n.*nothing crossed a wire")
        self.assertIn("192.0.2.7/24", self.file.read_text())

    def test_failures_and_a_crash_are_named_without_keys_or_payloads(self):
        cases = self.folder / "cases"
        cases.write_text(FAILING_CASES)
        cases.chmod(0o755)
        self.report(f"net_cable0 --conformance {cases}").expect(1)
        text = self.file.read_text()
        for phrase in ("cannot bind rkey", "FAILED Access.Key/given: access.cc:77", "was refused",
                       "UNFINISHED Access.Crashes", "2 failed", "SIGSEGV"):
            self.assertIn(phrase, text)
        self.assertNotRegex(text, "abcd0|4242424|31337001|DE-AD")

    def test_a_filter_that_runs_nothing_does_not_pass(self):
        self.assertIn("FAILED: 0 passed", self.report("net_cable0 --cases No.Such").expect(1).out)

    def test_away_from_the_build_tree_it_says_what_is_missing(self):
        copy = shutil.copy(REPORT, self.folder)
        self.assertIn("dpdk-testrdma is missing", self.report("net_cable0", copy).expect(2).err)
        (self.folder / TESTRDMA.name).symlink_to(TESTRDMA)
        self.assertRegex(self.report("net_cable0", copy).expect(0).out,
                         "Doctor: passed\n.*\nConformance: not run: .*test-conformance.*--conf")

    def test_a_port_that_is_absent_gets_a_report_too(self):
        self.file = self.folder / "report.md"
        run = self.start(REPORT, f"ff:1f.7 -o {self.file} -- --no-huge").expect(1)
        self.assertIn("Conformance: not run: the doctor failed", run.out)
        self.assertIn("0000:ff:1f.7: no PCI device has that address", self.file.read_text())

    def test_mistakes(self):
        for arguments, phrase in (("mlx5_nothing", "the kernel has"),
                                  ("net_cable0 --ip 192.0.2.1", "prefix length"),
                                  ("lo --ip 192.0.2.1/24", "no port is left"),
                                  ("net_cable0 net_cable1 --ip 192.0.2.1/24", "each port"),
                                  ("lo lo --connect 127.0.0.1", "name one device")):
            with self.subTest(arguments):
                self.assertIn(phrase, self.report(arguments).expect(2).err)
                self.assertFalse(self.file.exists())
