# SPDX-License-Identifier: BSD-3-Clause
"""QEMU's NICs: plugging one in, binding it for DPDK, and pulling its cable or itself out."""

from pathlib import Path
from typing import NamedTuple

from harness.control import wait_for
from machine import PCI_ADDRESS, SLOT, join_bridge

MAC = "02:00:00:00:00:01"
NAME = "nic"  # Of QEMU's device, its back end and the tap.


class Binding(NamedTuple):
    name: str
    driver: str


class Model(NamedTuple):
    name: str
    device: str
    nb_queues: int
    properties: dict = {}

    @property
    def nb_tap_queues(self):
        return self.nb_queues if self.properties.get("mq") else 1


VFIO, UIO = Binding("Vfio", "vfio-pci"), Binding("Uio", "uio_pci_generic")
E1000E = Model("E1000e", "e1000e", 2)
VMXNET3 = Model("Vmxnet3", "vmxnet3", 4)
VIRTIO = Model("Virtio", "virtio-net-pci", 4, {
    "disable-legacy": "on", "iommu_platform": True, "mq": True, "rss": True, "vectors": 10})
MODELS = (E1000E, VMXNET3, VIRTIO)


class Nic:
    def __init__(self, machine, model, binding):
        self._monitor, self._nb_tap_queues = machine.monitor, model.nb_tap_queues
        self._monitor.call("netdev_add", type="tap", id=NAME, ifname=NAME, script="no",
                           downscript="no", vnet_hdr=False, queues=model.nb_tap_queues)
        join_bridge(NAME)
        self._monitor.call("device_add", driver=model.device, id=NAME, netdev=NAME, bus=SLOT,
                           mac=MAC, romfile="", **model.properties)
        self._is_leaving = False
        # The kernel's own driver may take it at any moment until the override is there.
        machine.guest.run(f"""
            until cd /sys/bus/pci/devices/{PCI_ADDRESS}; do sleep 0.05; done
            until [ driver -ef /sys/bus/pci/drivers/{binding.driver} ]; do
                echo {binding.driver} >driver_override
                echo {PCI_ADDRESS} >driver/unbind || :
                echo {PCI_ADDRESS} >/sys/bus/pci/drivers_probe || sleep 0.05
            done""")

    def set_link(self, up):
        self._monitor.call("set_link", name=NAME, up=up)

    def start_unplugging(self):
        if not self._is_leaving:
            self._monitor.call("device_del", id=NAME)
        self._is_leaving = True

    def await_unplugged(self):
        """The guest's kernel ejects it only when its driver has let go."""
        wait_for("the guest to eject the NIC", lambda: all(
            child["name"] != NAME
            for child in self._monitor.call("qom-list", path="/machine/peripheral")))

    def remove(self):
        self.start_unplugging()
        self.await_unplugged()
        self._monitor.call("netdev_del", id=NAME)
        wait_for("its tap to go", lambda: not self._counters())

    @staticmethod
    def _counters():
        lines = Path("/proc/net/dev").read_text().splitlines()
        return next((line.split()[1:] for line in lines if line.split()[0] == f"{NAME}:"), [])

    def nb_frames_sent(self):
        return int(self._counters()[1])

    def nb_frames_offered(self):
        """Those that QEMU has taken from the tap, to pass on or to drop."""
        return int(self._counters()[9])

    def nb_frames_by_virtio_queue(self):
        """Received; its even queues do that."""
        return [self._monitor.call("x-query-virtio-queue-status", queue=2 * queue,
                                   path=f"/machine/peripheral/{NAME}/virtio-backend")["used-idx"]
                for queue in range(self._nb_tap_queues)]
