# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-testrdma on two mock NICs with a cable between them."""

import shutil
import tempfile
from pathlib import Path

from programs import BUILD, ProgramTest

ADDRESSES = "--ip 192.0.2.1/24 --ip 192.0.2.2/24"


class NicTest(ProgramTest):
    def setUp(self):
        super().setUp()
        # EAL refuses a plug-in below a folder that everyone may write to, such as /tmp.
        safe = Path(self.enterContext(tempfile.TemporaryDirectory(dir=Path.home())))
        self.plugin = shutil.copy(BUILD / "app/test/port/libmock_cable.so", safe)

    def cable(self, habits=""):
        return (f"--no-huge --no-pci -d {self.plugin} --vdev net_cable0{habits} "
                f"--vdev net_cable1{habits}")


class Nics(NicTest):
    def test_the_doctor_and_a_run_wait_for_a_link_that_takes_five_seconds(self):
        slow = f"{self.cable(',link_delay_ms=5000')} -- {ADDRESSES}"
        doctor = self.tool(f"{slow} --doctor")
        run = self.tool(f"{slow} --test send-lat --iterations 10 --verify --json")
        self.assertRegex(doctor.expect(0).out, "(?m)^ok +device +rdma_roce0: .*net_cable0, link up")
        self.assert_verified(run.expect(0).results, ["send-lat"], 10)

    def test_a_link_that_stays_down_is_blamed(self):
        devices = " ".join(f"--vdev rdma_roce{end},port=net_cable{end},ip=192.0.2.{end + 1}/24,"
                           "link_wait_ms=100" for end in (0, 1))
        self.assert_one_error(self.tool(f"{self.cable(',link_delay_ms=900000')} {devices}"), 1,
                              "the link of port net_cable0 is down")

    def test_transfers_go_on_through_resets(self):
        tests = ["write-bw", "read-bw", "send-bw"]
        run = self.tool(f"{self.cable(',reset_ms=20,reset_every=3000')} -- {ADDRESSES} --mtu 4096 "
                        f"--test {','.join(tests)} --size 64k --iterations 250 --verify --json")
        self.assert_verified(run.expect(0).results, tests, 250)
        self.assertIn("needs a reset", run.err)
        self.assertEqual({result["mtu"] for result in run.results}, {4096})
