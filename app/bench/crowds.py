# SPDX-License-Identifier: BSD-3-Clause
"""How time and memory grow with the number of peers, and what idle connections cost."""

from pathlib import Path

from pairs import CPUS, QUIET_EAL, Goal, Ratios, Result, interleave, output_of, results_in
from table import Table

FEW, MANY = 5_000, 50_000
MOST_PEERS = 65_536
NB_IDLE, IDLE_S = 100_000, 60


def run(build: Path) -> bool:
    def measure(words: str) -> Result:
        return results_in(output_of(
            f"{build}/app/bench/dpdk-bench-rdma-crowd {QUIET_EAL} --no-huge -m 1024 --no-shconf "
            f"--lcores=0@{CPUS[-1]} -- {words}", 300))[0]

    ratios = Ratios()
    for mode in ("peers", "connections"):
        pairs = interleave(lambda: measure(f"{mode} {MANY}"), lambda: measure(f"{mode} {FEW}"))
        for what, key in (("Time", "us_each"), ("Memory", "bytes_each")):
            ratios.compare(f"{what} for each of {MANY:,} {mode}", f"{FEW:,}", pairs, key,
                           Goal(at_most=1.5))
    peers = measure(f"peers {MOST_PEERS}")
    idle = measure(f"connections {NB_IDLE} {IDLE_S}")
    counts = Table("Count", "Ours", "Goal")
    counts.add(f"ARP requests for each of {MOST_PEERS:,} peers", peers["probes_each"],
               "at most 1.01", met=peers["probes_each"] <= 1.01)
    counts.add(f"Probes a second on {NB_IDLE:,} idle connections", idle["probes_per_s"], "")
    counts.add("Per cent of a core that they take", idle["busy_percent"], "at most 1",
               met=idle["busy_percent"] <= 1)
    return ratios.show() & counts.show()
