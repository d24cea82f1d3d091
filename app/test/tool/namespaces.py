# SPDX-License-Identifier: BSD-3-Clause
"""Hosts that are network namespaces, on which programs run with no privilege."""

import os
import shutil
import subprocess
import time
from pathlib import Path

from network import enter_namespace, ip
from programs import PATIENCE_S, TESTRDMA, ProgramTest, copy_libraries, require, require_program

NOBODY, ANOTHER_USER, ROOT_USER = 65534, 65533, 0


class Host:
    """The namespace lasts as long as a process that waits for its input to close."""

    def __init__(self, test):
        self.test = test
        self.pid = test.enterContext(self.hold()).pid

    @staticmethod
    def hold():
        holder = subprocess.Popen([require_program("unshare"), "-n", "sh", "-c", "echo; read end"],
                                  stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        holder.stdout.readline()
        return holder

    def ip(self, *commands):
        return subprocess.check_output([require_program("nsenter"), "-t", str(self.pid), "-n",
                                        require_program("ip"), "-batch", "-"],
                                       input="\n".join(commands), text=True)

    def await_carrier(self, interface):
        """The kernel reports it up to a second late."""
        deadline = time.monotonic() + PATIENCE_S
        while "state UP" not in self.ip(f"link show {interface}"):
            self.test.assertLess(time.monotonic(), deadline)
            time.sleep(0.02)

    def start(self, program, arguments, user=NOBODY, **options):
        folder = self.test.folder
        copy = folder / Path(program).name
        if not copy.exists():
            shutil.copy(program, copy)
        runtime = folder / f"run{user}"
        runtime.mkdir(exist_ok=True)
        os.chown(runtime, user, user)
        return self.test.start(require_program("nsenter"),
                               f"-t {self.pid} -n -S {user} -G {user} {copy} {arguments}",
                               cwd=runtime, **options,
                               env={**self.test.environment, "XDG_RUNTIME_DIR": str(runtime)})

    def tool(self, arguments, **options):
        return self.start(TESTRDMA, arguments, **options)

    def udp_sockets(self):
        return [line for name in ("udp", "udp6")
                for line in Path(f"/proc/{self.pid}/net/{name}").read_text().splitlines()[1:]]


class HostTest(ProgramTest):
    def setUp(self):
        super().setUp()
        require(enter_namespace(), "root, to make a network namespace")
        self.folder.chmod(0o755)
        self.environment = copy_libraries(self.folder)

    def two_hosts(self):
        """Their eth0s are joined, and have 192.0.2.N and 2001:db8::N, for N of 1 and 2."""
        hosts = Host(self), Host(self)
        ip(f"link add eth0 netns {hosts[0].pid} type veth peer name eth0 netns {hosts[1].pid}")
        for number, host in enumerate(hosts, 1):
            host.ip(f"address add 192.0.2.{number}/24 dev eth0",
                    f"address add 2001:db8::{number}/64 dev eth0 nodad",
                    f"address add fe80::{number}/64 dev eth0 nodad",
                    "link set lo up", "link set eth0 up")
        for host in hosts:
            host.await_carrier("eth0")
        return hosts
