# SPDX-License-Identifier: BSD-3-Clause
"""Peers and links that go in mid-message, on each kind of port that joins two processes."""

import signal
import time
from pathlib import Path

from network import (CLIENT_IP, LISTENER_IP, NetworkTest, af_packet, af_xdp, device,
                     enter_namespace, ip)
from programs import known_leaks, require

# A message takes many turns, so one is always under way.
RUN = "--verify --test write-bw --size 1M --duration"


class LostPeers(NetworkTest):
    def setUp(self):
        super().setUp()
        self.enterContext(known_leaks(Path(__file__).parents[1] / "tool" / "af_xdp.lsan"))

    def running_pair(self, ports, seconds=1000, more=""):
        listener = self.tool(f"{device(ports[0], LISTENER_IP)} -- --json --listen")
        listener.await_text("listening on")
        client = self.tool(f"{device(ports[1], CLIENT_IP, more)} -- --json "
                           f"--connect {LISTENER_IP} {RUN} {seconds}")
        return listener, client.await_text("Mmsg/s")

    def tap(self):
        """A TAP port, and a port on the kernel's side of it."""
        require(enter_namespace() and Path("/dev/net/tun").exists(), "root and /dev/net/tun")
        ip("tuntap add tap0 mode tap multi_queue")
        self.addCleanup(ip, "link delete tap0")
        return "net_tap0,iface=tap0", af_packet("tap0")

    def assert_gives_up(self, survivors):
        for survivor in survivors:
            self.assertIn("the peer stopped answering", survivor.expect(1).err)
            self.assertGreater(survivor.results[0]["errors"], 0)

    def test_a_killed_peer_is_a_clear_error_on_each_kind_of_port(self):
        # Giving up takes seconds, so the survivors wait together.
        survivors = []
        for name, port in (("p", af_packet), ("x", af_xdp)):
            listener, client = self.running_pair([port(end) for end in self.veth(name)])
            listener.kill()
            survivors.append(client)
        listener, client = self.running_pair(self.tap(), more=",mac=02:00:00:00:00:02")
        client.kill()
        survivors.append(listener)
        # DPDK's memif can crash a survivor when its peer's socket closes, so that one freezes.
        listener, client = self.running_pair(self.memif())
        listener.child.send_signal(signal.SIGSTOP)
        self.assert_gives_up([*survivors, client])

    def test_a_link_that_comes_back_costs_no_data(self):
        for name, port in (("p", af_packet), ("x", af_xdp)):
            with self.subTest(port.__name__):
                ends = self.veth(name)
                listener, client = self.running_pair([port(end) for end in ends], 3)
                ip(f"link set {ends[0]} down")
                time.sleep(0.5)
                ip(f"link set {ends[0]} up")
                self.assert_verified(client.expect(0).results, ["write-bw"])
                self.assertGreater(client.results[0]["retransmits"], 0)
                listener.expect(0)
