# SPDX-License-Identifier: BSD-3-Clause
"""The guest, with linux-peer as its command."""

import atexit
import os
import subprocess

from .control import PATIENCE_S, Channel, Record, wait_for
from .network import FAR_IPV4, FAR_IPV6, IPV4, LINUX, NETWORKS, VLAN_ID, Network
from .paths import LINUX_PEER, OUTPUT, RXE_GUEST
from .peer import Peer
from .wire import LINK_MTU, add_guest_tap

BOOT_PATIENCE_S = 600
LIFETIME_S = 3600
VLAN_INTERFACE = f"eth0.{VLAN_ID}"


def interface_of(network: Network) -> str:
    return VLAN_INTERFACE if network.vlan else "eth0"


class Job:
    """A shell script that runs in the guest."""

    def __init__(self, guest: Peer, script: str) -> None:
        self._guest, self._script = guest, script
        self._index = guest.call("start_job", script=script.encode())[0].job

    def kill(self) -> None:
        self._guest.call("kill_job", job=self._index)

    def finish(self, patience_s: int = PATIENCE_S) -> Record:
        return wait_for(self._script, lambda: self._guest.call("collect_job", job=self._index),
                        patience_s)[0]


class LinuxPeer(Peer):
    def __init__(self, end: str, nb_hugepages: int = 0) -> None:
        channel = Channel(end)
        descriptor = channel.far_side.fileno()
        console = OUTPUT / f"{end}-console.log"
        # One virtual CPU leaves the other core to our side.
        super().__init__(end, channel, subprocess.Popen(
            [RXE_GUEST, "--kernel", os.environ["LAB_KERNEL"], "--cpus", "1",
             "--cpu", "Nehalem" if nb_hugepages else "max",  # It clears pages much faster.
             "--tap", add_guest_tap(end), "--addr", IPV4.interface_address(end),
             "--mtu", str(LINK_MTU), "--socket", str(descriptor), "--timeout", str(LIFETIME_S),
             "--hugepages", str(nb_hugepages), "--console", console, LINUX_PEER],
            cwd=OUTPUT, stdin=subprocess.DEVNULL, pass_fds=[descriptor]))
        atexit.register(self.stop)
        channel.set_patience(BOOT_PATIENCE_S)
        self._add_addresses()
        release = self.run("uname -r", BOOT_PATIENCE_S)
        # See test_traps.RepeatedReadAndEmptyRequests.
        self.repeats_reads_beside_empty_requests = release.startswith("6.1.")
        channel.set_patience(PATIENCE_S)
        self._console = console.open(errors="replace")

    def _add_addresses(self) -> None:
        networks = [network for network in NETWORKS if network != IPV4]
        if self.end == LINUX:
            networks += [FAR_IPV4, FAR_IPV6]
        self.run("\n".join([
            f"ip link add link eth0 name {VLAN_INTERFACE} up type vlan id {VLAN_ID}",
            *(f"ip addr add {network.interface_address(self.end)} dev {interface_of(network)}"
              for network in networks)]), BOOT_PATIENCE_S)
        for network in networks:
            wait_for(f"the GID on {network.name}", lambda: self._has_gid(self.address(network)))

    def _has_gid(self, address: str) -> bool:
        try:
            self.call("check_address", address=address)
        except OSError:
            return False
        return True

    def start(self, script: str) -> Job:
        return Job(self, script)

    def run(self, script: str, patience_s: int = PATIENCE_S) -> str:
        result = self.start(script).finish(patience_s)
        output = result.output.decode()
        assert result.exit == 0, f"in the guest, {script!r} exited {result.exit}:\n{output}"
        return output

    def new_rdma_warnings(self) -> list[str]:
        """What the kernel's RDMA code has complained of since the last call."""
        lines = self._console.read().splitlines()
        return [line for line in lines if "WARNING:" in line and "infiniband" in line]

    def forget_neighbours(self) -> None:
        self.run("ip neigh flush all")

    def set_link_mtu(self, mtu: int) -> None:
        self.run(f"ip link set eth0 mtu {mtu}; ip link set {VLAN_INTERFACE} mtu {mtu}")
