# SPDX-License-Identifier: BSD-3-Clause
"""The recipes, step by step as they are printed."""

import time

from network import ip
from printed import PrintedTest, blocks, command
from programs import PATIENCE_S

RECIPES = "doc/howto/recipes.md"
PIPELINES = "doc/howto/pipelines.md"


class Recipes(PrintedTest):
    def compile(self, page):
        self.shell(command(page, "cc "), before=command(page, "export ")).expect(0)

    def send_as_fpga(self, peer):
        sender = self.shell(command(RECIPES, "build/app/dpdk-testrdma -- --test fpga"), host=peer)
        self.assertIn("sent 10 blocks", sender.expect(0).out)

    def test_linux_host(self):
        """The launcher stands in for the peer's RDMA device. The lab has a real Linux peer."""
        peer = self.second_host("eth1")
        server = self.shell("build/app/dpdk-rdma-run --iface eth1 rping -s", host=peer)
        client = self.retry(command(RECIPES, "build/examples/dpdk-rping"), server)
        self.assertEqual(client.out.count("ping data: rdma-ping-"), 3)

    def test_fpga_with_the_tool(self):
        peer = self.second_host("eth1")
        line = command(RECIPES, "build/app/dpdk-testrdma -- --test serve")
        target = self.shell(f"{line} --iterations 10").await_text("serving on")
        self.send_as_fpga(peer)
        self.assertIn("10 messages", target.expect(0).out)
        check = self.shell(command(RECIPES, "build/app/dpdk-testrdma -- --check-pcap"))
        self.assertIn("640", check.expect(0).out.splitlines()[-1])

    def test_fpga_with_the_program(self):
        peer = self.second_host("eth1")
        self.compile(RECIPES)
        receiver = self.shell(command(RECIPES, "./fpga")).await_text("waiting for writes")
        self.send_as_fpga(peer)
        self.assertEqual(receiver.await_text("block 9").out.splitlines()[1:],
                         [f"block {number}: 65536 bytes at {number * 65536:#x}".replace("0x0", "0")
                          for number in range(10)])

    def test_shared_port(self):
        self.no_ports()
        self.compile(PIPELINES)
        self.shell(command(PIPELINES, "ip link add")).expect(0)
        self.addCleanup(ip, "link delete veth0")
        for start in "ip link set", "ip address add":
            self.shell(command(PIPELINES, start)).expect(0)
        server = self.shell(command(PIPELINES, "./shared_port")).await_text("listening on")
        for end in self.shell(command(PIPELINES, "build/examples/dpdk-helloworld")), server:
            self.assertIn("success: hello, world", end.expect(0).out)

    def test_stock_programs(self):
        self.no_ports()
        server, client = blocks("doc/howto/stock-programs.md", "sh")[0].splitlines()
        client = self.retry(client, self.shell(server))
        self.assertEqual(client.out.count("ping data: rdma-ping-"), 3)

    def retry(self, line, server):
        """The stock server does not say when it listens."""
        deadline = time.monotonic() + PATIENCE_S
        while (client := self.shell(line)).child.wait(PATIENCE_S) != 0:
            self.assertIsNone(server.child.poll(), f"{server}{client}")
            self.assertLess(time.monotonic(), deadline, client)
        return client
