# SPDX-License-Identifier: BSD-3-Clause
"""Counts the instructions of a program that labels each stretch of its work for callgrind."""

import re
import tempfile
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterable

from pairs import BenchError, output_of

# System calls go through libc. callgrind's own count of them takes in other threads'.
COPYING = re.compile(r"_*mem(cpy|move|set|cmp)")
DPDK_HEAP = re.compile(r"rte_(z?m|c|re)alloc|rte_free")
SMALL_MEMORY = "--no-huge -m 256 --no-shconf"


@dataclass
class Profile:
    nb_messages: int
    beyond_copying: int = 0  # Instructions in libc, or in DPDK's heap.
    by_object: Counter[str] = field(default_factory=Counter)

    def total(self) -> float:
        return self.by_object.total() / self.nb_messages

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


def profiles_of(command: str, labels: Iterable[str]) -> dict[str, Profile]:
    """The command must dump once for each label, followed by its number of messages."""
    profiles = {}
    with tempfile.TemporaryDirectory() as folder:
        output_of("valgrind -q --tool=callgrind --instr-atstart=no --collect-atstart=no "
                  "--separate-threads=yes "
                  f"--compress-strings=no --callgrind-out-file={folder}/dump {command}", 600)
        for dump in Path(folder).iterdir():
            text = dump.read_text()
            if label := re.search(r"^desc: Trigger: Client Request: (\S+) (\d+)$", text, re.M):
                profiles[label[1]] = read_profile(text, int(label[2]))
    if profiles.keys() != set(labels):
        raise BenchError(f"callgrind counted {sorted(profiles)}")
    return profiles
