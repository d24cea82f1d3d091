# SPDX-License-Identifier: BSD-3-Clause
"""A guest on the wire, with an address on each of the lab's networks."""

from .control import wait_for
from .guest import BOOT_PATIENCE_S, Guest
from .network import FAR_IPV4, FAR_IPV6, IPV4, LINUX, NETWORKS, VLAN_ID, Network
from .wire import LINK_MTU, add_guest_tap

VLAN_INTERFACE = f"eth0.{VLAN_ID}"


def interface_of(network: Network) -> str:
    return VLAN_INTERFACE if network.vlan else "eth0"


class LinuxPeer(Guest):
    def __init__(self, end: str, nb_hugepages: int = 0) -> None:
        super().__init__(end, add_guest_tap(end), LINK_MTU, nb_hugepages)
        self._add_addresses()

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

    def forget_neighbours(self) -> None:
        self.run("ip neigh flush all")

    def set_link_mtu(self, mtu: int) -> None:
        self.run(f"ip link set eth0 mtu {mtu}; ip link set {VLAN_INTERFACE} mtu {mtu}")
