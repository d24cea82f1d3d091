# SPDX-License-Identifier: BSD-3-Clause
"""One guest with an IOMMU and an empty PCIe slot, and the bridge that its NICs are on."""

import json
import socket
from pathlib import Path

from harness.control import PATIENCE_S
from harness.guest import Guest
from harness.network import LINUX
from harness.wire import QUEUE_FRAMES, ip

PLAIN_MTU, JUMBO_MTU = 1500, 9000
BRIDGE, HOST_IFACE = "bridge", "host"
SLOT, PCI_ADDRESS = "root-port", "0000:01:00.0"
NB_HUGEPAGES = 256


def join_bridge(interface):
    ip(f"link set {interface} mtu {JUMBO_MTU} txqueuelen {QUEUE_FRAMES} master {BRIDGE} up")


class Monitor:
    """QEMU's QMP."""

    def __init__(self):
        self._socket, self.far_side = socket.socketpair()
        self._socket.settimeout(PATIENCE_S)
        self._lines = self._socket.makefile("r")

    def call(self, command, **arguments):
        self._socket.sendall(json.dumps({"execute": command, "arguments": arguments}).encode())
        while not (answer := json.loads(self._lines.readline())).keys() & {"return", "error"}:
            pass
        assert "return" in answer, f"{command}: {answer}"
        return answer["return"]


class Machine:
    def __init__(self):
        Path("/proc/sys/net/ipv6/conf/default/disable_ipv6").write_text("1")
        ip(f"link add {BRIDGE} up type bridge mcast_snooping 0")
        ip(f"link add {HOST_IFACE} mtu {JUMBO_MTU} up type veth peer name {HOST_IFACE}-port")
        ip(f"tuntap add {LINUX} mode tap")
        join_bridge(f"{HOST_IFACE}-port")
        join_bridge(LINUX)
        self.monitor = Monitor()
        descriptor = self.monitor.far_side.fileno()
        # With iommu=pt a device that vfio has not taken uses physical addresses, as uio needs.
        self.guest = Guest(LINUX, LINUX, PLAIN_MTU, NB_HUGEPAGES, [
            "--append", "intel_iommu=on iommu=pt", "--qemu",
            "-machine q35 -device intel-iommu,intremap=on,aw-bits=48 "
            f"-device pcie-root-port,id={SLOT},addr=10.0 "
            f"-chardev socket,id=qmp,fd={descriptor} -mon qmp,mode=control"], [descriptor])
        self.monitor.far_side.close()
        self.monitor.call("qmp_capabilities")
        self.guest.run("modprobe -a vfio-pci vfio_iommu_type1 uio_pci_generic")
