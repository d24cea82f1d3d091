# SPDX-License-Identifier: BSD-3-Clause
"""A device on an interface: what it takes from the kernel, and what it leaves."""

import errno
import os
import re
import sys
import time
from pathlib import Path

from hosts import (
    CLIENT_IP,
    LAUNCHER,
    PINGPONG_PORT,
    PROBE,
    SERVER_IP,
    SERVER_IPV6,
    HostsTest,
    OnOneHost,
)
from programs import require_program
from readiness import rows, statistics

OWN_IP = "192.0.2.101"
OWN_ADDRESS = f"--iface eth0 --ip {OWN_IP}/24"
IDLE_SECONDS = 3
MOST_IDLE_SHARE = 0.02
COUNT_ARP_REPLIES = f"""
import socket, time
raw = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
raw.bind(("eth0", 0x806))
mac = raw.getsockname()[4]
raw.send(b"\\xff" * 6 + mac + bytes.fromhex("0806 0001 0800 0604 0001") + mac
         + socket.inet_aton("{CLIENT_IP}") + bytes(6) + socket.inet_aton("{SERVER_IP}"))
raw.settimeout(30)
count = 0
try:
    while True:
        count += raw.recv(100)[20:22] == b"\\0\\2"
        raw.settimeout(0.3)
except TimeoutError:
    print(count)
"""


def cpu_seconds(pid):
    """Of all its threads, to the nanosecond if the kernel keeps that."""
    tasks = list(Path(f"/proc/{pid}/task").glob("*/schedstat"))
    if tasks:
        return sum(int(task.read_text().split()[0]) for task in tasks) / 1e9
    return sum(map(int, statistics(Path(f"/proc/{pid}/stat"))[11:13])) / os.sysconf("SC_CLK_TCK")


def unreachables_sent(host):
    names, values = (line.split() for line in Path(f"/proc/{host.pid}/net/snmp").read_text()
                     .splitlines() if line.startswith("Icmp:"))
    return int(values[names.index("OutDestUnreachs")])


class RpingTest(HostsTest):
    def rping(self, address, server_device=None, client_device=None, roots=()):
        options = f"-a {address} -C 3 -V -v"
        server = self.server.serve(f"rping -s {options}", device=server_device,
                                   as_root="server" in roots)
        client = self.client.launch(f"rping -c {options}", client_device, "client" in roots)
        self.assert_pings([client.expect(0).out, server.expect(0).out], 3)

    def outlive_server(self, address, error, env=None, **server_options):
        server = self.server.serve("rping -s", **server_options)
        client = self.client.launch(f"{PROBE} outlive_peer {address}", env=env)
        client.await_text("connected")
        server.kill()
        self.assertEqual(client.expect(0).out, f"connected\nstatus {-error}\n")


class Sharing(RpingTest):
    def test_only_the_kernel_answers_arp_and_pings(self):
        self.server.serve("rping -s")
        (self.folder / "arp.py").write_text(COUNT_ARP_REPLIES)
        self.assertEqual(self.client.run(f"{sys.executable} {self.folder}/arp.py"), "1\n")
        for address in (SERVER_IP, SERVER_IPV6):
            output = self.client.run(f"ping -c 3 -i 0.05 -w 30 {address}")
            self.assertIn("3 received, 0% packet loss", output)

    def test_the_kernel_refuses_no_roce_packet(self):
        server = self.server.serve("rping -s -v")
        client = self.client.launch(f"rping -c -a {SERVER_IP} -v").await_text("rdma-ping-99")
        self.assertEqual([unreachables_sent(self.server), unreachables_sent(self.client)], [0, 0])
        self.assertEqual((server.child.poll(), client.child.poll()), (None, None))

    def test_programs_share_the_address_with_each_other_and_the_network(self):
        servers = [self.server.serve(f"rping -s -p {port} -v") for port in (7001, 7002, 7003)]
        for port, server, host in zip((7001, 7002, 7003), servers,
                                      (self.client, self.server, self.client)):
            client = host.launch(f"rping -c -a {SERVER_IP} -p {port} -C 3 -V -v")
            self.assert_pings([client.expect(0).out, server.expect(0).out], 3)

    def test_another_user_is_told_why_it_has_no_device(self):
        self.server.serve("rping -s", as_root=True)
        self.assertRegex(self.server.launch("ibv_devinfo").expect(1).err,
                         "dpdk-rdma-run: .*UDP port 4791 is taken.*another user")

    def test_one_of_the_interfaces_addresses_can_be_chosen(self):
        output = self.server.launch("ibv_devinfo -v", f"--iface eth0 --ip {SERVER_IPV6}/64")
        self.assertEqual(re.findall(r"GID\[.*\]:\s+(\S+),", output.expect(0).out), [SERVER_IPV6])

    def test_the_device_answers_for_an_address_that_the_kernel_lacks(self):
        self.server.serve("rping -s")  # It has the kernel's UDP port.
        self.rping(OWN_IP, server_device=OWN_ADDRESS, roots=["server"])

    def test_a_second_program_on_such_an_address_is_told_why_it_has_no_device(self):
        self.server.serve("rping -s", device=OWN_ADDRESS, as_root=True)
        self.assertIn(f"dpdk-rdma-run: cannot have {OWN_IP}: another process",
                      self.server.launch("ibv_devinfo", OWN_ADDRESS, as_root=True).expect(1).err)

    def test_the_default_gateway_is_used(self):
        self.server.ip("address add 198.51.100.1/24 dev eth0",
                       "route add default via 198.51.100.254")
        self.client.ip("address add 198.51.100.254/32 dev eth0",
                       f"route add default via {SERVER_IP}")
        self.rping("198.51.100.1")
        self.rping("198.51.100.1", client_device=OWN_ADDRESS, roots=["client"])

    def test_an_address_with_no_route_is_not_resolved(self):
        for device in ("--iface eth0", ""):
            self.assertIn("RDMA_CM_EVENT_ADDR_ERROR", self.client.launch(
                "rping -c -a 198.51.100.1 -C 1", device).expect(255).err)

    def test_eal_options_give_the_port_or_the_whole_device(self):
        port = "--vdev net_af_packet0,iface=eth0"
        self.rping(SERVER_IP, client_device=f"--ip 192.0.2.102/24 --eal '{port}'", roots=["client"])
        self.rping(SERVER_IP, client_device=f"--eal '{port} --vdev rdma_roce0,port=0,"
                                            "ip=192.0.2.103/24'", roots=["client"])
        self.rping(SERVER_IP, client_device="--eal '--vdev rdma_roce0,iface=eth0'")

    def test_a_jumbo_link_carries_the_largest_path_mtu(self):
        for host in (self.server, self.client):
            host.ip("link set eth0 mtu 9000")
        command = "ibv_rc_pingpong -g 1 -c -m 4096 -s 100000 -n 40 -e"
        for output in self.converse(command, f"{command} {SERVER_IP}", PINGPONG_PORT):
            self.assertIn("40 iters in", output)

    def watch(self, *arguments):
        return self.server.launch("stdbuf -oL ibv_asyncwatch", *arguments).await_text("event FD")

    def test_the_link_is_reported(self):
        watchers = [self.watch(), self.watch(OWN_ADDRESS, True)]
        for state, event in (("down", "PORT_ERR (10)"), ("up", "PORT_ACTIVE (9)")):
            self.server.ip(f"link set eth0 {state}")
            for watcher in watchers:
                watcher.await_text(f"IBV_EVENT_{event}, port 1")

    def test_addresses_and_the_mtu_are_followed(self):
        probe = self.server.launch(f"{PROBE} watch_port")
        probe.await_text(f"mtu 1024: ::ffff:{SERVER_IP}")
        self.server.ip("link set eth0 mtu 9000", "address flush dev eth0",
                       "address add 198.51.100.7/24 dev eth0")
        probe.await_text("mtu 4096: ::ffff:198.51.100.7\n")

    def test_a_peer_hears_of_a_program_that_exits_connected(self):
        server = self.server.serve("rping -s")
        self.client.launch(f"{PROBE} exit_connected {SERVER_IP}").expect(0)
        server.await_text("DISCONNECT EVENT")

    def test_a_program_hears_of_a_peer_that_was_killed(self):
        self.outlive_server(SERVER_IP, errno.ECONNRESET)

    def test_it_does_so_too_while_another_program_keeps_the_udp_port(self):
        self.server.serve(f"{PROBE} idle")
        self.outlive_server(SERVER_IP, errno.ECONNRESET)

    def test_a_program_gives_up_on_a_killed_peer_that_no_kernel_speaks_for(self):
        self.outlive_server(OWN_IP, errno.ETIMEDOUT, {"DPDK_RDMA_RUN_PEER_TIMEOUT_MS": "3000"},
                            device=OWN_ADDRESS, as_root=True)


class NoOption(OnOneHost, RpingTest):
    def test_a_program_hears_of_a_peer_that_was_killed(self):
        self.outlive_server(self.server_ip, errno.ECONNRESET)

    def test_no_udp_socket_is_opened_and_users_neither_meet_nor_clash(self):
        other = self.server.serve("rping -s -v", as_root=True)
        self.assertEqual(rows(other.child.pid, "udp*"), [])
        self.rping(self.server_ip)
        self.assertEqual((other.child.poll(), other.out), (None, ""))

    def test_programs_pick_ports_that_no_other_has(self):
        # Picked at random, some would clash 49 times in 50.
        for program in [self.server.launch(f"{PROBE} many_listeners") for _ in range(8)]:
            program.await_text("idle")

    def test_a_port_has_one_listener(self):
        self.server.serve("rping -s")
        self.assertIn("Address already in use", self.server.launch("rping -s").expect(255).err)


class OwnAddresses(HostsTest):
    """Each program is process 1 of a PID namespace, as in a container."""

    def launch(self, iface, address, command):
        return self.server.start(f"{require_program('unshare')} --pid --kill-child {LAUNCHER} "
                                 f"--iface {iface} --ip {address}/24 {command}")

    def test_the_ends_of_a_veth_pair_talk_when_started_together(self):
        # DPDK names a port's fanout group by the low 16 bits of its process ID and its index.
        self.server.ip("link add rdma0 index 7 type veth peer name rdma1 index 65543",
                       "link set rdma0 up", "link set rdma1 up")
        server = self.launch("rdma0", "198.51.100.1", "rping -s -v")
        client = self.launch("rdma1", "198.51.100.2", "rping -c -a 198.51.100.1 -C 3 -v")
        self.assert_pings([client.expect(0).out, server.expect(0).out], 3)

    def test_programs_on_one_interface_each_get_all_their_frames(self):
        addresses = ["192.0.2.101", "192.0.2.102"]
        servers = [self.launch("eth0", address, f"stdbuf -oL rdma_server -s {address}")
                   .await_text("start") for address in addresses]
        for address, server in zip(addresses, servers):
            self.client.launch(f"rdma_client -s {address}").expect(0)
            server.expect(0)


class Idle(HostsTest):
    def test_an_idle_program_uses_under_two_percent_of_a_core(self):
        devices = {"no option": "", "--iface": "--iface eth0",
                   "--ip": "--iface eth0 --ip 192.0.2.102/24",
                   "--eal": "--ip 192.0.2.101/24 --eal '--vdev net_af_packet0,iface=eth0'"}
        pids = {name: self.server.launch(f"{PROBE} idle", device, as_root=True)
                .await_text("idle").child.pid for name, device in devices.items()}
        start, before = time.monotonic(), {name: cpu_seconds(pid) for name, pid in pids.items()}
        time.sleep(IDLE_SECONDS)
        shares = {name: (cpu_seconds(pid) - before[name]) / (time.monotonic() - start)
                  for name, pid in pids.items()}
        print({name: f"{share:.2%}" for name, share in shares.items()})
        self.assertLess(max(shares.values()), MOST_IDLE_SHARE, shares)
