# SPDX-License-Identifier: BSD-3-Clause
"""The socket link, and what it puts on the wire."""

import errno
import ipaddress
import os
import random
import socket
import struct
import subprocess
from pathlib import Path

import roce
from hosts import (HERE, HERE6, LIBC, NOBODY, PORT, RC, THERE, THERE6, UC, UD, HostTest, eventually,
                   pair)
from programs import BUILD, CAPTURES, require_program
from roce import Frame
from tunnel import Tunnel

SYS_PIDFD_GETFD, SO_NO_CHECK = 438, 11
IP_MTU_DISCOVER, IP_PMTUDISC_DO, UDP_SEGMENT = 10, 2, 103
MACS = "02:00:00:00:00:02", "02:00:00:00:00:01"
QKEY = 0x01234567


def number(address):
    return int(ipaddress.ip_address(address))


def datagram(qp_num, sequence, size):
    """From there to here, as node.c would send it."""
    payload = bytes((i + i // 256) % 256 for i in range(sequence % 251, sequence % 251 + size))
    return Frame(roce.request(MACS, (THERE, HERE), 0x65, qp_num, sequence,
                              struct.pack(">III", QKEY, 2, sequence) + payload))


class SocketTest(HostTest):
    def couple(self):
        return self.here.node(), self.there.node(port=PORT)

    def udp_sockets(self, node):
        """Copies of the node's own."""
        process = os.pidfd_open(node.pid)
        self.addCleanup(os.close, process)
        copies = [self.enterContext(socket.socket(fileno=LIBC.syscall(SYS_PIDFD_GETFD, process,
                                                                      fd, 0)))
                  for fd, name in node.descriptors().items() if name.startswith("socket:")]
        return [copy for copy in copies if copy.proto == socket.IPPROTO_UDP]

    def wire(self):
        with self.there.entered():
            raw = self.enterContext(socket.socket(socket.AF_PACKET, socket.SOCK_RAW))
        raw.bind(("eth0", 0))
        return raw


class Veth(SocketTest):
    def test_ipv4_ipv6_and_link_local(self):
        self.join()
        client, server = self.here.node(user=NOBODY), self.there.node(port=PORT, user=NOBODY)
        for address in THERE, THERE6, "fe80::ff:fe00:2":
            channel = client.connect(address)
            for size in 0, 1, 1023, 1024, 1025, 16384:
                client.deliver(channel, server, 50, size)
        for node in client, server:
            state = node.state()
            self.assertEqual((state["tx_shm"], state["drop_bad_icrc"]), (0, 0))

    def test_a_32_bit_prefix_with_a_static_route(self):
        self.cable()
        self.raise_links()
        far = "203.0.113.9"
        for host, ours, theirs in (self.here, HERE, far), (self.there, far, HERE):
            host.ip(f"address add {ours}/32 dev eth0", f"route add {theirs} dev eth0")
        client, server = self.couple()
        client.deliver(client.connect(far), server)
        self.assertEqual(client.call("203.0.113.10")["status"], -errno.ENETUNREACH)

    def test_the_source_is_the_one_that_the_route_names(self):
        self.cable()
        self.raise_links()
        self.here.ip("address add 203.0.113.1/32 dev eth0", f"address add {HERE}/32 dev eth0",
                     f"route add {THERE} dev eth0 src {HERE}")
        self.there.ip(f"address add {THERE}/24 dev eth0")
        client, server = self.couple()
        client.deliver(client.connect(THERE), server)
        client.deliver(pair(RC, (client, server), (HERE, THERE)), server)

    def test_a_peer_that_drops_trains_gets_packets_one_by_one(self):
        self.join()
        own_address = THERE.rpartition(".")[0] + ".99"
        tool = [BUILD / "app/dpdk-testrdma", "--no-huge", "--no-pci", "--no-shconf", "--"]
        with self.there.entered():
            server = self.enterContext(subprocess.Popen(
                [*tool, "--listen", "--iface", "eth0", "--ip", f"{own_address}/24"],
                stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True))
        self.addCleanup(server.kill)
        self.assertTrue(any("listening" in line for line in server.stderr))
        with self.here.entered():
            client = subprocess.run(
                [*tool, "--connect", own_address, "--test", "write-bw,read-bw", "--size", "16k",
                 "--iterations", "20", "--depth", "2", "--verify"],
                capture_output=True, text=True, timeout=120)
        self.assertEqual(client.returncode, 0, client.stderr)

    def test_a_datagram_comes_with_its_header(self):
        self.join()
        sender, receiver = self.couple()
        sender.deliver(pair(UD, (sender, receiver), (HERE, THERE), 0x68), receiver, 1, 100)
        header = bytes.fromhex(receiver.state()["grh"])[20:]
        self.assertEqual((header[0], header[1] & 0xFC, header[8], header[9]), (0x45, 0x68, 64, 17))
        self.assertEqual(header[2:4], (20 + 8 + 24 + 100 + 4).to_bytes(2))
        self.assertEqual(header[12:], socket.inet_aton(HERE) + socket.inet_aton(THERE))
        self.assertEqual(roce.internet_checksum(header), 0)
        sender.deliver(pair(UD, (sender, receiver), (HERE6, THERE6), 0x68), receiver, 1, 100)
        header = bytes.fromhex(receiver.state()["grh"])
        self.assertEqual(int.from_bytes(header[:2]) & 0xFFC0, 0x6680)
        self.assertEqual(header[4:8], struct.pack(">HBB", 8 + 24 + 100 + 4, 17, 64))
        self.assertEqual(header[8:], number(HERE6).to_bytes(16) + number(THERE6).to_bytes(16))

    def test_what_a_full_socket_drops_is_counted(self):
        self.join()
        node, wire = self.here.node(), self.wire()
        _, qp_num = node.aimed_qp(UD, THERE, 2)
        frame = datagram(qp_num, 0, 1024).data
        wire.send(frame)
        node.expect(1)
        for copy in self.udp_sockets(node):
            copy.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 20000)
        node.stop()
        for _ in range(200):
            wire.send(frame)
        node.resume()
        eventually(lambda: node.state()["received"] > 1, "the first packets")
        # The kernel tells of drops along with the next packet.
        wire.send(frame)
        eventually(lambda: (state := node.state())["received"] + state["drop_socket_full"] >= 202,
                   "each packet to be accounted for")
        self.assertLess(node.state()["received"], 100)
        self.assertLess(node.state()["drop_socket_full"], 210)

    def test_receive_buffers_are_as_large_as_allowed(self):
        self.join()
        limit = int(Path("/proc/sys/net/core/rmem_max").read_text())
        for node, least in ((self.here.node(), max(limit, 16 << 20)),
                            (self.there.node(user=NOBODY), limit)):
            sizes = [copy.getsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF)
                     for copy in self.udp_sockets(node) if copy.getsockname()[1] == 4791]
            self.assertGreaterEqual(min(sizes), min(2 * least, 2 ** 31 - 2))

    def limit_queue(self, size):
        """The bucket takes any train whole, so a packet is refused or else sent."""
        with self.here.entered():
            subprocess.run([require_program("tc"), *"qdisc add dev eth0 root tbf rate 100mbit "
                            f"burst 128k limit {size}".split()], check=True)

    def test_a_send_waits_for_room_in_the_interfaces_queue(self):
        self.join()
        self.limit_queue("150k")
        sender, receiver = self.here.node(), self.there.node()
        sender.deliver(pair(UC, (sender, receiver), (HERE, THERE)), receiver, 300, 8192)
        self.assertEqual(sender.drops(), {})

    def test_a_send_that_the_queue_will_never_take_is_dropped(self):
        self.join()
        self.limit_queue(500)
        sender, receiver = self.here.node(), self.there.node()
        channel = pair(UC, (sender, receiver), (HERE, THERE))
        sender.deliver(channel, receiver, 1, 100)
        sender.send(channel, 300, 1000)
        sender.reach("drop_tx_full", 300)

    def test_strays_wait_for_a_slow_owner_and_not_for_one_that_is_stopped(self):
        self.join()
        nodes = self.here.node(), self.here.node()
        finder, owner = nodes
        packets = [datagram(node.aimed_qp(UD, THERE, 2)[1], 0, 1024) for node in nodes]
        first, stray = (packet.data[packet.bth:] for packet in packets)
        with self.there.entered():
            sender = self.enterContext(socket.socket(type=socket.SOCK_DGRAM))
        sender.setsockopt(socket.SOL_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO)
        sender.setsockopt(socket.SOL_UDP, UDP_SEGMENT, len(first))
        sender.bind((THERE, 49152))

        def tally():
            state = finder.state()
            return state["received"] + state["rx_forwarded"] + state["drop_worker_full"]

        def nb_strays_lost():
            """The kernel steers a train by its first packet. These are four ringfuls."""
            nb_seen, nb_lost = tally(), finder.state()["drop_worker_full"]
            finder.stop()
            for _ in range(20):
                sender.sendto(first + 49 * stray, (HERE, 4791))
            finder.resume()
            eventually(lambda: tally() == nb_seen + 1000, "the trains")
            return finder.state()["drop_worker_full"] - nb_lost

        owner.ask("pause", 1)
        # On a loaded machine the owner may be too slow in some rounds.
        eventually(lambda: nb_strays_lost() == 0, "a round with no loss")
        owner.stop()
        self.assertGreater(nb_strays_lost(), 0)

    def test_port_unreachable_refuses_a_connect_and_ends_a_connection(self):
        self.join()
        client = self.here.node()
        for address in THERE, THERE6:
            self.assertEqual(client.call(address)["status"], -errno.ECONNREFUSED)
            server = self.there.node(port=PORT)
            channel = client.connect(address)
            server.kill()
            client.ask("send", channel, 1, 100)
            self.assertEqual(client.event("disconnected", channel)["status"], -errno.ECONNRESET)

    def test_idle_peers_hear_of_a_death_and_others_do_not(self):
        """Long before the peer timeout, and with more connections than Linux sends errors for."""
        self.join()
        client, victim = self.here.node(), self.there.node(port=PORT)
        there_too = self.there.node(port=PORT + 1)
        doomed = [client.connect(THERE) for _ in range(20)]
        spared = client.connect(THERE, PORT + 1)
        victim.kill()
        for channel in doomed:
            self.assertEqual(client.event("disconnected", channel)["status"], -errno.ECONNRESET)
        client.deliver(spared, there_too)

        doomed = [spared] + [client.connect(THERE, PORT + 1) for _ in range(100)]
        there_too.kill()
        for channel in doomed:
            self.assertEqual(client.event("disconnected", channel)["status"], -errno.ECONNRESET)

    def test_a_group_reaches_each_process_once_and_on_its_own_interface(self):
        self.join()
        self.here.ip("link add eth1 up type veth peer name eth2", "link set eth2 up",
                     "address add 203.0.113.1/24 dev eth1", "address add 2001:db8:1::1/64 dev eth1")
        sender, members = self.here.node(), [self.here.node(), self.there.node(), self.there.node()]
        elsewhere, stranger = self.here.node("iface=eth1"), self.there.node()
        for nb_rounds, group in enumerate(("239.1.2.3", "ff15::1"), 1):
            for node in *members, elsewhere:
                self.assertEqual(node.ask("join", node.aimed_qp(UD, group, 2)[0], group), 0)
            sender.send(sender.aimed_qp(UD, group, 0xFFFFFF)[0], 50, 1000)
            for node in members:
                node.expect(50 * nb_rounds)
        self.assertEqual([node.state()["rx_packets"] for node in (*members, elsewhere, stranger)],
                         [100, 100, 100, 0, 0])

    def test_a_taken_port_is_named_as_the_cause(self):
        self.join()
        self.here.node(user=NOBODY)
        with self.there.entered():
            self.enterContext(socket.socket(type=socket.SOCK_DGRAM)).bind(("", 4791))
        for host in self.here, self.there:
            node = host.start()
            self.assertEqual(node.ask("open", "iface=eth0"), -1)
            self.assertIn("UDP port 4791 is taken", node.log)
            self.assertEqual(node.ask("open", "iface=lo"), 0)

    def test_any_ipv4_id_at_any_length(self):
        self.join()
        self.here.ip("link set eth0 mtu 9000")
        self.there.ip("link set eth0 mtu 9000")
        node, wire, chance = self.here.node(), self.wire(), random.Random(1)
        _, qp_num = node.aimed_qp(UD, THERE, 2)
        for sequence, size in enumerate(range(0, 4097, 4)):
            frame = datagram(qp_num, sequence, size)
            frame = frame.patched(frame.ip + 4, chance.randrange(2, 1 << 16), 2).resealed()
            wire.send(frame.data)
            if sequence % 16 == 0:
                node.expect(sequence + 1)
                self.assertEqual(node.state()["grh"][48:52], f"{frame.ip_id:04x}")
        self.assertEqual((node.state()["rx_solved_ids"], node.drops()), (1025, {}))
        for offset in range(frame.bth + 24, frame.end, 100):
            wire.send(roce.flip(frame.data, offset))
        node.reach("drop_bad_icrc", len(range(frame.bth + 24, frame.end, 100)))

    def test_the_icrcs_of_linux_pass(self):
        self.join()
        self.here.ip("address add 192.0.2.2/24 dev eth0")
        node, wire, count = self.here.node(), self.wire(), 0
        for name in "rc-send", "rc-pad", "rc-write", "rc-read", "uc", "ud-send":
            for frame in map(Frame, roce.read_pcap(CAPTURES / f"{name}.pcap")):
                if frame.is_roce and frame.number(frame.ip + 16, 4) == number("192.0.2.2"):
                    wire.send(bytes.fromhex("020000000001") + frame.data[6:])
                    count += 1
        node.reach("drop_unknown_qp", count)
        self.assertGreater(count, 30)
        self.assertEqual(node.drops(), {"drop_unknown_qp": count})

    def test_dead_neighbours_do_not_hold_up_a_live_peer(self):
        self.join()
        # They are asked for until the test ends, and their packets wait in the kernel meanwhile.
        self.here.ip("ntable change name arp_cache dev eth0 retrans 1000000")
        client, server = self.couple()
        channel = client.connect(THERE)
        # Together they fill the largest send buffer that the link asks for.
        for host in range(10, 110):
            dead, _ = client.aimed_qp(UC, f"198.51.100.{host}", 2)
            client.ask("send", dead, 50, 4096)
            client.finish(dead)
        client.deliver(channel, server, 200)


class Tunnelled(SocketTest):
    def setUp(self):
        super().setUp()
        self.tunnel = Tunnel(self)
        self.client, self.server = self.couple()

    def check_the_wire(self):
        for address in THERE, THERE6:
            channel = self.client.connect(address)
            for size in 1, 1024, 10001:
                self.client.deliver(channel, self.server, 20, size)
        self.assertGreater(len(self.tunnel.seen), 2 * 240)
        self.assertEqual([frame for frame in self.tunnel.seen if not frame.icrc_is_right], [])
        return {frame.ip_id for frame in self.tunnel.seen} - {None}

    def test_each_segment_has_a_right_icrc(self):
        self.assertGreater(len(self.check_the_wire()), 8)

    def test_packets_go_one_by_one_where_segmentation_is_refused(self):
        # Linux does not segment for a socket that sends no checksums.
        for copy in self.udp_sockets(self.client):
            copy.setsockopt(socket.SOL_SOCKET, SO_NO_CHECK, 1)
        self.assertEqual(self.check_the_wire(), {0})
        self.assertEqual(self.client.state()["drop_tx_refused"], 0)

    def test_dscp_and_ecn_go_out_and_a_mark_comes_in(self):
        def mark(frame):
            if not frame.is_request:
                return frame
            return frame.patched(frame.ip + 1,
                                 frame.data[frame.ip + 1] | (0x30 if frame.ip_id is None else 3))

        self.tunnel.alter = mark
        for addresses in (HERE, THERE), (HERE6, THERE6):
            self.tunnel.seen.clear()
            before = self.server.state()["rx_marked"], self.client.state()["rx_cnps"]
            channel = pair(RC, (self.client, self.server), addresses, 26 << 2 | 2)
            self.client.deliver(channel, self.server, 5, 100)
            self.assertEqual({frame.traffic_class for frame in self.tunnel.seen
                              if frame.is_request}, {26 << 2 | 2})
            self.assertGreaterEqual(self.server.state()["rx_marked"], before[0] + 5)
            eventually(lambda least=before[1]: self.client.state()["rx_cnps"] > least, "a CNP")

    def test_nat_is_named_as_the_cause(self):
        outside = "198.51.100.77"

        def translate(frame):
            for offset, old, new in (12, HERE, outside), (16, outside, HERE):
                if frame.number(frame.ip + offset, 4) == number(old):
                    return frame.patched(frame.ip + offset, number(new), 4).with_udp_checksum()
            return frame

        self.tunnel.alter = translate
        outcome = self.client.call(THERE)
        self.assertEqual((outcome["status"], outcome["reason"]), (-errno.EPROTO, 12))
        self.assertIn("drop_translated", self.server.drops())
