# SPDX-License-Identifier: BSD-3-Clause
"""Debian's MPICH, Open MPI, UCX and libfabric, told only to use RDMA."""

import os
import re
import shutil

from hosts import AS_NOBODY, LAUNCHER, NOBODY, HostsTest, OnOneHost, public_copy
from programs import BUILD, require, require_program

UCX_PORT, LIBFABRIC_PORT = 13337, 47592
# UCX would take its own shared memory to any peer on this machine.
RDMA_ONLY = {"UCX_TLS": "rc"}
# Debian turns these two off.
ON_UCX = "--mca pml ucx --mca osc ucx"
LARGEST_MESSAGE = 1 << 20
# In place of ssh, which nobody cannot use to enter a namespace. A shell there reads the pipe.
REMOTE_SHELL = """#!/bin/sh
while [ "${1#-}" != "$1" ]; do shift; done
shift
cd "$(dirname "$0")" && mkfifo ended
echo "($*); echo >ended" >commands
read -r _ <ended
"""


class MpiTest(HostsTest):
    def setUp(self):
        super().setUp()
        os.chown(self.folder, NOBODY, NOBODY)
        self.variables = RDMA_ONLY | {"HOME": str(self.folder), "TMPDIR": str(self.folder)}

    def program(self, name):
        built = BUILD / f"app/test/preload/mpi/checked-{name}"
        require(built.exists(), f"{name} and its headers, before the build is set up")
        return shutil.copy(built, self.folder)

    def assert_carried(self, job):
        """In each of the three parts, the ranks posted at least their largest messages."""
        rows = re.findall(r"rank (\d) passed, and posted (\d+) (\d+) (\d+)", job.expect(0).out)
        ranks, *parts = zip(*rows)
        self.assertEqual(sorted(ranks), list("0123"), job)
        for posted in parts:
            self.assertGreaterEqual(sum(map(int, posted)), 4 * LARGEST_MESSAGE, job)


class MpiOnOneHost(OnOneHost, MpiTest):
    def test_mpich(self):
        self.assert_carried(self.server.launch(f"mpirun.mpich -n 4 {self.program('mpich')}",
                                               env=self.variables))

    def test_open_mpi(self):
        self.assert_carried(self.server.launch(
            f"mpirun.openmpi --oversubscribe -n 4 {ON_UCX} {self.program('openmpi')}",
            env=self.variables))


class MpiOnTwoHosts(MpiTest):
    def start_on(self, host, name, command):
        """As nobody, under a host name of its own."""
        return host.start(f"{require_program('unshare')} --uts sh -c "
                          f"'echo {name} >/proc/sys/kernel/hostname; exec unshare {AS_NOBODY} $*' "
                          f"sh {command}", env=public_copy()[1] | self.variables, cwd=self.folder)

    def run_job(self, mpirun, options, program):
        shell, commands = self.folder / "rsh", self.folder / "commands"
        shell.write_text(REMOTE_SHELL)
        shell.chmod(0o755)
        os.mkfifo(commands)
        os.chown(commands, NOBODY, NOBODY)
        self.start_on(self.client, self.client_ip, f"sh {commands}")
        launcher = public_copy()[0] / LAUNCHER.name
        self.assert_carried(self.start_on(
            self.server, self.server_ip,
            f"{require_program(mpirun)} {options} {shell} -n 4 "
            f"-host {self.server_ip}:2,{self.client_ip}:2 {launcher} --iface eth0 {program}"))
        # Each half's share of the exchange of all with all, as the kernel counts it.
        for host in self.server, self.client:
            self.assertGreater(self.bytes_but_tcps(host), 4 * LARGEST_MESSAGE)

    def bytes_but_tcps(self, host):
        """What it sent on the wire, less the most that its TCP segments can have held."""
        counters = dict(re.findall(r"(\w+)\s+(\d+)", host.run(f"{require_program('nstat')} -asz")))
        return (int(counters["IpExtOutOctets"]) + int(counters["Ip6OutOctets"])
                - 1500 * int(counters["TcpOutSegs"]))

    def test_mpich(self):
        self.run_job("mpirun.mpich", "-launcher ssh -launcher-exec", self.program("mpich"))

    def test_open_mpi(self):
        self.run_job("mpirun.openmpi",
                     f"--oversubscribe --map-by node {ON_UCX} --mca plm_rsh_agent",
                     self.program("openmpi"))


class Ucx(HostsTest):
    def perftest(self, test, size):
        # Where it is built with MPI, it keeps to sockets only if it has a terminal.
        command = "sh -c 'exec ucx_perftest $* </dev/ptmx' sh"
        require_program("ucx_perftest")
        server = self.server.serve(command, UCX_PORT, env=RDMA_ONLY)
        client = self.client.launch(f"{command} {self.server_ip} -t {test} -s {size} -n 50 -w 5",
                                    env=RDMA_ONLY)
        self.assertRegex(client.expect(0).out, r"Final:\s+50 ")
        for process in client, server.expect(0):
            self.assertNotRegex(process.out + process.err, "ERROR|WARN(?!.*CPU affinity)")

    def test_tagged_messages(self):
        self.perftest("tag_bw", 100000)

    def test_reads(self):
        self.perftest("ucp_get", 10000)

    def test_active_messages(self):
        self.perftest("ucp_am_bw", 8)


class UcxOnOneHost(OnOneHost, Ucx):
    pass


class Libfabric(HostsTest):
    def pingpong(self, endpoint, size, provider="verbs"):
        command = f"fi_pingpong -p '{provider}' -e {endpoint} -c -I 20 -S {size}"
        for output in self.converse(command, f"{command} {self.server_ip}", LIBFABRIC_PORT):
            self.assertRegex(output, r"(?m)^\S+\s+20\s+=20\s")

    def test_reliable_datagrams(self):
        """Not on ofi_rxm, whose end is a race on a busy machine; see the manual."""
        self.pingpong("rdm", 65536, "verbs;ofi_rxd")

    def test_datagrams(self):
        self.pingpong("dgram", 512)


class LibfabricOnOneHost(OnOneHost, Libfabric):
    pass


class LibfabricConnections(HostsTest):
    """libfabric offers these on no loopback interface."""

    def test_between_hosts(self):
        Libfabric.pingpong(self, "msg", 65536)

    def test_on_one_host(self):
        self.client = self.server
        Libfabric.pingpong(self, "msg", 65536)
