# SPDX-License-Identifier: BSD-3-Clause
"""libmlx5 is optional: the project configures without it, and the verbs driver needs none of it."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
OBJECTS = "drivers/librdma_verbs_objects.a.p"
PKG_CONFIG = """#!/bin/sh
case " $* " in *" libmlx5 "*) exit 1 ;; esac
exec pkg-config "$@"
"""


class WithoutLibmlx5(unittest.TestCase):
    def run_in(self, folder, *command):
        env = {**os.environ, "PKG_CONFIG": f"{folder}/pkg-config"}
        done = subprocess.run(command, cwd=folder, env=env, text=True, capture_output=True)
        self.assertEqual(done.returncode, 0, done.stdout + done.stderr)
        return done.stdout

    def test_configures_and_calls_nothing_of_it(self):
        users = [
            f"{OBJECTS}/rdma_verbs_{source.parent.name}_{source.name}.o"
            for source in ROOT.glob("drivers/rdma/verbs/*/*.c")
            if "mlx5dv" in source.read_text()
        ]
        with tempfile.TemporaryDirectory() as folder:
            Path(folder, "pkg-config").write_text(PKG_CONFIG)
            Path(folder, "pkg-config").chmod(0o755)
            self.run_in(folder, "meson", "setup", ".", ROOT, "-Dtests=disabled", "-Dwerror=true",
                        "-Dman=disabled", "--buildtype=plain",
                        f"-Ddpdk_source={os.environ['DPDK_SOURCE']}")  # fmt: skip
            self.run_in(folder, "ninja", *users)
            self.assertNotIn("mlx5dv", self.run_in(folder, "nm", "--undefined-only", *users))
