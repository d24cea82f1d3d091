# SPDX-License-Identifier: BSD-3-Clause
"""UD multicast through sockets, and with an address of the device's own on Ethernet."""

from hosts import CLIENT_IP, PROBE, HostsTest, wait_for
from programs import require_program

GROUPS = "239.1.2.3", "ff15::1"
OWN_ADDRESSES = "192.0.2.101/24", "2001:db8::101/64"


class Joins(HostsTest):
    def test_through_sockets(self):
        for group in GROUPS:
            self.server.launch(f"{PROBE} multicast {group}").expect(0)

    def test_on_ethernet(self):
        for group, address in zip(GROUPS, OWN_ADDRESSES, strict=True):
            self.server.launch(f"{PROBE} multicast {group}", f"--iface eth0 --ip {address}",
                               as_root=True).expect(0)

    def test_with_no_network_it_says_what_to_do(self):
        process = self.server.launch(f"{PROBE} multicast {GROUPS[0]}", "").expect(1)
        self.assertIn("multicast needs a network; name one with --iface", process.err)


class Switch(HostsTest):
    """The client is a Linux bridge that passes a group only to a port that has reported it."""

    def setUp(self):
        super().setUp()
        self.bridge = require_program("bridge")
        self.client.ip("link add br0 type bridge mcast_snooping 1 mcast_querier 1 "
                       "mcast_startup_query_interval 20 mcast_query_interval 100 "
                       "mcast_query_response_interval 20",
                       "address flush dev eth0", "link set eth0 master br0",
                       "link set eth0 type bridge_slave mcast_flood off fastleave on",
                       f"address add {CLIENT_IP}/24 dev br0",
                       "address add fe80::2/64 dev br0 nodad", "link set br0 up")

    def is_passed(self, group):
        return f"port eth0 grp {group} " in self.client.run(f"{self.bridge} mdb show")

    def test_mckey_is_reported_asked_for_and_left(self):
        members = [self.server.launch(f"mckey -m {group}",
                                      f"--iface eth0 --ip {address}", as_root=True)
                   for group, address in zip(GROUPS, OWN_ADDRESSES, strict=True)]
        # A join is reported twice, so the third is the answer to a query.
        for nb_left in 2, 1, 0:
            for group, member in zip(GROUPS, members, strict=True):
                wait_for(lambda group=group: self.is_passed(group), member)
                if nb_left != 0:
                    self.client.run(f"{self.bridge} mdb del dev br0 port eth0 grp {group}")
        senders = [self.client.launch(f"mckey -s -o -m {group}", "--iface br0") for group in GROUPS]
        for process in *senders, *members:
            self.assertIn("data transfers complete", process.expect(0).out)
        self.assertEqual([self.is_passed(group) for group in GROUPS], [False, False])
