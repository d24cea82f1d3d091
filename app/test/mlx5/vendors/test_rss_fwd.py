# SPDX-License-Identifier: BSD-3-Clause
"""The rss-fwd example on a NIC whose port is the kernel's too."""

from pathlib import Path

from network import enter_namespace
from programs import BUILD, ProgramTest, lcores, require

HERE = Path(__file__).parent


class RssFwd(ProgramTest):
    def forwarder(self, vendor, arguments):
        require(enter_namespace(), "root, to make a network namespace")
        return self.start(HERE.parent / "on-simulator",
                          f"{HERE / 'as-vendor'} {vendor} {BUILD / 'examples/dpdk-rss-fwd'} "
                          f"{lcores(2)} --no-huge --no-pci -m 256 --no-shconf "
                          f"--vdev rdma_verbs0 -- {arguments}")

    def test_it_takes_the_kernels_frames_only_when_asked(self):
        self.assertIn("would take the kernel's ARP",
                      self.forwarder("connectx-on-old-linux", "").expect(1).err)
        for vendor, arguments in ("connectx-on-old-linux", "-x"), ("connectx", ""):
            self.forwarder(vendor, arguments).await_text("on 1 queues").interrupt().expect(0)
