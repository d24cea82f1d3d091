# SPDX-License-Identifier: BSD-3-Clause
"""Network namespaces as hosts, and the processes of node.c on them."""

import contextlib
import ctypes
import json
import os
import select
import signal
import subprocess
import time
from pathlib import Path

from network import CLONE_NEWNET, ip
from programs import BUILD, PATIENCE_S, ProgramTest, lcores, require, require_program

LIBC = ctypes.CDLL(None, use_errno=True)
RC, UC, UD = range(3)
NOBODY = 65534
PORT = 7000
HERE, THERE = "198.51.100.1", "198.51.100.2"
HERE6, THERE6 = "2001:db8::1", "2001:db8::2"
LOOPBACK = "127.0.0.1"


def eventually(probe, what):
    deadline = time.monotonic() + PATIENCE_S
    while not (found := probe()):
        if time.monotonic() > deadline:
            raise AssertionError(f"waited in vain for {what}")
        time.sleep(0.005)
    return found


def own_namespace():
    return os.open("/proc/thread-self/ns/net", os.O_RDONLY)


class Host:
    def __init__(self, test):
        self.test = test
        self.home = own_namespace()
        test.addCleanup(os.close, self.home)
        require(LIBC.unshare(CLONE_NEWNET) == 0, "root, to make a network namespace")
        self.fd = own_namespace()
        test.addCleanup(os.close, self.fd)
        Path("/proc/sys/net/ipv6/conf/default/accept_dad").write_text("0")
        assert LIBC.setns(self.home, CLONE_NEWNET) == 0

    @contextlib.contextmanager
    def entered(self):
        """What is opened or started meanwhile stays on this host."""
        assert LIBC.setns(self.fd, CLONE_NEWNET) == 0
        try:
            yield
        finally:
            assert LIBC.setns(self.home, CLONE_NEWNET) == 0

    def ip(self, *commands):
        with self.entered():
            for command in commands:
                ip(command)

    def table(self, name):
        with self.entered():
            return Path("/proc/thread-self/net", name).read_text().splitlines()[1:]

    def start(self):
        with self.entered():
            return Node(self.test)

    def node(self, arguments="iface=eth0", port=None, user=None):
        node = self.start()
        assert user is None or node.ask("user", user) == 0
        assert node.ask("open", arguments) == 0, node.log
        assert port is None or node.ask("listen", port) == port, node.log
        return node


class Node:
    def __init__(self, test):
        self.test, self.events, self.unread = test, [], b""
        words = [BUILD / "app/test/iface/iface-node", "--no-huge", "-m64", "--no-pci",
                 "--no-shconf", "--no-telemetry", lcores(1)]
        self.log_path = test.folder / f"{id(self)}.log"
        with open(self.log_path, "w") as log:
            self.child = subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                          stderr=log, bufsize=0)
        self.pid = self.child.pid
        test.addCleanup(self.end)

    @property
    def log(self):
        return self.log_path.read_text()

    def end(self):
        """Unless it was killed, it must end well."""
        was_killed = self.child.returncode is not None
        self.resume()
        self.child.stdin.close()
        try:
            assert was_killed or self.child.wait(PATIENCE_S) == 0, self.log
            assert "runtime error:" not in self.log, self.log
        finally:
            self.kill()
            self.child.stdout.close()

    def close(self):
        assert self.ask("close") == 0, self.log
        self.events.clear()

    def kill(self):
        self.child.kill()
        self.child.wait()

    def stop(self):
        self.child.send_signal(signal.SIGSTOP)
        os.waitpid(self.pid, os.WUNTRACED)

    def resume(self):
        self.child.send_signal(signal.SIGCONT)

    def descriptors(self):
        """What each stands for, by its number."""
        found = {}
        for path in Path(f"/proc/{self.pid}/fd").iterdir():
            with contextlib.suppress(FileNotFoundError):
                found[int(path.name)] = os.readlink(path)
        return found

    def nb_rings(self):
        return Path(f"/proc/{self.pid}/maps").read_text().count("memfd:dpdk-rdma")

    def event(self, name, channel=None, patience_s=PATIENCE_S):
        while True:
            for event in self.events:
                if event["event"] == name and channel in (None, event.get("channel")):
                    self.events.remove(event)
                    return event
            assert select.select([self.child.stdout], [], [], patience_s)[0], \
                f"no '{name}' among {self.events}\n{self.log}"
            more = self.child.stdout.read(1 << 16)
            assert more, f"ended with {self.child.wait()}\n{self.log}"
            *lines, self.unread = (self.unread + more).split(b"\n")
            self.events += map(json.loads, lines)

    def tell(self, *words):
        self.child.stdin.write(" ".join(map(str, words)).encode() + b"\n")

    def answer(self):
        return self.event("answer")["status"]

    def ask(self, *words):
        self.tell(*words)
        return self.answer()

    def state(self):
        self.ask("state")
        return self.event("state")

    def drops(self):
        return {key: count for key, count in self.state().items()
                if key.startswith("drop_") and count != 0}

    def reach(self, key, value):
        """Wait for a part of its state to have a value."""
        try:
            eventually(lambda: self.state()[key] == value, f"{key} to be {value}")
        except AssertionError as error:
            error.add_note(str({key: value for key, value in self.state().items() if value}))
            raise

    def call(self, address, port=PORT, timeout_ms=PATIENCE_S * 500):
        return self.event("connect", self.ask("connect", address, port, timeout_ms))

    def connect(self, address, port=PORT):
        outcome = self.call(address, port)
        assert outcome["status"] == 0, f"{outcome} from {address}:{port}\n{self.log}"
        return outcome["channel"]

    def qp(self, kind):
        """Its channel and its number."""
        channel = self.ask("qp", kind)
        return channel, self.ask("qp_num", channel)

    def aimed_qp(self, kind, address, peer_qp_num):
        channel, number = self.qp(kind)
        assert self.ask("aim", channel, address, peer_qp_num, 0) == 0, self.log
        return channel, number

    def send(self, channel, count, size):
        self.ask("send", channel, count, size)
        self.finish(channel)

    def finish(self, channel):
        outcome = self.event("sent", channel)
        assert outcome["status"] == 0, f"{outcome} after {self.state()}"

    def expect(self, count):
        """So many messages come in all, whole and in order."""
        self.reach("received", count)
        state = self.state()
        assert (state["damaged"], state["out_of_turn"]) == (0, 0), state

    def deliver(self, channel, receiver, count=20, size=10001):
        before = receiver.state()["received"]
        self.send(channel, count, size)
        receiver.expect(before + count)


def pair(kind, nodes, addresses, traffic_class=0):
    """Join two nodes by new QPs, without the CM. Returns the first one's channel."""
    qps = [node.qp(kind) for node in nodes]
    for end in (0, 1):
        assert nodes[end].ask("aim", qps[end][0], addresses[1 - end], qps[1 - end][1],
                              traffic_class) == 0, nodes[end].log
    return qps[0][0]


class HostTest(ProgramTest):
    """Two hosts, `here` and `there`, that have yet to be joined."""

    def setUp(self):
        super().setUp()
        self.here, self.there = Host(self), Host(self)

    def cable(self):
        self.here.ip("link add eth0 address 02:00:00:00:00:01 type veth peer name eth0 "
                     f"address 02:00:00:00:00:02 netns /proc/{os.getpid()}/fd/{self.there.fd}")

    def raise_links(self):
        for host in self.here, self.there:
            host.ip("link set lo up", "link set eth0 up")
        for host in self.here, self.there:
            with host.entered():
                eventually(lambda: b"NO-CARRIER" not in subprocess.check_output(
                    [require_program("ip"), "link", "show", "eth0"]), "a carrier")

    def give_addresses(self):
        for host, ipv4, ipv6 in (self.here, HERE, HERE6), (self.there, THERE, THERE6):
            host.ip(f"address add {ipv4}/24 dev eth0", f"address add {ipv6}/64 dev eth0 nodad")
        self.raise_links()

    def join(self):
        self.cable()
        self.give_addresses()
