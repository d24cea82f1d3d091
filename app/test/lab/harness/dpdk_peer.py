# SPDX-License-Identifier: BSD-3-Clause
"""Our side: dpdk-peer on the software driver, on net_af_packet or on the kernel's sockets."""

import os
import subprocess
from pathlib import Path

from .control import PATIENCE_S, Channel, Record
from .network import LINUX, NETWORKS, OURS
from .paths import DPDK_PEER
from .peer import Peer
from .wire import LINK_MTU, ip

# Ring slots that hold the ring's own header and a tagged frame of the link's MTU. The port
# takes them to be contiguous, so a block must be whole pages and also whole slots.
JUMBO_SLOTS = ",framesz=4320,blocksz=552960"
NB_SLOTS = 768  # The two rings are locked in memory, of which a user may lock 8 MiB.
UNTAGGED = ",".join(f"ip={net.interface_address(OURS)}" for net in NETWORKS if not net.vlan)


def common_arguments() -> list[str]:
    # Unpinned, so that the scheduler can keep it away from QEMU's core.
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))))
    return [f"--lcores=0@({cpus})", "--no-huge", "-m", "256", "--no-pci", "--no-shconf",
            "--no-telemetry", "--log-level=warning"]


def eal_arguments(device_arguments: str, link_mtu: int = LINK_MTU) -> list[str]:
    slots = JUMBO_SLOTS if link_mtu > 1500 else ""
    port = f"net_af_packet0,iface={OURS},framecnt={NB_SLOTS}{slots}"
    return [*common_arguments(), "--vdev", port, "--vdev",
            f"rdma_roce0,port=net_af_packet0,mtu={link_mtu},{device_arguments}"]


class DpdkPeer(Peer):
    is_rdmadev = True

    def __init__(self, arguments: list[str]) -> None:
        channel = Channel(OURS)
        super().__init__(OURS, channel, subprocess.Popen(
            [DPDK_PEER, *arguments], stdin=channel.far_side, stdout=channel.far_side))

    def reset(self) -> None:
        super().reset()
        self.call("clear_counters")

    def counters(self) -> Record:
        return self.call("counters")[0]


class PortPeer(DpdkPeer):
    def __init__(self, device_arguments: str | None = None, link_mtu: int = LINK_MTU) -> None:
        """With no device arguments it is on all of the lab's networks."""
        super().__init__(eal_arguments(device_arguments or UNTAGGED, link_mtu))
        for network in NETWORKS:
            if network.vlan and device_arguments is None:
                self.call("add_address", address=self.address(network), prefix=network.prefix,
                          vlan=network.vlan)
        self.reset()


class SocketPeer(DpdkPeer):
    """While it runs, the host's kernel is on the untagged networks.

    The tap offers no offload, so the wire gets the frames that the kernel has cut and finished.
    """

    IPV6_IS_OFF = Path(f"/proc/sys/net/ipv6/conf/{OURS}/disable_ipv6")

    def __init__(self) -> None:
        self.IPV6_IS_OFF.write_text("0")
        for network in NETWORKS:
            if not network.vlan:
                ip(f"address add {network.interface_address(OURS)} dev {OURS}"
                   + " nodad" * network.is_ipv6)
                # Later datagrams can overtake those that the kernel holds for a neighbour.
                subprocess.run(["ping", "-qc1", f"-w{PATIENCE_S}", "-I", OURS,
                                network.address(LINUX)], check=True, stdout=subprocess.DEVNULL)
        super().__init__([*common_arguments(), "--vdev", f"rdma_roce0,iface={OURS}"])
        self.reset()

    def stop(self) -> int:
        try:
            return super().stop()
        finally:
            self.IPV6_IS_OFF.write_text("1")
            ip(f"address flush dev {OURS}")
