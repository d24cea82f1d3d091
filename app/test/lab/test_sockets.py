# SPDX-License-Identifier: BSD-3-Clause
"""What is particular to the socket link: segmented sends, IPv4 IDs, and an older kernel."""

import json

from harness.case import ROLES, LabCase, for_each, needs_rdmadev
from harness.frame import Frame, Op
from harness.network import IPV4, IPV6
from harness.paths import OUTPUT, TESTRDMA
from harness.programs import ProgramCase
from tool.roce import read_pcap

SIZE = 64 << 10
START_PATIENCE_S = 600  # EAL starts slowly under emulation.
FULL_OPS = (Op.SEND_MIDDLE, Op.WRITE_MIDDLE, Op.READ_MIDDLE)


def assert_ids_count_segments(test, frames):
    """Each is 0 or one more than the last, and some send had at least three segments."""
    ids = [frame.ip_id for frame in frames]
    test.assertEqual([(last, id) for last, id in zip([0, *ids], ids) if id not in (0, last + 1)],
                     [])
    test.assertLessEqual({0, 1, 2}, {frame.ip_id for frame in frames if frame.op in FULL_OPS})


@needs_rdmadev
@for_each(initiator=ROLES, network=(IPV4, IPV6), mtu=(1024, 4096))
class SocketsWithLongMessages(LabCase):
    sockets = True

    def test_every_operation_both_ways(self):
        forward = self.connect()
        for batch in (forward, self.batch(forward.responder, forward.requester)):
            for opcode in ("send", "write", "read"):
                batch.add(opcode, SIZE)
            batch.add("fetch_add", operand=1)
            batch.run()
        counters = self.ours.counters()
        self.assertEqual((counters.drop_bad_icrc, counters.tx_shm), (0, 0))
        if self.network.is_ipv6:
            self.assertEqual(counters.rx_solved_ids, 0)
            return
        assert_ids_count_segments(self, self.frames(self.ours, is_roce=True))
        # Linux's start at random, so at least its first is not one that we expect.
        self.assertGreater(counters.rx_solved_ids, 0)


@needs_rdmadev
class SocketsInTheGuest(ProgramCase):
    EAL = "--no-huge -m 160 --no-pci"
    TESTS = ["write-bw", "read-bw", "send-bw", "atomic-bw"]
    NB_MESSAGES = 16

    def tool(self, iface, options):
        return f"{TESTRDMA} {self.EAL} --vdev rdma_roce0,iface={iface} -- {options}"

    def test_soft_roce_is_named_when_it_has_the_port(self):
        result = self.linux.start(self.tool("eth0", "--listen")).finish(START_PATIENCE_S)
        self.assertRegex(result.output.decode(), "UDP port 4791 is taken.*Soft-RoCE")
        self.assertNotEqual(result.exit, 0)

    def test_two_namespaces_with_small_socket_buffers(self):
        self.assertLessEqual(int(self.linux.run("cat /proc/sys/net/core/rmem_max")), 208 << 10)
        self.addCleanup(self.linux.run, "ip -all netns delete")
        # With one segment allowed, the kernel cuts each send up before a capture sees it.
        self.linux.run("""
            ip netns add one; ip netns add two
            ip link add v1 netns one gso_max_segs 1 type veth peer name v2 netns two gso_max_segs 1
            ip -n one address add 198.51.100.1/24 dev v1; ip -n one link set v1 up
            ip -n two address add 198.51.100.2/24 dev v2; ip -n two link set v2 up""")
        nb_captured = 500
        capture = self.linux.start(
            f"ip netns exec two tcpdump -Z root -i v2 -Q out -B 8192 -c {nb_captured} "
            "-w sockets.pcap udp port 4791 2>/run/capture")
        self.linux.run("until grep -qs listening /run/capture; do sleep 1; done", START_PATIENCE_S)
        server = self.linux.start(f"ip netns exec one {self.tool('v1', '--listen')} >/run/server "
                                  "2>&1")
        self.addCleanup(server.kill)
        self.linux.run("until grep -qis listening /run/server; do sleep 1; done", START_PATIENCE_S)
        client = self.start_in_guest("ip netns exec two " + self.tool(
            "v2", f"--connect 198.51.100.1 --test {','.join(self.TESTS)} --size {SIZE} "
                  f"--iterations {self.NB_MESSAGES} --duration 10min --verify --json"))
        output = self.finish_in_guest(client, START_PATIENCE_S)
        results = [json.loads(line) for line in output.splitlines() if line.startswith("{")]
        self.assertEqual([(result["test"], result["messages"], result["verified"], result["errors"])
                          for result in results],
                         [(test, self.NB_MESSAGES, True, 0) for test in self.TESTS], output)
        self.finish_in_guest(capture)
        self.linux.run("sync")
        frames = [Frame(data) for data in read_pcap(OUTPUT / "sockets.pcap")]
        self.assertEqual([frame.icrc_is_right for frame in frames], [True] * nb_captured)
        assert_ids_count_segments(self, frames)
