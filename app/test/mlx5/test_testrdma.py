# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-testrdma's options on the simulator, with the driver of the device that $VDEV names."""

import os
from pathlib import Path

from network import enter_namespace, ip
from programs import TESTRDMA, ProgramTest, require
from variants import Variants

ON_SIMULATOR = Path(__file__).with_name("on-simulator")


class OnSimulator(Variants, ProgramTest):
    def on_device(self, eal, options):
        require(enter_namespace(), "root, to make a network namespace")
        ip("link set lo up")
        return self.start(ON_SIMULATOR, f"{TESTRDMA} {eal} --no-huge -m 64 --no-pci "
                                        f"--vdev {os.environ['VDEV']},ibdev=mlx5_0 -- {options}",
                          env={**os.environ, "MLX5_SIM_DIR": str(self.folder)})
