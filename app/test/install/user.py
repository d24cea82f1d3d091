# SPDX-License-Identifier: BSD-3-Clause
"""What a user does with the project, however it got there."""

import os
import shlex
import shutil
import subprocess

from network import CLIENT_IP, LISTENER_IP, NetworkTest, device
from programs import DATA_TESTS, ROOT, lcores

# Only a hang reaches this, even on an overloaded machine.
BUILD_PATIENCE_S = 800

# Meson points it at the build folder, where it would hide a library that is not installed.
os.environ.pop("LD_LIBRARY_PATH", None)


def run(*words, **options):
    words = [str(word) for word in words]
    done = subprocess.run(words, capture_output=True, text=True, timeout=BUILD_PATIENCE_S,
                          **options)
    if done.returncode != 0:
        raise AssertionError(f"$ {shlex.join(words)}\n{done.stdout[-4000:]}{done.stderr[-4000:]}")
    return done.stdout


def pkg_config(*options):
    return shlex.split(run("pkg-config", *options, "libdpdk-rdma"))


class UserTest(NetworkTest):
    def consumer_of(self, source):
        """A Meson project that builds that source."""
        project = shutil.copytree(ROOT / "app/test/install/consumer", self.folder / "consumer")
        shutil.copy(source, project)
        return project

    def assert_helloworld_greets(self, program):
        common = f"{lcores(1)} -m 256 --no-shconf"
        ports = self.memif()
        server = self.start(program, f"{common} {device(ports[0], LISTENER_IP)}")
        server.await_text("listening on port")
        client = self.start(program, f"{common} {device(ports[1], CLIENT_IP)} -- {LISTENER_IP}")
        for end in server, client:
            self.assertRegex(end.expect(0).out, r"(?m)^success: hello, world$")

    def assert_testrdma_verifies(self, program):
        process = self.start(program, f"-- --test {','.join(DATA_TESTS)} --iterations 10 --verify "
                                      "--json")
        self.assert_verified(process.expect(0).results, DATA_TESTS, 10)

    def assert_launcher_preloads_from(self, launcher, libdir):
        self.assertRegex(self.start(launcher, "ibv_devinfo").expect(0).out,
                         r"(?s)hca_id:\s+dpdk0.*PORT_ACTIVE")
        for options, names in (("", ["rdma_preload", "rdma_preload_core"]),
                               ("--ip 192.0.2.1/24 --eal '--vdev net_null0'",
                                ["rdma_preload_plugins", "rdma_roce", "rdmadev"])):
            loaded = self.start(launcher, f"{options} env LD_DEBUG=files ibv_devinfo").expect(0).err
            for name in names:
                self.assertIn(f"calling init: {libdir}/librte_{name}.so", loaded)

    def assert_testpmd_gets_a_port(self, options=""):
        process = self.start(
            "dpdk-testpmd", f"{lcores(2)} -m 256 --no-shconf {options} "
            f"{device('net_null0', CLIENT_IP)} --vdev net_rdma0,rdma=rdma_roce0 "
            "-- -i --total-num-mbufs=4096", stdin=subprocess.PIPE)
        process.child.communicate(b"show port summary all\nquit\n", BUILD_PATIENCE_S)
        self.assertRegex(process.expect(0).out, r"net_rdma0 +net_rdma ")
