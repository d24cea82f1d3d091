# SPDX-License-Identifier: BSD-3-Clause
"""Running programs under the launcher: on one host, or on two that a veth pair joins."""

import atexit
import functools
import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

from network import enter_namespace, ip
from programs import BUILD, PATIENCE_S, ProgramTest, copy_libraries, require, require_program
from readiness import is_listening

LAUNCHER = BUILD / "app/dpdk-rdma-run"
PROBE = BUILD / "app/test/preload/verbs-probe"
SERVER_IP, CLIENT_IP = "192.0.2.1", "192.0.2.2"
SERVER_IPV6, CLIENT_IPV6 = "2001:db8::1", "2001:db8::2"
PINGPONG_PORT = 18515
NOBODY = 65534
AS_NOBODY = f"--setuid {NOBODY} --setgid {NOBODY}"

# The stock programs leak.
os.environ["ASAN_OPTIONS"] = "detect_leaks=0"


@functools.cache
def public_copy():
    """The folder of a launcher and a probe that any user can run, and their environment."""
    folder = Path(tempfile.mkdtemp())
    atexit.register(shutil.rmtree, folder)
    folder.chmod(0o755)
    (folder / "app").mkdir()
    for program in (LAUNCHER, PROBE):
        shutil.copy(program, folder / "app")
    return folder / "app", copy_libraries(folder)


def wait_for(condition, process):
    deadline = time.monotonic() + PATIENCE_S
    while not condition():
        assert process.child.poll() is None and time.monotonic() < deadline, f"gave up on{process}"
        time.sleep(0.01)


class Host:
    """A network namespace, which lasts as long as the process that holds it."""

    def __init__(self, test, device="--iface eth0"):
        self.test, self.device = test, device
        holder = test.start(require_program("unshare"), "--net sh -c 'echo made; exec cat'",
                            stdin=subprocess.PIPE).await_text("made")
        test.addCleanup(holder.child.stdin.close)
        self.pid = holder.child.pid

    def start(self, command, **options):
        return self.test.start(require_program("nsenter"), f"--net --target {self.pid} {command}",
                               **options)

    def run(self, command):
        return self.start(command).expect(0).out

    def ip(self, *commands):
        subprocess.run([require_program("nsenter"), "--net", f"--target={self.pid}",
                        require_program("ip"), "-batch", "-"],
                       input="\n".join(commands), text=True, check=True)

    def launch(self, command, device=None, as_root=False, env=None):
        """As the user nobody, unless the device needs more."""
        folder, environment = public_copy()
        command = command.replace(str(PROBE), str(folder / PROBE.name))
        require_program(command.split()[0])
        return self.start(f"{'' if as_root else AS_NOBODY} {folder / LAUNCHER.name} "
                          f"{self.device if device is None else device} {command}",
                          env=environment | (env or {}), cwd=folder)

    def serve(self, command, tcp_port=None, **options):
        process = self.launch(command, **options)
        wait_for(lambda: is_listening(process.child.pid, tcp_port), process)
        return process


class HostsTest(ProgramTest):
    server_ip, client_ip, server_ipv6 = SERVER_IP, CLIENT_IP, SERVER_IPV6

    def setUp(self):
        super().setUp()
        require(enter_namespace(), "root, to make network namespaces")
        self.make_hosts()

    def make_hosts(self):
        self.server, self.client = Host(self), Host(self)
        ip(f"link add eth0 netns {self.server.pid} type veth "
           f"peer name eth0 netns {self.client.pid}")
        for host, ipv4, ipv6 in ((self.server, SERVER_IP, SERVER_IPV6),
                                 (self.client, CLIENT_IP, CLIENT_IPV6)):
            host.ip(f"address add {ipv4}/24 dev eth0", f"address add {ipv6}/64 dev eth0 nodad",
                    "link set eth0 up", "link set lo up")
        # The kernel reports the carrier up to a second late, and newer DPDK goes by that.
        deadline = time.monotonic() + PATIENCE_S
        for host in self.server, self.client:
            while "state UP" not in host.run(f"{require_program('ip')} link show eth0"):
                self.assertLess(time.monotonic(), deadline, "the link stays down")

    def converse(self, server_command, client_command, tcp_port=None):
        """The output of both, which must succeed."""
        server = self.server.serve(server_command, tcp_port)
        client = self.client.launch(client_command)
        return [process.out + process.err for process in (client.expect(0), server.expect(0))][::-1]

    def assert_pings(self, outputs, count):
        """The client of rping -V compares the bytes; this shows that there were some."""
        for output in outputs:
            self.assertEqual(output.count("ping data: rdma-ping-"), count, output)


class OnOneHost:
    """Put before a HostsTest, it runs both ends in one namespace, with no option."""

    server_ip = client_ip = "127.0.0.1"
    server_ipv6 = "::1"

    def make_hosts(self):
        self.server = self.client = Host(self, device="")
        self.server.ip("link set lo up")
