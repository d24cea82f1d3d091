# SPDX-License-Identifier: BSD-3-Clause
"""Where the programs are, and where logs and captures go."""

import os
from pathlib import Path

BUILD = Path(os.environ["LAB_BUILD"])
DPDK_PEER = BUILD / "app/test/lab/dpdk-peer"
LINUX_PEER = BUILD / "app/test/lab/linux-peer"
DPDK_RPING = BUILD / "examples/dpdk-rping"
NVME_TARGET = BUILD / "examples/dpdk-nvme-target"
HELLOWORLD = BUILD / "examples/dpdk-helloworld"
TESTRDMA = BUILD / "app/dpdk-testrdma"
RDMA_RUN = BUILD / "app/dpdk-rdma-run"
OUTPUT = BUILD / "app/test" / os.environ["LAB_SUITE"] / "output"
RXE_GUEST = Path(__file__).resolve().parent.parent / "rxe-guest"
