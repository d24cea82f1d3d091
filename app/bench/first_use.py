# SPDX-License-Identifier: BSD-3-Clause
"""How long a program under dpdk-rdma-run takes to open its device and end."""

import statistics
import time
from pathlib import Path

from pairs import Goal, interleave, output_of
from table import Table

GOAL = Goal(at_most=100)


def milliseconds(command: str) -> float:
    started = time.perf_counter()
    output_of(command)
    return 1000 * (time.perf_counter() - started)


def run(build: Path) -> bool:
    """The peer is the same device on the shared DPDK, started as any DPDK program is."""
    launcher = build / "app/dpdk-rdma-run"
    pairs = interleave(
        lambda: milliseconds(f"{launcher} ibv_devinfo"),
        lambda: milliseconds(f"{launcher} --eal '--vdev rdma_roce0,iface=lo' ibv_devinfo"))
    ours, theirs = (statistics.median(side) for side in zip(*pairs))
    ratio = statistics.median(our / their for our, their in pairs)
    table = Table("Work", "Ours", "With `--eal`", "Ratio", "Goal")
    table.add("`ibv_devinfo`", f"{ours:.0f} ms", f"{theirs:.0f} ms", f"{ratio:.2f}", f"{GOAL} ms",
              met=ours <= GOAL.at_most)
    return table.show()
