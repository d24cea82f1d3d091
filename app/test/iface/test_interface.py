# SPDX-License-Identifier: BSD-3-Clause
"""How a device takes its interface from its arguments, and follows its changes."""

import errno

from hosts import HERE, HERE6, PORT, THERE, THERE6, HostTest, eventually


class Interface(HostTest):
    def setUp(self):
        super().setUp()
        self.join()

    def await_address(self, node, address):
        """An earlier event may be about the link-local address, which the kernel adds late."""
        node.event("address")
        while address not in node.state()["addresses"].split():
            node.event("address")

    def test_addresses_come_and_go(self):
        server, client = self.here.node(port=PORT), self.there.node()
        kept = client.connect(HERE)
        self.there.ip("address add 203.0.113.2/24 dev eth0")
        self.await_address(client, "203.0.113.2")
        self.here.ip("address add 203.0.113.1/24 dev eth0 label eth0:1")
        self.await_address(server, "203.0.113.1")
        client.deliver(client.connect("203.0.113.1"), server)
        self.here.ip("address delete 203.0.113.1/24 dev eth0")
        server.event("address")
        self.assertEqual(server.event("disconnected")["status"], -errno.ENETUNREACH)
        self.assertNotIn("203.0.113.1", server.state()["addresses"].split())
        client.deliver(kept, server)

    def test_the_mac_and_the_mtu_change(self):
        client, server = self.here.node(), self.there.node(port=PORT)
        self.assertEqual([client.state()[key] for key in ("mac", "link_mtu", "max_mtu")],
                         ["020000000001", 1500, 1024])
        channel = client.connect(THERE)
        self.here.ip("link set eth0 address 02:00:00:00:00:09")
        client.reach("mac", "020000000009")
        client.deliver(channel, server)
        for link_mtu, max_mtu in (9000, 4096), (700, 512):
            for host, node in (self.here, client), (self.there, server):
                host.ip(f"link set eth0 mtu {link_mtu}")
                node.reach("max_mtu", max_mtu)
                node.reach("link_mtu", link_mtu)
            client.deliver(client.connect(THERE), server)

    def test_the_link_goes_down_and_comes_back(self):
        client, server = self.here.node(), self.there.node(port=PORT)
        client.reach("link_up", 1)
        client.events.clear()
        channel = client.connect(THERE)
        for word, is_up in ("down", 0), ("up", 1):
            self.there.ip(f"link set eth0 {word}")
            self.assertEqual(client.event("link")["status"], is_up)
            self.assertEqual(client.state()["link_up"], is_up)
        eventually(lambda: THERE in server.state()["addresses"].split(), "the address")
        client.deliver(channel, server)

    def test_the_interface_is_made_anew(self):
        client, server = self.here.node(), self.there.node(port=PORT)
        self.here.ip("link delete eth0")
        client.reach("addresses", "")
        self.join()
        for node in client, server:
            eventually(lambda node=node: len(node.state()["addresses"].split()) == 3, "addresses")
        for address in THERE, "fe80::ff:fe00:2":
            client.deliver(client.connect(address), server)

    def test_ip_picks_among_the_addresses(self):
        server, client = self.here.node(f"iface=eth0,ip={HERE6}", PORT), self.there.node()
        self.assertEqual(server.state()["addresses"].split(), [HERE6])
        client.deliver(client.connect(HERE6), server)
        self.assertNotEqual(client.call(HERE, timeout_ms=300)["status"], 0)

    def test_lo_is_out_of_the_networks_reach(self):
        private, client = self.here.node("iface=lo", PORT), self.there.node(port=PORT)
        self.assertEqual(private.call(THERE6)["status"], -errno.ENETUNREACH)
        self.assertEqual(client.call(HERE)["status"], -errno.ECONNREFUSED)
        # Now the host has a socket, whose process passes requests on.
        self.here.node()
        self.assertNotEqual(client.call(HERE, timeout_ms=300)["status"], 0)
        self.assertEqual(private.state()["rx_packets"], 0)

    def test_bad_arguments_are_refused_with_their_cause(self):
        node = self.here.start()
        for arguments, cause in {
            "iface=eth9": "no such interface; there are: lo, eth0",
            "iface=": "iface",
            "iface=" + "x" * 16: "the name of a network interface",
            "iface=lo,iface=eth0": "once",
            "iface=eth0,shm=2": "0, 1, off or on",
            "ip=192.0.2.1/24,shm=0": "iface is missing",
            f"iface=eth0,ip={THERE}": "eth0 does not have that address",
            "iface=eth0,ip=eth0": "a unicast address",
            "iface=eth0,port=net_null0": "not with iface=",
            "iface=eth0,mtu=9000": "not with iface=",
        }.items():
            with self.subTest(arguments):
                before = len(node.log)
                self.assertEqual(node.ask("open", arguments), -1)
                self.assertIn(cause, node.log[before:])
        self.assertEqual(node.ask("open", f"iface=eth0,ip={HERE}/24,shm=off"), 0)
