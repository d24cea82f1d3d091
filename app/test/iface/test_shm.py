# SPDX-License-Identifier: BSD-3-Clause
"""The shared-memory link, between processes that behave."""

import errno
import os
import signal
import socket
import subprocess
import time
from pathlib import Path

from hosts import HERE, LOOPBACK, NOBODY, PORT, RC, UC, UD, HostTest, eventually, pair
from programs import CHECK_ICRC, require_program


class SharedMemory(HostTest):
    def couple(self, arguments="iface=lo", address=LOOPBACK):
        client, server = self.here.node(arguments), self.here.node(arguments, PORT)
        channel = client.connect(address)
        self.assertEqual(server.event("connect")["status"], 0)
        return client, server, channel

    def test_it_needs_no_udp_socket_and_no_loopback_interface(self):
        for address in LOOPBACK, "::1":
            client, server, channel = self.couple(address=address)
            for size in 0, 1, 4095, 4096, 4097, 16384:
                client.deliver(channel, server, 300, size)
            self.assertEqual(self.here.table("udp") + self.here.table("udp6"), [])
            self.assertEqual(client.state()["tx_shm"], client.state()["tx_packets"])
            self.assertEqual((client.drops(), server.drops()), ({}, {}))
            server.end()

    def test_a_slow_reader_loses_nothing(self):
        sender, reader = self.here.node("iface=lo"), self.here.node("iface=lo")
        reader.ask("pause", 10)
        for kind in RC, UC, UD:
            sender.deliver(pair(kind, (sender, reader), (LOOPBACK, LOOPBACK)), reader, 600, 4096)
        self.assertEqual((sender.drops(), reader.drops()), ({}, {}))

    def test_uc_waits_for_a_reader_that_is_stopped(self):
        sender, reader = self.here.node("iface=lo"), self.here.node("iface=lo")
        channel = pair(UC, (sender, reader), (LOOPBACK, LOOPBACK))
        reader.stop()
        sender.ask("send", channel, 300, 4096)
        time.sleep(1.5)
        reader.resume()
        sender.finish(channel)
        reader.expect(300)

    def test_many_that_wait_for_a_stopped_reader_hold_up_nobody(self):
        sender, stopped, reader = (self.here.node("iface=lo") for _ in range(3))
        stuck = [pair(UC, (sender, stopped), (LOOPBACK, LOOPBACK)) for _ in range(200)]
        channel = pair(UC, (sender, reader), (LOOPBACK, LOOPBACK))
        stopped.stop()
        for waiter in stuck:
            sender.ask("send", waiter, 2, 4096)
        sender.deliver(channel, reader)
        stopped.resume()
        stopped.expect(400)

    def test_nothing_is_lost_while_the_user_has_too_many_rings_on_their_way(self):
        sender, reader = (self.here.node("iface=lo", user=NOBODY) for _ in range(2))
        channel = pair(UC, (sender, reader), (LOOPBACK, LOOPBACK))
        # Linux lets a user have as many descriptors in flight as a process may have open.
        sender.ask("limit", 100)
        ends = [self.enterContext(end) for end in socket.socketpair()]
        os.setresuid(NOBODY, -1, -1)
        try:
            socket.send_fds(ends[0], [b"."], [self.here.fd] * 101)
        finally:
            os.setresuid(0, -1, -1)
        sender.ask("send", channel, 10, 100)
        self.assertEqual(sender.state()["tx_shm"], 0)
        ends[1].close()
        sender.finish(channel)
        reader.expect(10)

    def test_a_death_ends_the_connection_though_a_child_lives_on(self):
        for victim in 0, 1:
            *nodes, channel = self.couple()
            child = nodes[victim].ask("fork")
            nodes[victim].kill()
            # A peer that is only silent would give ETIMEDOUT.
            self.assertEqual(nodes[1 - victim].event("disconnected")["status"], -errno.ECONNRESET)
            os.kill(child, 0)
            nodes[1 - victim].end()

    def test_what_was_sent_before_a_death_arrives(self):
        sender, reader = self.here.node("iface=lo"), self.here.node("iface=lo")
        channel = pair(UC, (sender, reader), (LOOPBACK, LOOPBACK))
        reader.ask("pause", -1)
        sender.send(channel, 200, 100)
        sender.kill()
        reader.ask("pause", 0)
        reader.expect(200)

    def test_nothing_is_left_after_a_kill(self):
        self.join()
        client, server, channel = self.couple("iface=eth0", HERE)
        client.deliver(channel, server)
        self.assertNotEqual(self.here.table("unix"), [])
        self.assertNotIn("/dev/shm", Path(f"/proc/{server.pid}/maps").read_text())
        client.kill()
        eventually(lambda: server.state() and server.nb_rings() == 0, "the rings to go")
        server.kill()
        self.assertEqual([self.here.table(name) for name in ("unix", "udp", "udp6")], [[], [], []])

    def test_a_closed_device_keeps_no_descriptor_and_no_ring(self):
        self.join()
        server, node = self.here.node(port=PORT), self.here.start()
        self.assertEqual((node.ask("open", "iface=lo"), node.ask("close")), (0, 0))
        before = node.descriptors()
        for arguments in "iface=lo", "iface=eth0", "iface=eth0,shm=0":
            self.assertEqual((node.ask("open", arguments), node.ask("listen", PORT + 1)),
                             (0, PORT + 1))
            address = LOOPBACK if arguments == "iface=lo" else HERE
            if arguments == "iface=lo":
                peer = self.here.node(arguments)
                peer.deliver(peer.connect(address, PORT + 1), node)
            else:
                node.deliver(node.connect(address), server)
            node.close()
            self.assertEqual((node.descriptors(), node.nb_rings()), (before, 0))

    def test_two_users_neither_meet_nor_clash(self):
        ours = self.here.node("iface=lo", PORT)
        stranger = self.here.node("iface=lo", user=NOBODY)
        self.assertEqual(stranger.call(LOOPBACK)["status"], -errno.ECONNREFUSED)
        theirs = self.here.node("iface=lo", PORT, NOBODY)
        stranger.deliver(stranger.connect(LOOPBACK), theirs)
        self.assertEqual(ours.state()["rx_packets"], 0)

    def test_ends_that_poll_make_no_system_call(self):
        count = 100000
        *nodes, channel = self.couple()
        nodes[0].deliver(channel, nodes[1])
        logs = [self.folder / "client", self.folder / "server"]
        tracers = []
        for node, log in zip(nodes, logs, strict=True):
            node.ask("pause", -1)
            tracers.append(self.start(require_program("strace"), f"-o {log} -p {node.pid}"))
            tracers[-1].await_text("attached")
        nodes[0].ask("send", channel, count, 64)
        nodes[1].tell("spin", count)
        nodes[0].ask("spin", 0)
        nodes[1].answer()
        for tracer, log in zip(tracers, logs, strict=True):
            tracer.child.send_signal(signal.SIGINT)
            tracer.child.wait()
            calls = [line for line in log.read_text().splitlines()
                     if not line.startswith(("read(0,", "write(1,", "poll([{fd=0,", "restart_"))]
            self.assertIn("write(1,", log.read_text())
            # The first poll ends a sleep.
            self.assertLess(len(calls), 10, calls[:20])
        nodes[1].expect(count + 20)

    def test_a_sleeping_worker_stays_asleep_until_a_packet_comes(self):
        def nb_wakings():
            return Path(f"/proc/{reader.pid}/status").read_text().split("ctxt_switches:", 1)[1]

        def is_asleep():
            before = nb_wakings()
            time.sleep(0.1)
            state = Path(f"/proc/{reader.pid}/stat").read_text().split()[2]
            return nb_wakings() == before and state == "S"

        sender, reader = self.here.node("iface=lo"), self.here.node("iface=lo")
        channel = pair(RC, (sender, reader), (LOOPBACK, LOOPBACK))
        for _ in range(3):
            eventually(is_asleep, "sleep")
            sender.send(channel, 1, 64)
        for _ in range(500):
            sender.send(channel, 1, 64)
        reader.expect(503)

    def test_a_capture_shows_the_packets_as_frames(self):
        *nodes, channel = self.couple()
        paths = [self.folder / "client.pcapng", self.folder / "server.pcapng"]
        for node, path in zip(nodes, paths, strict=True):
            self.assertEqual(node.ask("capture", path), 0)
        nodes[0].deliver(channel, nodes[1], 7, 100)
        for node, path in zip(nodes, paths, strict=True):
            self.assertEqual(node.ask("capture"), 0)
            psns = subprocess.check_output(
                [require_program("tshark"), "-r", path, "-Y", "infiniband.bth.opcode == 5",
                 "-T", "fields", "-e", "infiniband.bth.psn"], stderr=subprocess.DEVNULL).split()
            self.assertEqual(len(set(psns)), 7)
            subprocess.run([require_program("tshark"), "-r", path, "-F", "pcap", "-w",
                            self.folder / "plain"], check=True, stderr=subprocess.DEVNULL)
            self.start(CHECK_ICRC, str(self.folder / "plain")).expect(0)

    def test_one_that_keeps_to_the_socket_still_meets_one_that_has_none(self):
        self.join()
        for name, address in ("lo", LOOPBACK), ("eth0", HERE):
            plain = self.here.node(f"iface={name},shm=0", PORT)
            usual = self.here.node("iface=lo", PORT + 1)
            usual.deliver(usual.connect(address, PORT), plain)
            channel = plain.connect(LOOPBACK, PORT + 1)
            plain.deliver(channel, usual)
            plain.deliver(pair(UD, (plain, usual), (address, LOOPBACK)), usual, size=100)
            usual.kill()
            self.assertEqual(plain.event("disconnected", channel)["status"], -errno.ECONNRESET)
            plain.close()

    def test_all_of_the_loopback_network_is_this_host(self):
        client, server = self.here.node("iface=lo"), self.here.node("iface=lo", PORT)
        client.deliver(client.connect("127.0.1.1"), server)
        client.deliver(pair(RC, (client, server), ("127.0.1.1", "127.0.1.1")), server)

    def test_one_end_may_keep_to_the_socket(self):
        self.join()
        plain = self.here.node("iface=eth0,shm=0", PORT)
        usual = self.here.node("iface=eth0", PORT + 1)
        usual.deliver(usual.connect(HERE, PORT), plain)
        plain.deliver(plain.connect(HERE, PORT + 1), usual)
        self.assertEqual(plain.state()["tx_shm"], 0)
        self.assertGreater(usual.state()["tx_shm"], 0)
