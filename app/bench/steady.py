# SPDX-License-Identifier: BSD-3-Clause
"""What the software driver does for each message on memif. Nothing here is timed."""

import platform
import re
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path

from links import Link, memif
from on_memif import BULK_FRAME
from pairs import BenchError, output_of
from table import Table

# Instructions for a message at both ends together, outside the port's driver and the benchmark.
# They hold for gcc 12 on x86-64 with AVX2, where valgrind offers the pclmul kernel.
BUDGETS = {"write": 720, "send": 790, "read": 1080, "bulk": 78000}
TITLES = {"write": "64-byte write", "send": "64-byte send", "read": "64-byte read",
          "bulk": "64 KiB write"}
# System calls go through libc. callgrind's own count of them takes in other threads'.
COPYING = re.compile(r"_*mem(cpy|move|set|cmp)")
DPDK_HEAP = re.compile(r"rte_(z?m|c|re)alloc|rte_free")
SMALL_MEMORY = "--no-huge -m 256 --no-shconf"


@dataclass
class Profile:
    nb_messages: int
    beyond_copying: int = 0  # Instructions in libc, or in DPDK's heap.
    by_object: Counter[str] = field(default_factory=Counter)

    def each(self, *objects: str) -> float:
        return sum(count for name, count in self.by_object.items()
                   if any(part in name for part in objects)) / self.nb_messages


def read_profile(text: str, nb_messages: int) -> Profile:
    """A line of costs has its position and its instructions; after a call, inclusive."""
    profile = Profile(nb_messages)
    names = {"ob": "", "fn": ""}
    inclusive = False
    for line in text.splitlines():
        key, _, value = line.partition("=")
        if key in names:
            names[key] = value
        elif re.match(r"[-+*\d]", line) and not inclusive:
            instructions = int((line.split() + ["0"])[1])
            profile.by_object[Path(names["ob"]).name] += instructions
            in_libc = "/libc." in names["ob"]
            if DPDK_HEAP.match(names["fn"]) or (in_libc and not COPYING.match(names["fn"])):
                profile.beyond_copying += instructions
        inclusive = key == "calls"
    return profile


def profiles_of(link: Link) -> dict[str, Profile]:
    profiles = {}
    with tempfile.TemporaryDirectory() as folder:
        output_of("valgrind -q --tool=callgrind --instr-atstart=no --collect-atstart=no "
                  "--separate-threads=yes "
                  f"--compress-strings=no --callgrind-out-file={folder}/dump "
                  + link.engine_command("count", SMALL_MEMORY), 600)
        for dump in Path(folder).iterdir():
            text = dump.read_text()
            if label := re.search(r"^desc: Trigger: Client Request: (\S+) (\d+)$", text, re.M):
                profiles[label[1]] = read_profile(text, int(label[2]))
    if profiles.keys() != BUDGETS.keys():
        raise BenchError(f"callgrind counted {sorted(profiles)}")
    return profiles


def instructions(build: Path) -> bool:
    table = Table("Message", "Port", "For system calls and the heap", "Ours and libc's", "Budget")
    with memif(build, BULK_FRAME) as link:
        profiles = profiles_of(link)
    for name, budget in BUDGETS.items():
        profile = profiles[name]
        ours = profile.each("librte_rdma", "libisal", "libc.")
        table.add(TITLES[name], f"{profile.each('memif'):,.0f}", profile.beyond_copying,
                  f"{ours:,.0f}", f"{budget:,}",
                  met=0 < ours <= budget and profile.beyond_copying == 0)
    return table.show()


def sharing(build: Path) -> bool:
    table = Table("Cache lines of two workers", "Count", "Goal")
    if platform.machine() != "x86_64":
        raise BenchError("tracing each access needs x86-64")
    with memif(build) as link:
        # Single steps can take so long that ARP would refresh the neighbour, for all workers.
        lines = link.engine("sharing", SMALL_MEMORY, ",queues=2,neighbour_ms=600000")
    table.add("Written by either", lines["written"], "some", met=lines["written"] > 0)
    table.add("Used by both", lines["shared"], "some", met=lines["shared"] > 0)
    table.add("Used by both, and written", lines["shared_and_written"], "none",
              met=lines["shared_and_written"] == 0)
    return table.show()


def run(build: Path) -> bool:
    return instructions(build) & sharing(build)
