# SPDX-License-Identifier: BSD-3-Clause
"""Loading the two mock NICs that have a cable between them."""

import shutil
import tempfile
from pathlib import Path

from programs import BUILD, ProgramTest


class CableTest(ProgramTest):
    def setUp(self):
        super().setUp()
        # EAL refuses a plug-in below a folder that everyone may write to, such as /tmp.
        safe = Path(self.enterContext(tempfile.TemporaryDirectory(dir=Path.home())))
        self.plugin = shutil.copy(BUILD / "app/test/port/libmock_cable.so", safe)

    def cable(self, habits=""):
        return (f"--no-huge --no-pci -d {self.plugin} --vdev net_cable0{habits} "
                f"--vdev net_cable1{habits}")
