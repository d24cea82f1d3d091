# SPDX-License-Identifier: BSD-3-Clause
"""Secondary processes beside a primary that runs verified traffic."""

import ctypes
import functools
import re
import subprocess
import time
from pathlib import Path

from network import CLIENT_IP, LISTENER_IP, NetworkTest
from programs import BUILD, PATIENCE_S, known_leaks, lcores, require, require_program

CLONE_NEWNS = 0x20000
HUGEPAGES_NEEDED = 128
CAUSE = "a secondary process cannot use RDMA devices"
# dpdk-proc-info gives up unless it finds a port that has no owner.
SPARE_PORT = "--vdev net_null0"
# ASan takes DPDK's own choice, and its next lies where a secondary's libraries may land.
BASE_ADDRESS = "0x200000000000"


def mount(*words):
    subprocess.run([require_program("mount"), *words], check=True)


@functools.cache
def enter_mount_namespace():
    """A secondary attaches to whatever it finds in /var/run, so that must be the test's own."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNS) != 0:
        return False
    mount("--make-rprivate", "/")
    mount("-t", "tmpfs", "none", "/var/run")
    return True


def free_hugepages():
    path = Path("/sys/kernel/mm/hugepages/hugepages-2048kB/free_hugepages")
    return int(path.read_text()) if path.exists() else 0


class BesidePrimary(NetworkTest):
    def setUp(self):
        super().setUp()
        require(enter_mount_namespace(), "root, to make a mount namespace")
        require(free_hugepages() >= HUGEPAGES_NEEDED, f"{HUGEPAGES_NEEDED} free hugepages")
        self.hugepages = self.folder / "hugepages"
        self.hugepages.mkdir()
        mount("-t", "hugetlbfs", "-o", "pagesize=2M", "none", self.hugepages)
        self.addCleanup(subprocess.run, ["umount", "--lazy", self.hugepages], check=True)

    def start_primary(self, devices):
        self.primary = self.tool(f"{lcores(1)} --huge-dir {self.hugepages} --no-pci {devices} "
                                 f"--base-virtaddr {BASE_ADDRESS} -- "
                                 "--json --verify --test write-bw --size 3000 --depth 8 "
                                 "--duration 600")
        self.await_traffic()

    def two_devices(self):
        return " ".join(f"--vdev net_af_packet{i},iface={interface} "
                        f"--vdev rdma_roce{i},port=net_af_packet{i},ip={address}/24"
                        for i, (interface, address)
                        in enumerate(zip(self.veth(), (CLIENT_IP, LISTENER_IP))))

    def await_traffic(self):
        """Wait for a whole second, from now on, in which messages completed."""
        def rates():
            return [float(rate) for rate in re.findall(r"([\d.]+) Gb/s", self.primary.err)]
        first = len(rates()) + 1
        deadline = time.monotonic() + PATIENCE_S
        while not any(rates()[first:]):
            self.assertIsNone(self.primary.child.poll(), self.primary)
            self.assertLess(time.monotonic(), deadline, self.primary)
            time.sleep(0.05)

    def assert_primary_unharmed(self):
        self.await_traffic()
        self.assert_verified(self.primary.interrupt().expect(0).results, ["write-bw"])


class OurPrograms(BesidePrimary):
    def test_each_is_refused_with_the_cause(self):
        self.start_primary(self.two_devices())
        self.enterContext(known_leaks(Path(__file__).with_name("secondary.lsan")))
        secondary = f"{lcores(1)} --no-pci --proc-type=secondary"
        self.assert_one_error(self.tool(secondary), 2, CAUSE)
        self.assert_one_error(self.tool(f"{lcores(1)} --no-pci --proc-type=auto"), 2, CAUSE)
        # The examples have no check of their own: the library and the driver refuse them.
        hello = self.start(BUILD / "examples" / "dpdk-helloworld", secondary)
        self.assertIn(CAUSE, hello.expect(1).err)
        rping = self.start(BUILD / "examples" / "dpdk-rping", f"{secondary} -- -s")
        self.assertIn("rdma_roce0: only the primary process can use", rping.expect(2).err)
        self.assert_primary_unharmed()


class StockTools(BesidePrimary):
    def proc_info(self, arguments):
        return self.start(require_program("dpdk-proc-info"), f"--no-pci -- {arguments}")

    def test_proc_info_reads_the_counters_of_an_owned_port(self):
        self.start_primary(f"{self.two_devices()} {SPARE_PORT}")
        counts = []
        for _ in range(2):
            run = self.proc_info("-p 1 --stats").expect(0)
            counts.append(int(re.search(r"TX-packets: (\d+)", run.out)[1]))
            self.await_traffic()
        self.assertTrue(0 < counts[0] < counts[1], counts)
        self.assert_primary_unharmed()

    def test_proc_info_passes_over_a_net_rdma_port(self):
        self.start_primary(f"{self.two_devices()} --vdev net_rdma0,rdma=rdma_roce0 {SPARE_PORT}")
        run = self.proc_info("--stats").expect(0)
        self.assertEqual(re.findall(r"NIC statistics for port (\d+)", run.out), ["3"], run)
        self.assert_primary_unharmed()

    def test_with_only_owned_ports_proc_info_sees_memory_but_no_port(self):
        self.start_primary("")
        self.assertIn("link0_rx0", self.proc_info("-m").expect(0).out)
        run = self.proc_info("--stats").expect(1)
        self.assertIn("No Ethernet ports", run.out + run.err)
        self.assert_primary_unharmed()

    def test_dumpcap_is_not_served(self):
        """It frees its buffers under a burst in progress, which can crash a primary."""
        self.start_primary(f"{self.two_devices()} {SPARE_PORT}")
        capture = self.start(require_program("dpdk-dumpcap"),
                             f"-p -i net_af_packet0 -c 1 -w {self.folder}/frames")
        self.assertIn("enable", capture.expect(1).err)
        self.assert_primary_unharmed()
