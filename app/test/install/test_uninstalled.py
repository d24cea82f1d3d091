# SPDX-License-Identifier: BSD-3-Clause
"""A program that is built against the build folder, with nothing installed."""

import os

from programs import BUILD, ROOT
from user import UserTest, pkg_config, run


class Uninstalled(UserTest):
    def setUp(self):
        super().setUp()
        os.environ["PKG_CONFIG_PATH"] = str(BUILD / "meson-uninstalled")

    def test_helloworld_builds_and_runs(self):
        program = self.folder / "helloworld"
        run("cc", ROOT / "examples/helloworld/main.c", "-o", program,
            *pkg_config("--cflags", "--libs"))
        self.assert_helloworld_greets(program)

    def test_every_public_header_is_found(self):
        headers = [path.name for part in ("lib", "drivers")
                   for path in (ROOT / part).rglob("rte_*.h")
                   if not path.name.startswith("rte_rdmadev_pmd")]
        self.assertIn("rte_pmd_rdma_roce.h", headers)
        run("cc", "-xc", "-fsyntax-only", *pkg_config("--cflags"), "-",
            input="".join(f"#include <{header}>\n" for header in headers))
