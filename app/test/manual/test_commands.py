# SPDX-License-Identifier: BSD-3-Clause
"""The README's commands and the recipes' code, as they are printed."""

import re
import subprocess

from programs import BUILD, ROOT, ProgramTest, lcores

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


class Commands(ProgramTest):
    def test_readme(self):
        lines = "".join(blocks("README.md", "sh")).splitlines()
        # This suite runs under that one.
        commands = [line for line in lines if not line.startswith("devtools/test ")]
        self.assertEqual(len(commands), len(lines) - 1)
        self.assertGreaterEqual(len(commands), 3)
        for command in commands:
            with self.subTest(command):
                script = self.folder / "command"
                script.write_text(re.sub(r"(?<![\w/])build/", f"{BUILD}/", command))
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
