# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-testrdma on kernel interfaces, as a user with no privilege and no --vdev runs it."""

import csv
import re
import select
import socket
import subprocess
import threading

from namespaces import ANOTHER_USER, ROOT_USER, Host, HostTest
from network import ip
from programs import DATA_TESTS, lcores

TESTS = DATA_TESTS + ["conn-rate"]
EVERY_TEST = f"--json --verify --test {','.join(TESTS)} --size 5000 --iterations 20"
SHORT_RUN = "--json --verify --test write-bw --size 64 --iterations 20"
ROCE_PORT = 4791


class InterfaceTest(HostTest):
    def listen(self, host, arguments="", **options):
        return host.tool(f"-- --json --listen {arguments}", **options).await_text("listening on")

    def assert_carried(self, run, link, interface, tests=("write-bw",)):
        self.assert_verified(run.expect(0).results, list(tests), 20)
        self.assertEqual({(result["link"], result["iface"], result["port"])
                          for result in run.results}, {(link, interface, None)})


class OneHost(InterfaceTest):
    def test_a_listener_needs_no_set_up_and_opens_no_socket(self):
        host = Host(self)
        listener = self.listen(host)
        self.assertRegex(listener.err, "127.0.0.1 port 18515, .*this host only.*--iface")
        self.assertEqual(host.udp_sockets(), [])
        for end in (host.tool(f"-- --connect 127.0.0.1 {EVERY_TEST}"), listener):
            self.assert_carried(end, "shm", "lo", TESTS)

    def test_a_client_of_this_host_opens_no_socket(self):
        host, _ = self.two_hosts()
        self.listen(host)
        client = host.tool("-- --connect ::1 --test write-bw --rate 10M --duration 1000")
        client.await_text("Mmsg/s")
        self.assertEqual(host.udp_sockets(), [])
        self.assertIn("over shared memory (shm) on interface lo", client.interrupt().expect(0).out)

    def test_a_listener_has_the_addresses_of_its_interface(self):
        host, _ = self.two_hosts()
        for interface, own, other in (("lo", "127.0.0.1", "192.0.2.1"),
                                      ("eth0", "192.0.2.1", "127.0.0.1"),
                                      ("eth0", "2001:db8::1", "::1")):
            with self.subTest(own):
                listener = self.listen(host, f"--iface {interface}")
                self.assertRegex(host.tool(f"-- --connect {other}").expect(1).err,
                                 "nobody listens .* addresses of its --iface")
                self.assert_carried(host.tool(f"-- --connect {own} {SHORT_RUN}"), "shm", "lo")
                self.assert_carried(listener, "shm", interface)

    def test_two_users_neither_meet_nor_clash(self):
        host = Host(self)
        self.listen(host, user=ANOTHER_USER)
        self.assertIn("a listener must be this user's",
                      host.tool("-- --connect 127.0.0.1").expect(1).err)
        self.listen(host)
        self.assertIn("has a listener already", host.tool("-- --listen").expect(1).err)

    def test_both_ends_in_one_process(self):
        host, _ = self.two_hosts()
        for devices, link, interface in (
                ("-- --iface eth0", "shm", "eth0"),
                ("--vdev rdma_roce0,iface=lo --vdev rdma_roce1,iface=lo --", "shm", "lo"),
                ("--vdev rdma_roce0,iface=lo,shm=0 --", "socket", "lo")):
            with self.subTest(devices):
                run = host.tool(f"{lcores(1)} {devices} {SHORT_RUN}")
                self.assert_carried(run, link, interface)

    def test_csv_names_the_interface(self):
        run = Host(self).tool(f"{lcores(1)} -- --iface lo --csv --test send-lat --iterations 1")
        [row] = csv.DictReader(run.expect(0).out.splitlines())
        self.assertEqual((row["link"], row["iface"]), ("shm", "lo"))

    def test_the_shell(self):
        script = self.folder / "script"
        script.write_text(f"show devices\nstart {SHORT_RUN}\nwait\nstart --iface lo\n")
        run = Host(self).tool(f"{lcores(1)} -- --iface lo --cmdline-file {script}").expect(2)
        self.assertRegex(run.out, "rdma_roce0 .* up .*shared memory .* interface lo")
        self.assertRegex(run.out, '"verified": true, .*"link": "shm"')
        self.assertIn("give --iface and --ip on the command line", run.err)


class TwoHosts(InterfaceTest):
    def run_between(self, hosts, arguments, tests=("write-bw",)):
        listener = self.listen(hosts[0], "--iface eth0")
        for end in (hosts[1].tool(f"-- {arguments}"), listener):
            self.assert_carried(end, "socket", "eth0", tests)

    def test_ipv4(self):
        self.run_between(self.two_hosts(), f"--connect 192.0.2.1 {EVERY_TEST}", TESTS)

    def test_ipv6(self):
        self.run_between(self.two_hosts(), f"--connect 2001:db8::1 {EVERY_TEST}", TESTS)

    def test_a_link_local_address_needs_the_interface(self):
        hosts = self.two_hosts()
        self.assert_one_error(hosts[1].tool("-- --connect fe80::1"), 2, "link-local", "--iface")
        self.run_between(hosts, f"--connect fe80::1 --iface eth0 {SHORT_RUN}")

    def test_the_client_sends_from_the_address_that_its_route_names(self):
        server, client = self.two_hosts()
        server.ip("address add 203.0.113.1/32 dev eth0", "route add 198.51.100.2 via 192.0.2.2",
                  "route add prohibit 192.0.2.2")
        server.ip("neighbour add 192.0.2.2 dev eth0 lladdr 02:00:00:00:00:02")
        client.ip("link set eth0 address 02:00:00:00:00:02", "address add 198.51.100.2/32 dev lo",
                  "route add 203.0.113.1 dev eth0 src 198.51.100.2")
        self.listen(server, "--iface eth0")
        self.assert_carried(client.tool(f"-- --connect 203.0.113.1 {SHORT_RUN}"), "socket", "lo")

    def test_what_is_out_of_reach_says_why(self):
        server, client = self.two_hosts()
        self.listen(server)
        for arguments, phrase in (("192.0.2.1", "serves a network only with --iface"),
                                  ("192.0.2.1 --iface lo", "lo reaches this host only"),
                                  ("127.0.1.1", "nobody listens on that port"),
                                  ("198.51.100.1", "the kernel has no route there")):
            self.assertIn(phrase, client.tool(f"-- --connect {arguments}").expect(1).err)

    def test_a_listener_says_that_its_interface_is_down(self):
        host, _ = self.two_hosts()
        host.ip("link set eth0 down")
        self.assertIn("the interface is down", self.listen(host, "--iface eth0").err)

    def test_another_user_has_the_port(self):
        host, _ = self.two_hosts()
        self.listen(host, "--iface eth0", user=ANOTHER_USER)
        self.assert_one_error(host.tool("-- --listen --iface eth0"), 2, "4791", "another user")

    def test_ip_chooses_among_the_interfaces_addresses(self):
        server, client = self.two_hosts()
        listener = self.listen(server, "--ip 2001:db8::1")
        self.assertIn("listening on 2001:db8::1 port", listener.err)
        self.assert_carried(client.tool(f"-- --connect 2001:db8::1 {SHORT_RUN}"), "socket", "eth0")
        for arguments, phrase in (("--ip 192.0.2.9/24", "give --iface too"),
                                  ("--iface lo --ip 192.0.2.1", "is on eth0"),
                                  ("--iface eth0 --ip 192.0.2.9", "prefix length"),
                                  ("--iface eth0 --ip 192.0.2.9/24", "CAP_NET_RAW")):
            self.assert_one_error(server.tool(f"-- --listen {arguments}"), 2, phrase)

    def test_an_ip_that_the_interface_lacks_is_on_af_packet(self):
        server, client = self.two_hosts()
        listener = self.listen(server, "--iface eth0 --ip 192.0.2.9/24", user=ROOT_USER)
        client.tool(f"-- --connect 192.0.2.9 --iface eth0 --ip 192.0.2.8/24 {SHORT_RUN}",
                    user=ROOT_USER).expect(0)
        self.assertEqual([(result["link"], result["port"], result["verified"])
                          for result in listener.expect(0).results],
                         [("ethernet", "net_af_packet0", True)])

    def test_serve_follows_the_route_to_its_peer(self):
        server, client = self.two_hosts()
        shell = client.tool(f"{lcores(1)} -- --iface eth0 -i", stdin=subprocess.PIPE, bufsize=0)
        with shell.child.stdin as commands:
            commands.write(b"create qp q rdma_roce0 qp-num 0x321\ncreate mr m rdma_roce0 100\n")
            psn = re.search(r"first PSN (\w+)", shell.await_text("key").out)[1]
            serve = server.tool("-- --json --test serve --peer 192.0.2.2 --peer-qp-num 0x321 "
                                f"--peer-psn {psn} --qp-num 0x77 --iterations 1")
            serve.await_text('"rkey"')
            commands.write(b"establish q 192.0.2.1 0x77 0\npost send q m\n")
        shell.expect(0)
        last = serve.expect(0).results[-1]
        self.assertEqual([last[key] for key in ("messages", "bytes", "link", "iface")],
                         [1, 100, "socket", "eth0"])


class Translator(InterfaceTest):
    """The test stands between two hosts, and passes datagrams on from an address of its own."""

    def attach(self, name, network):
        host = Host(self)
        ip(f"link add {name} up type veth peer name eth0 netns {host.pid}")
        ip(f"address add {network}.1/24 dev {name}")
        host.ip(f"address add {network}.2/24 dev eth0", "link set eth0 up")
        host.await_carrier("eth0")
        return host

    def translate(self, public, private):
        outer, inner = (self.enterContext(socket.socket(type=socket.SOCK_DGRAM)) for _ in range(2))
        outer.bind(public)
        done = threading.Event()

        def relay():
            client = None
            while not done.is_set():
                for source in select.select([outer, inner], [], [], 0.05)[0]:
                    datagram, sender = source.recvfrom(65536)
                    if source is outer:
                        client = sender
                        inner.sendto(datagram, private)
                    else:
                        outer.sendto(datagram, client)

        thread = threading.Thread(target=relay)
        thread.start()
        self.addCleanup(thread.join)
        self.addCleanup(done.set)

    def test_the_tool_and_the_library_name_nat(self):
        server, client = self.attach("inside", "198.51.100"), self.attach("outside", "192.0.2")
        self.translate(("192.0.2.1", ROCE_PORT), ("198.51.100.2", ROCE_PORT))
        self.listen(server, "--iface eth0")
        run = client.tool("-- --connect 192.0.2.1").expect(1)
        self.assertRegex(run.err, r"(?m)^rdma_roce0: .*NAT \(reason 12\)")
        self.assertRegex(run.err, "(?m)^dpdk-testrdma: cannot connect .*: NAT on the way")
        script = self.folder / "script"
        script.write_text("create qp q rdma_roce0\nconnect q 192.0.2.1 18515\n")
        shell = client.tool(f"{lcores(1)} -- --iface eth0 --cmdline-file {script}")
        self.assertIn("q: cannot connect: NAT on the way", shell.expect(1).err)
