# SPDX-License-Identifier: BSD-3-Clause
"""rdma-core's own Python tests, as this system and Debian 13 package them in python3-pyverbs."""

import gzip
import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from hosts import HostsTest, OnOneHost, public_copy
from programs import require, require_program

TESTS = "usr/share/doc/rdma-core/tests"
NB_PASSING_ON_SOFT_ROCE = 86
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "dpdk-rdma"
FETCHED = CACHE / "pyverbs-trixie"


def setUpModule():
    """The cases leave the network behind."""
    if not FETCHED.is_dir() and os.uname().machine == "x86_64":
        CACHE.mkdir(parents=True, exist_ok=True)
        subprocess.run([Path(__file__).with_name("fetch-pyverbs"), FETCHED], stdout=sys.stderr)


class RdmaCore(OnOneHost, HostsTest):
    def setUp(self):
        super().setUp()
        self.public = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.public.chmod(0o755)

    def unpack(self, root):
        """Debian compresses the longer files."""
        require((root / TESTS).is_dir(), f"python3-pyverbs, with {root / TESTS}")
        (self.public / "tests").mkdir()
        for path in (root / TESTS).glob("*.py*"):
            data = path.read_bytes()
            (self.public / "tests" / path.name.removesuffix(".gz")).write_bytes(
                gzip.decompress(data) if path.suffix == ".gz" else data)

    def none_fails(self, python, **env):
        """And as many pass as on Soft-RoCE."""
        env["PATH"] = f"{Path(require_program('rdma')).parent}:/usr/bin:/bin"
        process = self.server.launch(f"{python} -B {self.public}/tests/run_tests.py -v", env=env)
        summary = re.search(r"Ran (\d+) tests.*\s+OK \(skipped=(\d+)\)\s*$", process.expect(0).err)
        self.assertIsNotNone(summary, process)
        # A destructor that fails, as the garbage collector runs it, fails no test.
        self.assertNotIn("Exception ignored", process.err)
        nb_run, nb_skipped = map(int, summary.groups())
        print(f"{nb_run - nb_skipped} of rdma-core's tests passed, and {nb_skipped} were skipped")
        self.assertGreaterEqual(nb_run - nb_skipped, NB_PASSING_ON_SOFT_ROCE)

    def test_this_systems(self):
        self.unpack(Path("/"))
        # Only Debian's own interpreter finds the package.
        self.none_fails("/usr/bin/python3")

    def test_debian_13s(self):
        require(FETCHED.is_dir(), f"Debian 13's packages for x86-64, in {FETCHED}")
        root = shutil.copytree(FETCHED, self.public / "root", symlinks=True)
        self.unpack(root)
        libraries = root / "usr/lib/x86_64-linux-gnu"
        # The programs that the tests start are this system's, and keep its libraries.
        self.none_fails(f"{libraries}/ld-linux-x86-64.so.2 --library-path "
                        f"{libraries}:{public_copy()[1]['LD_LIBRARY_PATH']} "
                        f"{root}/usr/bin/python3.13", PYTHONHOME=f"{root}/usr")

    def test_the_rdma_tool_shows_the_link(self):
        tool = require_program("rdma")
        self.assertEqual(self.server.launch(f"{tool} link").expect(0).out.split(),
                         "link dpdk0/1 state ACTIVE physical_state LINK_UP netdev lo".split())
        self.server.ip("link set lo down")
        self.assertIn("state DOWN", self.server.launch(f"{tool} link").expect(0).out)
