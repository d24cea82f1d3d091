# SPDX-License-Identifier: BSD-3-Clause
"""--doctor, on machines made up from files mounted over the kernel's, in a namespace."""

import itertools
import os
import platform
import re
import resource
import shlex
import socket
import subprocess
from pathlib import PurePath

from network import LISTENER_IP, NetworkTest, af_packet, device, ip
from programs import TESTRDMA, require, require_program

HUGEPAGES = "/sys/kernel/mm/hugepages"
PCI = "0000:fe:00.0"
SOFTWARE = "--no-huge --no-pci --vdev rdma_roce0,ip=192.0.2.1/24"
CARRYLESS_MULTIPLY = "pclmulqdq" if platform.machine() == "x86_64" else "pmull"


def pci_function(vendor, driver, more):
    """The files of /sys/bus for one NIC."""
    files = {"vendor": vendor, "device": "0x1234", "driver": PurePath(f"../../drivers/{driver}"),
             **more}
    return {f"pci/drivers/{driver}/bind": "",
            **{f"pci/devices/{PCI}/{path}": text for path, text in files.items()}}


class Doctor(NetworkTest):
    numbers = itertools.count()

    def doctor(self, eal, mounts, prefix="", **options):
        """mounts gives a text for a file, or the texts and links by path for a folder."""
        unshare = require_program("unshare")
        require(subprocess.run([unshare, "-m", "true"], capture_output=True).returncode == 0,
                "root, to make a mount namespace")
        script = ""
        for target, content in mounts.items():
            source = self.folder / str(next(self.numbers))
            for path, text in content.items() if isinstance(content, dict) else [("", content)]:
                (source / path).parent.mkdir(parents=True, exist_ok=True)
                if isinstance(text, PurePath):
                    (source / path).symlink_to(text)
                else:
                    (source / path).write_text(text + "\n")
            script += f"mount --bind {source} {target} && "
        script += f"exec {prefix} {TESTRDMA} {eal} -- --doctor"
        return self.start(unshare, f"-m sh -c {shlex.quote(script)}", **options)

    def assert_cured(self, run, finding, cure):
        self.assertRegex(run.out, f"(?m)^{finding}.*\n +cure: .*{cure}")

    def test_a_good_machine_and_device(self):
        run = self.doctor(device("net_ring0", LISTENER_IP), {
            HUGEPAGES: {"hugepages-2048kB/free_hugepages": "100",
                        "hugepages-1048576kB/free_hugepages": "2"},
            "/proc/cpuinfo": "flags\t\t: pclmulqdq avx2 constant_tsc nonstop_tsc\n"
                             "Features\t: pmull crc32"}).expect(0)
        for line in ("hugepages +2248 MiB", "cpu +has .* ICRC",
                     "device +rdma_roce0: .*net_ring0, link up",
                     "gid +rdma_roce0: 0 is 192.0.2.1/24", "mtu +.*4096", "numa ", "memory "):
            self.assertRegex(run.out, f"(?m)^ok +{line}")
        self.assertIn(" 0 failures", run.out)

    def test_a_poor_machine_gets_a_cure_for_each_warning(self):
        def restrict():
            resource.setrlimit(resource.RLIMIT_MEMLOCK, (65536, 65536))
            os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])

        run = self.doctor("", {
            HUGEPAGES: {"hugepages-2048kB/free_hugepages": "0"},
            "/sys/class": {"nothing": ""},
            "/proc/cpuinfo": "flags\t\t: avx2 vpclmulqdq constant_tsc\nFeatures\t: crc32",
        }, f"{require_program('setpriv')} --bounding-set -ipc_lock --inh-caps -ipc_lock",
            preexec_fn=restrict).expect(0)
        self.assert_cured(run, "warn +hugepages +0 MiB", "nr_hugepages")
        self.assert_cured(run, "warn +memlock +64 KiB", "ulimit -l")
        self.assert_cured(run, "warn +cpu +only 1 CPU", "taskset")
        self.assert_cured(run, f"warn +cpu +lacks {CARRYLESS_MULTIPLY}", "-cpu host")
        self.assert_cured(run, "warn +device +the kernel has no RDMA device", "ib_uverbs")
        self.assertIn(f" {run.out.count('cure:')} warnings", run.out)

    def test_a_kernel_device_that_cannot_be_opened(self):
        run = self.doctor("", {"/sys/class": {"infiniband/absent0/ports/1/state": "4: ACTIVE"}})
        self.assert_cured(run.expect(1), "FAIL +device +ibdev=absent0,port=1: ", "ib_uverbs")

    def assert_traps(self, run, traps):
        run.await_text("failures")
        self.assertRegex(run.out, "(?m)^ok +nic .*: is [0-9a-f]{4}:1234")
        self.assertEqual(len(re.findall("(?m)^(warn|FAIL) +nic ", run.out)), len(traps), run)
        for verdict, what, cure in traps:
            self.assert_cured(run, f"{verdict} +nic .*{what}", cure)

    def test_the_traps_of_pci_ports(self):
        for vendor, driver, more, *traps in (
                ("0x8086", "vfio-pci", {}),
                ("0x8086", "ice", {}, ("FAIL", "not bound", f"-b vfio-pci {PCI}")),
                ("0x8086", "igb_uio", {"physfn/vendor": ""}, ("warn", "no receive int", "vfio"),
                 ("warn", "a VF", "trust on")),
                ("0x15b3", "mlx5_core", {"infiniband/mlx5_0/ports/1/state": ""}),
                ("0x15b3", "mlx5_core", {"infiniband/mlx5_0/ports/1/gids/0": ""},
                 ("FAIL", "4791", f"pci/{PCI} name enable_roce value false")),
                ("0x15b3", "vfio-pci", {}, ("FAIL", "needs its RDMA device", "mlx5_ib")),
                ("0x1d0f", "vfio-pci", {}, ("warn", "ena", "rte_timer_manage")),
                ("0x1ae0", "vfio-pci", {}, ("warn", "1460", "no mac=")),
                ("0x1414", "mana", {"infiniband/mana_0/node_type": ""}, ("warn", "mana", "mac="))):
            with self.subTest(f"{vendor} {driver} {more}"):
                self.assert_traps(self.doctor(f"{SOFTWARE},port={PCI[5:]}",
                                              {"/sys/bus": pci_function(vendor, driver, more)}),
                                  traps)

    def test_the_traps_of_rdma_nics(self):
        gids = {"ports/1/gids/0": ""}
        denial = ("warn", "cannot deny", "regions")
        for vendor, files, nb_mappings, *traps in (
                ("0x15b3", gids, 1048576),
                ("0x15b3", gids, 65530, ("warn", "max_map_count", "sysctl")),
                ("0x15b3", {}, 1048576,
                 ("FAIL", "RoCE is off", f"pci/{PCI} name enable_roce value true")),
                ("0x8086", {"node_type": "1: CA"}, 65530, denial),
                ("0x8086", {"node_type": "4: RNIC"}, 65530, denial, ("warn", "iWARP", PCI)),
                ("0x14e4", {}, 65530, denial),
                ("0x1414", {}, 65530, ("warn", "inline", "registered")),
                ("0x1d0f", {}, 65530, ("warn", "no RC", "software driver"))):
            with self.subTest(f"{vendor} {files}"):
                files = {"device": PurePath(f"/sys/bus/pci/devices/{PCI}"), **files}
                self.assert_traps(self.doctor("--no-huge --no-pci --vdev rdma_verbs0,ibdev=nic0", {
                    "/sys/bus": pci_function(vendor, "its_own", {}),
                    "/sys/class": {f"infiniband/nic0/{path}": text for path, text in files.items()},
                    "/proc/sys/vm": {"max_map_count": str(nb_mappings)}}), traps)

    def test_lcores_on_another_node(self):
        cpus = sorted(os.sched_getaffinity(0))[:2]
        require(len(cpus) == 2, "two CPUs")
        eal = f"--lcores=0@{cpus[0]},1@{cpus[1]} {device('net_null0', LISTENER_IP)}"
        run = self.doctor(eal, {
            "/sys/devices/system/node": {
                f"node{node}/{name}": str(cpu) for node, cpu in enumerate(cpus)
                for name in (f"cpu{cpu}", "cpulist")}})
        self.assert_cured(run.expect(0), "warn +numa +rdma_roce0: is on node 0, and lcore 1",
                          f"CPUs: {cpus[0]}$")

    def test_a_link_that_is_down_and_narrow(self):
        port = f"net_memif0,role=server,socket={self.folder}/memif,socket-abstract=no"
        run = self.tool(f"{device(port, LISTENER_IP, ',mtu=1500')} -- --doctor").expect(1)
        self.assert_cured(run, "FAIL +device +rdma_roce0: .*link down", "other end")
        self.assert_cured(run, "warn +mtu +rdma_roce0: .*1500 .*1024", "mtu=4200")

    def on_af_packet(self, interface, more=""):
        return self.tool(f"{device(af_packet(interface), LISTENER_IP, more)} -- --doctor")

    def test_an_interface_that_is_down(self):
        ours, theirs = self.veth()
        ip(f"link set {theirs} down")
        ip(f"link set {ours} down")
        self.assert_cured(self.on_af_packet(ours).expect(1),
                          f"FAIL +device +rdma_roce0: interface {ours} is down", f"set {ours} up")

    def test_an_mtu_that_the_port_cannot_carry(self):
        ours, _ = self.veth()
        self.assertRegex(self.on_af_packet(ours, ",mtu=4200").expect(2).out,
                         f"(?m)^FAIL .*at most 1500.*interface {ours}.*framesz=8192")
        ip(f"link set {ours} mtu 1000")
        self.assert_cured(self.on_af_packet(ours).expect(0), "warn +mtu .*1000 .*512", "mtu=4200")

    def test_small_socket_buffers_and_the_mtu_of_an_interface(self):
        ours, _ = self.veth()
        ip(f"address add {LISTENER_IP}/24 dev {ours}")
        run = self.doctor(f"--vdev rdma_roce0,iface={ours}", {
            "/proc/sys/net/core": {"rmem_max": "212992", "wmem_max": "4194304"}})
        run.await_text("failures")
        self.assert_cured(run, "warn +socket +rdma_roce0: .*rmem_max .*208 KiB", "rmem_max=4194304")
        self.assertRegex(run.out, "(?m)^ok +socket +.*wmem_max")
        self.assert_cured(run, "warn +mtu +rdma_roce0: .*1500", f"ip link set {ours} mtu 4200")

    def test_a_kernel_interface_that_is_down_and_has_no_address(self):
        ours, _ = self.veth()
        ip(f"link set {ours} down")
        run = self.tool(f"--doctor --iface {ours}").expect(1)
        self.assert_cured(run, f"FAIL +device +rdma_roce0: interface {ours} is down", "set .* up")
        self.assert_cured(run, "FAIL +gid +rdma_roce0: no address", f"address add .* dev {ours}")

    def test_a_taken_port_fails_an_interface_and_not_lo(self):
        ours, _ = self.veth()
        self.enterContext(socket.socket(type=socket.SOCK_DGRAM)).bind(("", 4791))
        self.assert_cured(self.tool(f"--doctor --iface {ours}").expect(2),
                          "FAIL +socket +.*UDP port 4791 is taken", "Soft-RoCE")
        self.assertRegex(self.tool("--doctor --iface lo").expect(0).out,
                         "(?m)^ok +device +.*shared memory .* lo, link up")

    def test_a_device_that_has_no_port(self):
        self.assert_cured(self.tool(f"{SOFTWARE} -- --doctor").expect(0),
                          "warn +device +rdma_roce0: .*reaches only itself", "port=")

    def test_a_device_that_does_not_probe(self):
        run = self.tool(f"{SOFTWARE},vlan=0 -- --doctor").expect(2)
        self.assertEqual(re.findall(r"(?m)^FAIL +(\w+) .*vlan=0", run.out), ["eal"])
        self.assertIn("hugepages", run.out)
