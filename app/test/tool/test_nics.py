# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-testrdma on two mock NICs with a cable between them."""

from cable import CableTest

ADDRESSES = "--ip 192.0.2.1/24 --ip 192.0.2.2/24"


class Nics(CableTest):
    def test_the_doctor_and_a_run_wait_for_the_link(self):
        slow = f"{self.cable(',link_delay_ms=500')} -- {ADDRESSES}"
        doctor = self.tool(f"{slow} --doctor")
        run = self.tool(f"{slow} --test send-lat --iterations 10 --verify --json")
        self.assertRegex(doctor.expect(0).out, "(?m)^ok +device +rdma_roce0: .*net_cable0, link up")
        self.assertRegex(doctor.out, "(?m)^ok +port +rdma_roce1: net_cable.*rxd=1024, txd=1024")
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
