# SPDX-License-Identifier: BSD-3-Clause
"""rdma-core's own Python tests, from the package python3-pyverbs."""

import gzip
import os
import re
from pathlib import Path

from hosts import LAUNCHER
from programs import ProgramTest, require

INSTALLED = Path("/usr/share/doc/rdma-core/tests")
NB_PASSING_ON_SOFT_ROCE = 86


class RdmaCore(ProgramTest):
    def unpack(self):
        """Debian compresses the longer files."""
        require(INSTALLED.is_dir(), f"python3-pyverbs, with {INSTALLED}")
        for path in INSTALLED.glob("*.py*"):
            data = path.read_bytes()
            (self.folder / path.name.removesuffix(".gz")).write_bytes(
                gzip.decompress(data) if path.suffix == ".gz" else data)

    def adapt_newer_tests(self):
        """Those of rdma-core 56 ask the kernel, which does not know the device."""
        (self.folder / "rdma").write_text("#!/bin/sh\necho []\n")
        (self.folder / "rdma").chmod(0o755)
        with open(self.folder / "utils.py", "a") as utils:
            utils.write("\ndef get_pkey_from_kernel(device, port=1, index=0): return 0xffff\n")

    def test_none_fails_and_as_many_pass_as_on_soft_roce(self):
        self.unpack()
        if "def get_pkey_from_kernel" in (self.folder / "utils.py").read_text():
            self.adapt_newer_tests()
        # Only Debian's own interpreter finds the package.
        process = self.start(LAUNCHER, "/usr/bin/python3 -B run_tests.py", cwd=self.folder,
                             env={**os.environ, "PATH": f"{self.folder}:{os.environ['PATH']}"})
        summary = re.search(r"Ran (\d+) tests.*\s+OK \(skipped=(\d+)\)\s*$", process.expect(0).err)
        self.assertIsNotNone(summary, process)
        nb_run, nb_skipped = map(int, summary.groups())
        print(f"{nb_run - nb_skipped} of rdma-core's tests passed, and {nb_skipped} were skipped")
        self.assertGreaterEqual(nb_run - nb_skipped, NB_PASSING_ON_SOFT_ROCE)
