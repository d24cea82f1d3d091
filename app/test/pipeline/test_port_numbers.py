# SPDX-License-Identifier: BSD-3-Clause
"""DPDK's own applications keep their port masks when they move onto net_rdma."""

import re
import select
import struct
import subprocess
import time
from pathlib import Path

import roce
from network import CLIENT_IP, LISTENER_IP, af_packet, enter_namespace, ip
from plugins import PluginTest
from programs import PATIENCE_S, lcores, require, require_program

L2FWD_SOURCE = Path("/usr/share/dpdk/examples/l2fwd/main.c")
ETHER_HEADER_SIZE = 14


def port(index):
    return f"--vdev net_rdma{index},rdma=rdma_roce{index}"


def device(index, below):
    return f"--vdev rdma_roce{index},port={below},ip={LISTENER_IP}/24"


class Numbers(PluginTest):
    def setUp(self):
        super().setUp()
        require(enter_namespace(), "root, to make a network namespace")

    def ports_of(self, *devices):
        run = self.quit(self.start_testpmd(" ".join(devices)), "show port summary all")
        rows = re.findall(r"(?m)^(\d+) +([0-9A-F:]{17}) +(\S+)", run.out)
        self.macs = [mac for _, mac, _ in rows]
        self.log = run.out + run.err
        return {int(number): name for number, _, name in rows}

    def test_each_takes_the_number_of_its_port_which_keeps_its_arguments(self):
        self.assertEqual(
            self.ports_of("--vdev net_null0", "--vdev net_tap0,mac=02:00:00:00:00:07",
                          "--vdev net_null1", "--vdev net_ring0", port(0), port(1),
                          device(0, "net_ring0"), device(1, "net_tap0")),
            {0: "net_null0", 1: "net_rdma1", 2: "net_null1", 3: "net_rdma0"})
        self.assertEqual(self.macs[1], "02:00:00:00:00:07")
        self.assertNotIn("it is port", self.log)

    def test_it_may_come_before_its_port_too(self):
        self.assertEqual(self.ports_of(port(0), "--vdev net_ring0", device(0, "net_ring0")),
                         {0: "net_rdma0"})

    def test_one_that_stays_behind_its_port_says_what_to_change(self):
        for devices in (device(0, "net_ring0"), port(0)), (port(0), device(0, 0)):
            self.assertEqual(self.ports_of("--vdev net_ring0", *devices), {1: "net_rdma0"})
            self.assertRegex(self.log, "net_rdma0: it is port 1, .*before that of rdma_roce0")

    def test_a_device_that_fails_is_named_with_its_cause(self):
        ports = self.ports_of("--vdev net_ring0", port(0), device(0, "net_ring0") + ",mtu=1")
        self.assertEqual(list(ports.values()), ["net_ring0"])
        self.assertRegex(self.log, "(?s)rdma_roce0: mtu=1.*net_rdma0: cannot probe rdma_roce0")


class Forwarding(PluginTest):
    def setUp(self):
        super().setUp()
        ours, self.theirs = self.veth()
        self.mac = self.raw_socket(ours).getsockname()[4]
        self.devices = f"--vdev {af_packet(ours)} {port(0)} {device(0, 'net_af_packet0')}"

    def assert_forwards_and_answers(self, run):
        wire = self.raw_socket(self.theirs)
        datagram = (roce.ip_header("198.51.100.1", "203.0.113.1", 26) +
                    struct.pack(">4H", 9, 9, 26, 0) + bytes(range(18)))
        deadline = time.monotonic() + PATIENCE_S
        # An application may throw away what came before it was ready.
        while not (select.select([wire], [], [], 0.05)[0] and
                   wire.recv(2048)[ETHER_HEADER_SIZE:] == datagram):
            self.assertTrue(run.child.poll() is None and time.monotonic() < deadline, run)
            wire.send(self.mac + wire.getsockname()[4] + b"\x08\x00" + datagram)
        ip(f"address add {CLIENT_IP}/24 dev {self.theirs}")
        self.start(require_program("ping"), f"-n -c 1 -w {PATIENCE_S} {LISTENER_IP}").expect(0)

    def test_testpmd(self):
        run = self.start_testpmd(self.devices, "--portmask=1 --auto-start")
        self.assert_forwards_and_answers(run)
        self.quit(run)

    def test_l2fwd(self):
        require(L2FWD_SOURCE.exists(), "dpdk-doc")
        flags = subprocess.check_output(["pkg-config", "--cflags", "--libs", "libdpdk"], text=True)
        self.start("cc", f"{L2FWD_SOURCE} -o {self.folder}/l2fwd {flags}").expect(0)
        run = self.start(self.folder / "l2fwd", f"{lcores(1)} --no-huge -m 256 --no-shconf "
                         f"--no-pci -d {self.drivers} {self.devices} -- -p 1",
                         env=self.environment)
        self.assert_forwards_and_answers(run)
        run.interrupt().expect(0)
