# SPDX-License-Identifier: BSD-3-Clause
"""The base of cases that run a program in the guest, on a NIC that was plugged in for them."""

import re

from harness.control import wait_for
from harness.lab import start_once
from harness.network import IPV4, OURS
from harness.paths import OUTPUT
from harness.programs import RunsPrograms
from machine import PCI_ADDRESS, Machine
from nic import VFIO, Nic

ADDRESS, INTERFACE_ADDRESS = IPV4.address(OURS), IPV4.interface_address(OURS)
EAL_OPTIONS = f"--in-memory --no-telemetry -a {PCI_ADDRESS}"
TWO_LCORES = "--lcores 0@0,1@0"  # The guest has one CPU.


def on_the_nic(device_arguments=""):
    return (f"{EAL_OPTIONS} --vdev rdma_roce0,port={PCI_ADDRESS},ip={INTERFACE_ADDRESS}"
            + device_arguments)


class PciCase(RunsPrograms):
    model = None
    binding = VFIO

    def setUp(self):
        self.machine = start_once(Machine)
        self.linux = self.machine.guest
        self.log = OUTPUT / f"{self.id()}.log"
        self.addCleanup(self.check_dma)
        self.nic = Nic(self.machine, self.model, self.binding)
        self.addCleanup(self.nic.remove)
        self.addCleanup(self.linux.reset)

    def check_dma(self):
        """The IOMMU tells of memory that a NIC used when it was not mapped."""
        faults = [line for line in self.linux.new_kernel_messages() if "fault addr" in line]
        # QEMU's vmxnet3 looks for its filters at address 0 while it is stopped.
        self.assertEqual([line for line in faults if not re.search("Read.*addr 0x0 ", line)], [])

    def start_on_nic(self, command, sign=""):
        """Return once it has printed the sign."""
        job = self.linux.start(f"exec {command}")
        self.addCleanup(lambda: self.log.with_suffix(".guest").write_text(job.output()))
        wait_for(f"'{sign}'", lambda: sign in job.output() or job.has_ended())
        self.assertIn(sign, job.output())
        return job

    def finish_on_nic(self, job, status=0):
        self.assertEqual(job.finish().exit, status, job.output())
        return job.output()
