# SPDX-License-Identifier: BSD-3-Clause
"""The stock programs of rdma-core, and qperf, between two network namespaces and in one."""

import re

from hosts import PINGPONG_PORT, HostsTest, OnOneHost

QPERF_PORT = 19765
# Most of them can only be timed, in whole seconds.
QPERF_TESTS = ("rc_bi_bw rc_bw rc_lat rc_rdma_read_bw rc_rdma_read_lat rc_rdma_write_bw "
               "rc_rdma_write_lat rc_rdma_write_poll_lat rc_compare_swap_mr rc_fetch_add_mr "
               "ver_rc_compare_swap ver_rc_fetch_add").split()


class Verbs(HostsTest):
    mtu = 1024

    def pingpong(self, kind, options=""):
        command = f"ibv_{kind}_pingpong -g 0 -c -n 50 {options}"
        server, client = self.converse(command, f"{command} {self.server_ip}", PINGPONG_PORT)
        for output, peer in ((server, self.client_ip), (client, self.server_ip)):
            self.assertRegex(output, rf"remote address:.* ::ffff:{peer}")
            self.assertIn("50 iters in", output)
            self.assertNotIn("invalid data", output)

    def test_devinfo_shows_the_interface(self):
        output = self.server.launch("ibv_devinfo -v").expect(0).out
        for line in (r"hca_id:\s+dpdk0", r"state:\s+PORT_ACTIVE", rf"active_mtu:\s+{self.mtu}",
                     r"link_layer:\s+Ethernet", rf"GID\[  0\]:\s+::ffff:{self.server_ip}, RoCE v2",
                     rf"GID\[  1\]:\s+{self.server_ipv6}, RoCE v2"):
            self.assertRegex(output, line)

    def test_rc_pingpong(self):
        self.pingpong("rc", "-s 10000")

    def test_rc_pingpong_by_events_and_the_new_posts(self):
        self.pingpong("rc", "-e -N")

    def test_uc_pingpong(self):
        self.pingpong("uc")

    def test_ud_pingpong(self):
        self.pingpong("ud", "-s 1024")

    def test_srq_pingpong(self):
        self.pingpong("srq")


class Cm(HostsTest):
    def rping(self, address, options=""):
        options = f"-a {address} -C 10 -S 5000 -V -v {options}"
        self.assert_pings(self.converse(f"rping -s {options}", f"rping -c {options}"), 10)

    def test_rping(self):
        self.rping(self.server_ip)

    def test_rping_on_ipv6_with_qps_that_it_sets_up_itself(self):
        self.rping(self.server_ipv6, "-q")

    def test_ucmatose(self):
        for output in self.converse("ucmatose -c 20 -m", f"ucmatose -c 20 -m -s {self.server_ip}"):
            self.assertRegex(output, r"(?s)data transfers complete.*return status 0")

    def test_udaddy(self):
        for output in self.converse("udaddy -c 3", f"udaddy -c 3 -s {self.server_ip}"):
            self.assertRegex(output, r"(?s)data transfers complete.*return status 0")

    def test_rdma_server_and_client(self):
        server, client = self.converse("rdma_server", f"rdma_client -s {self.server_ip}")
        self.assertIn("rdma_server: end 0", server)
        self.assertIn("rdma_client: end 0", client)


class VerbsOnOneHost(OnOneHost, Verbs):
    mtu = 4096


class CmOnOneHost(OnOneHost, Cm):
    pass


class Qperf(HostsTest):
    """Its server forks for each test, and each child starts an engine."""

    def qperf(self, tests):
        self.server.serve("qperf", QPERF_PORT)
        client = self.client.launch(f"qperf {self.server_ip} -cm1 -t 1 {' '.join(tests)}")
        results = re.findall(r"(?m)^(\w+):\n\s+\w+\s+=\s+[\d.]*[1-9]", client.expect(0).out)
        self.assertEqual((results, client.err), (tests, ""), client)

    def test_rc_tests(self):
        self.qperf(QPERF_TESTS)
