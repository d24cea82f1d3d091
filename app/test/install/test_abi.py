# SPDX-License-Identifier: BSD-3-Clause
"""devtools/check-abi, on a library that is small enough to build for each change."""

import os
import shutil
import sys

from programs import ROOT, ProgramTest
from user import run

FILES = {
    "rte_rdmadev.h": """
#define RTE_RDMA_CAPA_HIGH (1ULL << 40)
#define RTE_RDMA_LIMIT 56
#define RTE_RDMA_A_FLAG 1
#define RTE_RDMA_B_FLAG 1
#define RTE_RDMA_C_FLAG 2
enum rte_rdma_status {
    RTE_RDMA_GOOD = 0, RTE_RDMA_BAD = 1,
};
struct rte_rdma_conf {
    int depth; int flags;
};
struct rte_rdma_wr {
    int length; int key;
};
int rte_rdma_open_sized(const struct rte_rdma_conf *conf, unsigned long size);
int rte_rdma_close(int id);
static inline int
rte_rdma_open(const struct rte_rdma_conf *conf)
{
    return rte_rdma_open_sized(conf, sizeof(*conf));
}
""",
    "library.c": "int rte_rdma_open_sized() { return 0; }\n"
                 "int rte_rdma_close() { return 0; }\n"
                 "int private() { return 0; }\n",
    "version.map": "V1 { global: rte_rdma_*; local: *; };\nINTERNAL { global: private; };\n",
}


class CheckAbi(ProgramTest):
    def setUp(self):
        super().setUp()
        for part in "devtools", "lib/rdmadev/include", "build/lib":
            (self.folder / part).mkdir(parents=True)
        self.script = shutil.copy(ROOT / "devtools/check-abi", self.folder / "devtools")
        self.check({}, "--update").expect(0)

    def check(self, changes, arguments=""):
        source = self.folder / "lib/rdmadev/include"
        for name, text in FILES.items():
            for old, new in changes.items():
                text = text.replace(old, new)
            (source / name).write_text(text)
        run("cc", "-shared", "-Wl,--version-script=version.map,-soname=librte_rdmadev.so.0",
            "library.c", "-o", self.folder / "build/lib/librte_rdmadev.so", cwd=source)
        return self.start(sys.executable, f"{self.script} {arguments}",
                          env={**os.environ, "DPDK_RDMA_BUILD": str(self.folder / "build")})

    def test_additions_pass(self):
        self.check({
            "int flags;": "int flags; long more;",
            "BAD = 1,": "BAD = 1, RTE_RDMA_WORSE = 2,",
            "#define RTE_RDMA_LIMIT": "#define RTE_RDMA_NEW 3\n#define RTE_RDMA_LIMIT",
            "int rte_rdma_close(int id);": "int rte_rdma_close(int id), rte_rdma_new(void);",
            "int private() {": "int rte_rdma_new() { return 0; }\nint other() {",
        }).expect(0)

    def test_breaks_fail_and_are_named(self):
        for old, new, named in (
            ("int length; int key;", "int key; int length;", "rte_rdma_wr"),
            ("int key;", "int key; int more;", "rte_rdma_wr"),
            ("int depth; int flags;", "int flags; int depth; long more;", "rte_rdma_conf"),
            ("int depth; int flags;", "int depth;", "rte_rdma_conf"),
            ("int flags;", "long flags;", "rte_rdma_conf"),
            ("int rte_rdma_close() { return 0; }", "", "rte_rdma_close"),
            ("int id", "long id", "rte_rdma_close"),
            ("V1", "V2", "V1"),
            ("BAD = 1", "BAD = 2", "RTE_RDMA_BAD"),
            ("LIMIT 56", "LIMIT 57", "RTE_RDMA_LIMIT"),
            ("A_FLAG 1", "A_FLAG 2", "RTE_RDMA_A_FLAG"),
            ("#define RTE_RDMA_A_FLAG 1", "", "RTE_RDMA_A_FLAG"),
            ("<< 40", "<< 41", "RTE_RDMA_CAPA_HIGH"),
        ):
            with self.subTest(old=old, new=new):
                process = self.check({old: new}).expect(1)
                self.assertIn("not compatible", process.err)
                self.assertIn(named, process.out)
