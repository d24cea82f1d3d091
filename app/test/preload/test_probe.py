# SPDX-License-Identifier: BSD-3-Clause
"""What the stock programs cannot show, on the default device. Each is a case of verbs-probe."""

import os
import subprocess
from pathlib import Path

from hosts import LAUNCHER, PROBE
from network import enter_namespace
from programs import ProgramTest, known_leaks


class Probe(ProgramTest):
    def passes(self, case):
        enter_namespace()  # Where it can, away from this user's other programs and their ports.
        self.enterContext(known_leaks(Path(__file__).with_name("open_device.lsan")))
        # Leaks count here. ASan trips over the stack of a cancelled thread as it ends its own.
        environment = {**os.environ, "ASAN_OPTIONS": "use_sigaltstack=0"}
        process = self.start(LAUNCHER, f"{PROBE} {case}", env=environment).expect(0)
        self.assertEqual((process.out, process.err), ("passed\n", ""))


for name in subprocess.check_output([PROBE], text=True).split():
    setattr(Probe, f"test_{name}", lambda self, case=name: self.passes(case))
