# SPDX-License-Identifier: BSD-3-Clause
"""Links between two processes. Those through the kernel are in a namespace of the test's own."""

import ctypes
import functools
import itertools
import os
import select
import socket
import subprocess
import threading
from pathlib import Path

from programs import ProgramTest, require, require_program

CLONE_NEWNET = 0x40000000
ETH_P_ALL = 3
LISTENER_IP, CLIENT_IP = "192.0.2.1", "192.0.2.2"
# net_af_packet names its fanout group by PID ^ index, and fails if another port has that name.
# dpdk-testrdma and dpdk-rdma-run prevent that; stock testpmd and the examples do not.
INDEXES = itertools.cycle(range(2048, 65536, 2048))


@functools.cache
def enter_namespace():
    """Move this process, and so all that it starts, into an empty network namespace."""
    if ctypes.CDLL(None).unshare(CLONE_NEWNET) != 0:
        return False
    # Or the kernel would send neighbour discovery on each link.
    setting = Path("/proc/sys/net/ipv6/conf/default/disable_ipv6")
    if os.access(setting, os.W_OK):
        setting.write_text("1")
    return True


def ip(arguments):
    subprocess.run([require_program("ip"), *arguments.split()], check=True)


def device(port, address, more=""):
    """EAL's options for a port and a software device on it. With no port, the device is on lo."""
    if port is None:
        return f"--no-huge --no-pci --vdev rdma_roce0,iface=lo{more}"
    prefix = 64 if ":" in address else 24
    name = port.split(",")[0]
    return (f"--no-huge --no-pci --vdev {port} "
            f"--vdev rdma_roce0,port={name},ip={address}/{prefix}{more}")


def listener_ip(port):
    return "127.0.0.1" if port is None else LISTENER_IP


def af_packet(interface):
    return f"net_af_packet0,iface={interface}"


def af_xdp(interface):
    return f"net_af_xdp0,iface={interface}"


class NetworkTest(ProgramTest):
    def memif(self):
        """The listener's port and the client's."""
        common = f"socket={self.folder}/memif,socket-abstract=no,bsize=8192"
        return f"net_memif0,role=server,{common}", f"net_memif0,role=client,{common}"

    def no_ports(self):
        """For two ends on lo. Each CM port has one owner there, so the namespace is our own."""
        require(enter_namespace(), "root, to make a network namespace")
        return None, None

    def veth(self, name="veth"):
        require(enter_namespace(), "root, to make a network namespace")
        ends = name + "0", name + "1"
        ip(f"link add {ends[0]} index {next(INDEXES)} type veth "
           f"peer name {ends[1]} index {next(INDEXES)}")
        self.addCleanup(ip, f"link delete {ends[0]}")
        for end in ends:
            ip(f"link set {end} up")
        return ends

    def raw_socket(self, interface):
        raw = self.enterContext(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
        raw.bind((interface, ETH_P_ALL))
        return raw

    def relayed_veths(self, alter):
        """Two interfaces between which each frame passes through a function."""
        (first, inner_first), (second, inner_second) = self.veth("a"), self.veth("b")
        one, other = self.raw_socket(inner_first), self.raw_socket(inner_second)
        done = threading.Event()

        def relay():
            while not done.is_set():
                for source in select.select([one, other], [], [], 0.05)[0]:
                    (other if source is one else one).send(alter(source.recv(65536)))

        thread = threading.Thread(target=relay)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(done.set)
        return first, second
