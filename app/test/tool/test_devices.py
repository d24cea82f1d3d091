# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-testrdma uses the devices that were named, touches no other, and says which it used."""

import csv
import os
import shlex
import socket
import subprocess
from unittest import mock

from network import CLIENT_IP, LISTENER_IP, NetworkTest, af_packet, device
from programs import TESTRDMA, ProgramTest, lcores

SHORT_RUN = "--test write-bw --size 64 --iterations 10"
SOFTWARE = "--vdev rdma_roce0,ip=192.0.2.1/24"
ABSENT, UNBOUND = "0000:ff:1f.7", "0000:fe:1f.0"


class Pci(ProgramTest):
    """EAL sees a made-up bus, on which one e1000 is bound to no driver."""

    def setUp(self):
        super().setUp()
        nic = self.folder / "pci" / UNBOUND
        nic.mkdir(parents=True)
        for name, text in {"vendor": "0x8086", "device": "0x100e", "subsystem_vendor": "0",
                           "subsystem_device": "0", "class": "0x020000", "numa_node": "0",
                           "resource": "\n".join(["0x0 0x0 0x0"] * 7)}.items():
            (nic / name).write_text(text + "\n")
        (nic / "driver").symlink_to("../drivers/e1000")
        self.enterContext(mock.patch.dict(os.environ, SYSFS_PCI_DEVICES=str(nic.parent)))

    def looks_at_the_nic(self, devices, status):
        run = self.tool(f"{lcores(1)} --no-huge --log-level=lib.eal:debug "
                        f"--log-level=bus.pci:debug {devices} -- {SHORT_RUN}")
        return f"PCI device {UNBOUND}" in run.expect(status).err

    def test_only_a_device_that_is_named_is_probed(self):
        self.assertTrue(self.looks_at_the_nic(f"-a {UNBOUND}", 2))
        self.assertTrue(self.looks_at_the_nic(f"{SOFTWARE},port={UNBOUND}", 2))
        self.assertFalse(self.looks_at_the_nic(SOFTWARE, 0))

    def test_a_device_that_gives_no_port_is_an_error(self):
        for devices, name in ((f"-a {ABSENT}", ABSENT), (f"--allow={UNBOUND} {SOFTWARE}", UNBOUND),
                              (f"{SOFTWARE},port={ABSENT}", ABSENT)):
            with self.subTest(devices):
                run = self.tool(f"--no-huge {devices} -- {SHORT_RUN}")
                self.assert_one_error(run, 2, name, "dpdk-devbind.py")

    def test_an_address_alone_makes_a_device_on_it(self):
        run = self.tool(f"--no-huge -a {UNBOUND[5:]} -- --ip {LISTENER_IP}/24 --listen")
        self.assert_one_error(run, 2, UNBOUND[5:], "dpdk-devbind.py")

    def test_the_doctor_fails_it_too(self):
        self.assertRegex(self.tool(f"--no-huge -a {ABSENT} -- --doctor").expect(2).out,
                         f"(?m)^FAIL .*{ABSENT}")

    def test_blocking_a_device_does_not_bring_the_built_in_link(self):
        self.assert_one_error(self.tool(f"--no-huge -b {UNBOUND} -- {SHORT_RUN}"), 2,
                              "no RDMA device")


class Unused(ProgramTest):
    def test_what_would_not_be_used_is_an_error(self):
        second = "--vdev rdma_roce1,ip=192.0.2.2/24"
        on_port = device("net_null0", LISTENER_IP)
        for arguments, *phrases in (
                (f"{on_port} -- {SHORT_RUN}", "no frame would cross port net_null0", "--listen"),
                (f"--no-huge --no-pci --vdev net_null0 {SOFTWARE} -- {SHORT_RUN}",
                 "port net_null0 would not be used", "port=net_null0"),
                (f"{on_port} {second} -- --connect {CLIENT_IP}", "rdma_roce1 would not be used"),
                (f"--no-huge --no-pci {SOFTWARE} {second} -- {SHORT_RUN}", "reaches only itself")):
            with self.subTest(arguments):
                self.assert_one_error(self.tool(arguments), 2, *phrases)


class AddressOnAPort(NetworkTest):
    def test_each_process_gives_a_port_and_an_address(self):
        ours, theirs = self.veth()
        listener = self.tool(f"--vdev {af_packet(ours)} -- --ip {LISTENER_IP}/24 --listen")
        listener.await_text("listening on")
        client = self.tool(f"--vdev={af_packet(theirs)} -- --ip {CLIENT_IP}/24 --json "
                           f"--connect {LISTENER_IP} {SHORT_RUN}").expect(0)
        self.assertEqual(client.results[0]["port"], "net_af_packet0")
        listener.expect(0)

    def test_mistakes(self):
        for arguments, phrase in (
                ("--vdev net_null0 -- --listen", "add --ip 192.0.2.1/24"),
                ("--vdev net_null0 -- --ip 192.0.2.1", "prefix length"),
                ("--vdev net_null0 --vdev net_null1 -- --ip 192.0.2.1/24", "2 ports and 1 addr"),
                ("-- --ip 192.0.2.1/24 --ip 192.0.2.2/24", "a second port"),
                (f"{SOFTWARE} -- --ip 192.0.2.1/24", "--ip makes a device")):
            with self.subTest(arguments):
                self.assert_one_error(self.tool(arguments), 2, phrase)


class Fanout(NetworkTest):
    def test_a_port_starts_although_another_program_has_the_name_of_its_group(self):
        sol_packet, packet_fanout = 263, 18
        ours, theirs = self.veth()
        line = f"read go; exec {TESTRDMA} {device(af_packet(ours), LISTENER_IP)} -- --listen"
        run = self.start("sh", f"-c {shlex.quote(line)}", stdin=subprocess.PIPE)
        name = (run.child.pid ^ socket.if_nametoindex(ours)) & 0xFFFF
        self.raw_socket(theirs).setsockopt(sol_packet, packet_fanout, name)
        run.child.stdin.close()
        run.await_text("listening on")
        self.tool(f"{device(af_packet(theirs), CLIENT_IP)} -- --connect {LISTENER_IP} "
                  f"{SHORT_RUN}").expect(0)
        run.expect(0)


class Carriers(NetworkTest):
    KEYS = "device", "link", "port", "peer_device"

    def assert_says(self, devices, values, heading):
        as_json, as_csv, as_table = (
            self.tool(f"{lcores(1)} {devices} -- {SHORT_RUN} {form}").expect(0)
            for form in ("--json", "--csv", ""))
        [row] = csv.DictReader(as_csv.out.splitlines())
        self.assertEqual([as_json.results[0][key] for key in self.KEYS], values)
        self.assertEqual([row[key] or None for key in self.KEYS], values)
        self.assertIn(heading, as_table.out.splitlines()[0])

    def test_the_built_in_link(self):
        self.assert_says("", ["rdma_roce0", "built-in", None, "rdma_roce1"],
                         "rdma_roce0 to rdma_roce1 over the built-in link")

    def test_one_device(self):
        self.assert_says(f"--no-huge --no-pci {SOFTWARE}",
                         ["rdma_roce0", "loopback", None, "rdma_roce0"], "own loopback (no wire)")

    def test_two_ports(self):
        one, other = self.veth()
        self.assert_says(f"{device(af_packet(one), CLIENT_IP)} --vdev net_af_packet1,iface={other} "
                         f"--vdev rdma_roce1,port=net_af_packet1,ip={LISTENER_IP}/24",
                         ["rdma_roce0", "ethernet", "net_af_packet0", "rdma_roce1"],
                         "rdma_roce0 to rdma_roce1 over Ethernet port net_af_packet0")

    def test_two_processes(self):
        ports = self.memif()
        listener = self.tool(f"{device(ports[0], LISTENER_IP)} -- --listen")
        listener.await_text("listening on")
        client = self.tool(f"{device(ports[1], CLIENT_IP)} -- --json --connect {LISTENER_IP} "
                           f"{SHORT_RUN}").expect(0)
        self.assertEqual([client.results[0][key] for key in self.KEYS],
                         ["rdma_roce0", "ethernet", "net_memif0", None])
        self.assertIn("another process over Ethernet port net_memif0", listener.expect(0).out)
