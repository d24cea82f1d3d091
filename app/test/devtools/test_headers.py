# SPDX-License-Identifier: BSD-3-Clause
"""devtools/fetch-dpdk-headers, when apt's mirror lacks the source of the installed DPDK."""

import os
import subprocess
import tempfile
import unittest
from pathlib import Path

FETCH = Path(__file__).resolve().parents[3] / "devtools" / "fetch-dpdk-headers"
HEADERS = ["lib/eal/include/bus_driver.h", "lib/ethdev/ethdev_driver.h",
           "lib/ethdev/rte_flow_driver.h", "drivers/bus/vdev/bus_vdev_driver.h"]


class NoSource(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.target = self.folder / "my headers"
        for name, body in ("dpkg-query", "printf 24.11.3-1~deb13u1"), ("apt-get", "exit 100"):
            (self.folder / name).write_text(f"#!/bin/sh\n{body}\n")
            (self.folder / name).chmod(0o755)

    def call(self, *words):
        return subprocess.run(words, cwd=self.folder, capture_output=True, text=True,
                              env={**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}"})

    def make_release(self, version):
        for name in "VERSION", *HEADERS:
            file = self.folder / "dpdk-stable" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(f"{version}\n")
        self.call("tar", "-cJf", f"dpdk-{version}.tar.xz", "dpdk-stable").check_returncode()

    def test_the_steps_in_the_error_finish_the_job(self):
        failed = self.call(FETCH, self.target)
        self.assertEqual(failed.returncode, 1)
        download, unpack = (line for line in failed.stderr.splitlines() if line.startswith(" "))
        self.assertRegex(download, r"wget https://\S+/dpdk-24\.11\.3\.tar\.xz$")
        self.make_release("24.11.3")
        self.call("bash", "-c", unpack).check_returncode()
        self.assertEqual([name for name in HEADERS if not (self.target / name).is_file()], [])
        self.call(FETCH, self.target).check_returncode()

    def test_another_release_is_refused(self):
        self.make_release("24.11.4")
        refused = self.call(FETCH, self.target, "dpdk-24.11.4.tar.xz")
        self.assertEqual(refused.returncode, 1)
        self.assertIn("is DPDK 24.11.4, and 24.11.3 is installed", refused.stderr)
        self.assertFalse(self.target.exists())
