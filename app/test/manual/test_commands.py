# SPDX-License-Identifier: BSD-3-Clause
"""The manual's first commands and the recipes' code, as they are printed."""

import os
import re
import shlex
import subprocess
import time

import roce
from network import enter_namespace
from programs import BUILD, PATIENCE_S, ROOT, ProgramTest, lcores, require

FPGA_FRAME = """
int main(int argc, char **argv) {
    const int16_t dev_id = 0;
    rte_eal_init(argc, argv);
    struct rte_rdma_worker *worker = rte_rdma_worker_create(dev_id, NULL);
    struct rte_rdma_cq *cq = rte_rdma_cq_create(worker, NULL);
    %s
    return rte_rdma_dump(dev_id, stdout) != 0 || rte_rdma_close(dev_id) != 0;
}
"""
PIPELINE_FRAME = """
void loop(struct rte_rdma_worker *worker, uint16_t port_id, uint16_t queue_id, int running,
          void (*forward)(struct rte_mbuf **, uint16_t)) {
    %s
}
"""
HEADERS = ("rte_debug.h", "rte_eal.h", "rte_ethdev.h", "rte_pmd_rdma_roce.h", "rte_rdmadev.h")


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```$", (ROOT / page).read_text(), re.M | re.S)


def in_this_build(command):
    return re.sub(r"(?<![\w/])build/", f"{BUILD}/", command)


class Commands(ProgramTest):
    def test_readme(self):
        lines = "".join(block for block in blocks("README.md", "sh")
                        if "--listen" not in block).splitlines()
        # This suite runs under that one.
        commands = [line for line in lines if not line.startswith("devtools/test ")]
        self.assertEqual(len(commands), len(lines) - 1)
        self.assertGreaterEqual(len(commands), 3)
        for command in commands:
            with self.subTest(command):
                script = self.folder / "command"
                script.write_text(in_this_build(command))
                self.assertNotEqual(self.start("bash", str(script), cwd=ROOT).expect(0).out, "")

    def test_recipes(self):
        fpga, pipeline = blocks("doc/recipes.md", "c")
        source, program = self.folder / "recipes.c", self.folder / "recipes"
        source.write_text("".join(f"#include <{header}>\n" for header in HEADERS)
                          + FPGA_FRAME % fpga + PIPELINE_FRAME % pipeline)
        dpdk = subprocess.check_output(["pkg-config", "--cflags", "--libs", "libdpdk"], text=True)
        self.start("cc", f"-Wall -Werror -o {program} {source} -I{ROOT}/lib/rdmadev/include "
                         f"-I{ROOT}/drivers/rdma/roce -L{BUILD}/lib -L{BUILD}/drivers "
                         f"-Wl,-rpath,{BUILD}/lib:{BUILD}/drivers -lrte_rdmadev -lrte_rdma_roce "
                         f"{dpdk}").expect(0)
        run = self.start(program, f"{lcores(1)} --no-huge -m 256 --no-shconf --no-pci "
                                  "--no-telemetry --vdev rdma_roce0,ip=192.0.2.1/24").expect(0)
        self.assertIn("qp_num=0x77 type=UC state=RTS dest=192.0.2.2 dest_qp_num=0x321", run.out)
        self.assertRegex(run.out, "remote_addr=0 .* rkey=0xabcd00")


class TwoTerminals(ProgramTest):
    """A port on lo has one owner in a network namespace, so these have their own."""

    def pair(self, server, client, settings="", ready="listening on"):
        def start(command):
            script = f"{settings}\nexec {in_this_build(command)}"
            return self.start("bash", f"-c {shlex.quote(script)}", cwd=self.folder)

        require(enter_namespace(), "root, to make a network namespace")
        return start(server).await_text(ready), start(client)

    def example(self, name, **options):
        require({0, 1} <= os.sched_getaffinity(0), "CPUs 0 and 1")
        page = (ROOT / "doc/examples.md").read_text().replace("\\\n", "")
        settings = "\n".join(re.findall(r"(?m)^    ([A-Z]+=.*)", page))
        commands = re.search(rf"(?m)^    (build/examples/dpdk-{name} .*)\n    (.*)", page)
        return self.pair(*commands.groups(), settings, **options)

    def test_readme(self):
        [block] = [block for block in blocks("README.md", "sh") if "--listen" in block]
        for end in self.pair(*block.splitlines()):
            self.assertRegex(end.expect(0).out, r"(?s)over shared memory.*write-bw.*verified")

    def test_guide(self):
        for end in self.pair(*blocks("doc/guide.md", "sh")[0].splitlines()):
            self.assertIn("success: hello, world", end.expect(0).out)

    def test_helloworld(self):
        for end in self.example("helloworld"):
            self.assertIn("success: hello, world", end.expect(0).out)

    def test_rping(self):
        server, client = self.example("rping")
        self.assertEqual(client.expect(0).out.count("ping data: rdma-ping-"), 3)
        server.expect(0)

    def test_kv(self):
        server, client = self.example("kv")
        self.assertEqual(client.expect(0).out, "green\n")
        server.interrupt().expect(0)

    def test_daq_receiver(self):
        receiver, fpga = self.example("daq-receiver", ready="receiving on")
        self.assertIn("sent 100 blocks", fpga.expect(0).out)
        self.assertEqual(receiver.expect(0).out, "saved 0-99\n")

    def test_capture_to_remote(self):
        (self.folder / "app").symlink_to(ROOT / "app")
        frames = roce.read_pcap(ROOT / "app/test/captures/uc.pcap")
        saver, capturer = self.example("capture-to-remote")
        capturer.await_text("capturing from")
        size = 24 + sum(16 + len(frame) for frame in frames)  # With pcap's headers.
        deadline = time.monotonic() + PATIENCE_S
        while (self.folder / "copy.pcap").stat().st_size < size:
            self.assertLess(time.monotonic(), deadline, capturer)
            time.sleep(0.02)
        capturer.interrupt().expect(0)
        saver.expect(0)
        self.assertEqual(roce.read_pcap(self.folder / "copy.pcap"), frames)
