# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-rping on the NIC against the stock rping on Soft-RoCE. Ours sleeps between its steps."""

from harness.case import for_each
from harness.network import IPV4, LINUX
from harness.paths import DPDK_RPING
from nic import MODELS, UIO, VFIO
from pci_case import ADDRESS, PciCase, on_the_nic

NB_ROUNDS = 10
SIZE = 3001
CLIENT_OPTIONS = f"-C {NB_ROUNDS} -S {SIZE} -V -v -c -a"


@for_each(model=MODELS, binding=(VFIO,))
class OurClient(PciCase):
    def test_connects_while_the_link_comes_up(self):
        server = self.serve_in_guest(f"rping -s -S {SIZE} -v")
        client = self.start_on_nic(
            f"{DPDK_RPING} {on_the_nic()} -- {CLIENT_OPTIONS} {IPV4.address(LINUX)}")
        self.assert_rounds([self.finish_on_nic(client), self.finish_in_guest(server)],
                           NB_ROUNDS, SIZE)


@for_each(model=MODELS, binding=(UIO,))
class OurServer(PciCase):
    def test_serves_the_stock_client(self):
        server = self.start_on_nic(f"{DPDK_RPING} {on_the_nic()} -- -s -v", "listening")
        self.linux.run(f"until ping -c 1 -W 0.1 {ADDRESS}; do :; done")
        client = self.start_in_guest(f"rping {CLIENT_OPTIONS} {ADDRESS}")
        self.assert_rounds([self.finish_in_guest(client), self.finish_on_nic(server)],
                           NB_ROUNDS, SIZE)
