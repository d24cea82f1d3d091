# SPDX-License-Identifier: BSD-3-Clause
"""What the software driver does for each message. Nothing here is timed."""

import platform
from pathlib import Path
from typing import NamedTuple

import net_rdma
from callgrind import SMALL_MEMORY, Profile, profiles_of
from links import memif
from on_memif import BULK_FRAME
from pairs import CPUS, QUIET_EAL, BenchError
from table import Table

# Instructions for a message at both ends together, outside the port's driver and the benchmark.
# They hold for gcc 12 on x86-64 with AVX2, where valgrind offers the pclmul kernel.
BUDGETS = {"write": 690, "send": 790, "read": 1130, "bulk": 73000}
TITLES = {"write": "64-byte write", "send": "64-byte send", "read": "64-byte read",
          "bulk": "64 KiB write"}


class Form(NamedTuple):
    title: str
    budget: int
    goal: int


# Every instruction for a message of 64 bytes: both ends, the ring port and the benchmark's loop.
FORMS = {
    "plain": Form("plain", 735, 620),
    "keyed": Form("with a key", 745, 650),
    "inline": Form("inline", 750, 650),
    "single": Form("one post a call", 865, 750),
    "mbuf": Form("an mbuf", 855, 850),
    "pool": Form("received into a pool", 885, 850),
    "mixed": Form("mixed sizes", 900, 900),
    "pieces": Form("two pieces", 965, 1000),
    "spread": Form("one on each of 32 QPs", 3350, 2000),
}


def instructions(build: Path) -> bool:
    table = Table("Message", "Port", "For system calls and the heap", "Ours and libc's", "Budget")
    with memif(build, BULK_FRAME) as link:
        profiles = profiles_of(link.engine_command("count", SMALL_MEMORY), BUDGETS)
    for name, budget in BUDGETS.items():
        profile = profiles[name]
        ours = profile.each("librte_rdma", "libisal", "libc.")
        table.add(TITLES[name], f"{profile.each('memif'):,.0f}", profile.beyond_copying,
                  f"{ours:,.0f}", f"{budget:,}",
                  met=0 < ours <= budget and profile.beyond_copying == 0)
    return table.show()


def forms(build: Path) -> bool:
    """Only the budgets decide the result."""
    table = Table("Form", "For system calls and the heap", "Instructions", "Goal", "Budget")
    command = (f"{build}/app/bench/dpdk-bench-rdma-engine {SMALL_MEMORY} {QUIET_EAL} "
               f"--lcores=0@{CPUS[0]} -- forms")
    # The driver reads the clock, and does a little more in a run that the machine holds up.
    runs = [profiles_of(command, FORMS) for _ in range(3)]
    for name, form in FORMS.items():
        profile = min((profiles[name] for profiles in runs), key=Profile.total)
        count = profile.total()
        table.add(form.title, profile.beyond_copying, f"{count:,.0f}",
                  f"{form.goal:,}{'' if count <= form.goal else ', not reached'}",
                  f"{form.budget:,}", met=0 < count <= form.budget and profile.beyond_copying == 0)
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
    return instructions(build) & forms(build) & net_rdma.instructions(build) & sharing(build)
