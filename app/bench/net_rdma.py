# SPDX-License-Identifier: BSD-3-Clause
"""What net_rdma, with software RSS on four queues, adds to the work of a bare port."""

import subprocess
from pathlib import Path
from statistics import median
from typing import NamedTuple

from callgrind import SMALL_MEMORY, profiles_of
from pairs import CPUS, QUIET_EAL
from table import Table

NB_PAIRS = 15
NB_FRAMES = 4_000_000
MEMORIES = {"huge": ["--in-memory"], "4 KiB": ["--no-huge", "-m", "256", "--no-shconf"]}


class Case(NamedTuple):
    ip_version: int
    size: int
    pages: str
    goal: int | None = None  # The most nanoseconds that may be added.


CASES = [Case(4, 64, "huge", 20), Case(4, 64, "4 KiB", 20), Case(6, 64, "huge"),
         Case(4, 1500, "huge")]

KINDS = {"ipv4": "IPv4", "ipv6": "IPv6", "tagged-ipv4": "IPv4 in VLANs",
         "tagged-ipv6": "IPv6 in VLANs", "both": "IPv4 and IPv6 by turns"}
COUNTED_SIZE = 68  # The shortest frame with its tag, which has room for IPv6 and UDP.
MOST_BESIDE_IPV4 = 1.3
MOST_FOR_BOTH = 1.36  # A burst is read once for each version.


def instructions(build: Path) -> bool:
    table = Table("Frame", "Instructions that net_rdma adds", "Beside IPv4", "Goal")
    profiles = profiles_of(f"{build}/app/bench/dpdk-bench-net-rdma {SMALL_MEMORY} {QUIET_EAL} "
                           f"--lcores=0@{CPUS[0]} -- count {COUNTED_SIZE} 32768", ["bare", *KINDS])
    added = {kind: profiles[kind].total() - profiles["bare"].total() for kind in KINDS}
    for kind, title in KINDS.items():
        ratio = added[kind] / added["ipv4"]
        most = MOST_FOR_BOTH if kind == "both" else MOST_BESIDE_IPV4
        table.add(title, f"{added[kind]:.0f}", f"{ratio:.2f}", f"at most {most}", met=ratio <= most)
    return table.show()


def measure(build: Path, case: Case) -> list[tuple[float, float]]:
    """Nanoseconds a frame, of the bare port and of net_rdma, for each pair of runs."""
    output = subprocess.check_output(
        [build / "app/bench/dpdk-bench-net-rdma", *MEMORIES[case.pages], *QUIET_EAL.split(),
         f"--lcores=0@{CPUS[-1]}", "--",
         *map(str, (case.ip_version, case.size, NB_PAIRS, NB_FRAMES))],
        text=True, timeout=600)
    return [(float(bare), float(ours)) for bare, ours in map(str.split, output.splitlines())]


def run(build: Path) -> bool:
    table = Table("Frame, bytes", "Pages", "Bare port, ns", "net_rdma, ns", "Added, ns", "Range",
                  "Goal")
    for case in CASES:
        pairs = measure(build, case)
        added = [ours - bare for bare, ours in pairs]
        table.add(f"{case.size}, IPv{case.ip_version}", case.pages,
                  *(f"{median(times):.1f}" for times in (*zip(*pairs), added)),
                  f"{min(added):.1f} to {max(added):.1f}",
                  f"at most {case.goal}" if case.goal else "",
                  met=case.goal is None or median(added) <= case.goal)
    return table.show()
