# SPDX-License-Identifier: BSD-3-Clause
"""Running programs, and comparing ours with a peer in interleaved pairs."""

import json
import os
import shlex
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass
from typing import Any, Callable, Sequence, TypeVar

from table import Table

NB_PAIRS = int(os.environ.get("DPDK_RDMA_PAIRS", "7"))
PATIENCE_S = 120
QUIET_EAL = "--no-pci --no-telemetry --log-level=*:error"
CPUS = sorted(os.sched_getaffinity(0))

Result = dict[str, Any]
T = TypeVar("T")


class BenchError(Exception):
    """A program of a benchmark has failed."""


def output_of(command: str, timeout_s: float = PATIENCE_S) -> str:
    done = subprocess.run(shlex.split(command), capture_output=True, text=True, timeout=timeout_s)
    if done.returncode != 0:
        raise BenchError(f"{command}\nexited with {done.returncode}:\n{done.stdout}{done.stderr}")
    return done.stdout


def results_in(output: str) -> list[Result]:
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


def between(server: str, client: str, ready: str = "listening",
            watch: Callable[[int], None] = lambda pid: None,
            stays_up: bool = False) -> tuple[str, str]:
    """Run a client once its server has printed that. Returns what each printed."""
    with tempfile.TemporaryFile("a+") as log:
        def printed() -> str:
            log.seek(0)
            return log.read()

        process = subprocess.Popen(shlex.split(server), stdout=log, stderr=log)
        try:
            deadline = time.monotonic() + PATIENCE_S
            while ready not in printed():
                if process.poll() is not None or time.monotonic() > deadline:
                    raise BenchError(f"{server}\ndid not start:\n{printed()}")
                time.sleep(0.01)
            watch(process.pid)
            answer = output_of(client)
            if stays_up:
                process.terminate()
            process.wait(PATIENCE_S)
            return printed(), answer
        finally:
            process.kill()
            process.wait()


def interleave(ours: Callable[[], T], theirs: Callable[[], T]) -> list[tuple[T, T]]:
    """Each goes first in every other pair."""
    pairs = []
    for number in range(NB_PAIRS):
        first, second = (theirs(), ours()) if number % 2 else (ours(), theirs())
        pairs.append((second, first) if number % 2 else (first, second))
    return pairs


@dataclass
class Goal:
    at_least: float = 0
    at_most: float = float("inf")

    def __str__(self) -> str:
        if self.at_least:
            return f"at least {self.at_least:g}"
        return f"at most {self.at_most:g}" if self.at_most != float("inf") else ""


def figure(result: Result, key: str) -> float:
    return float(result["latency_us"][key] if key.startswith("p") else result[key])


class Ratios(Table):
    """Medians of each side's figures, and of the pairs' ratios."""

    UNITS = {"mmsg_per_s": "M/s", "gbit_per_s": "Gb/s", "p50": "µs", "p99": "µs", "p999": "µs",
             "us_each": "µs", "bytes_each": "bytes"}

    def __init__(self) -> None:
        super().__init__("Work", "Ours", "Beside", "", "Ratio", "Range", "Goal")

    def compare(self, work: str, peer: str, pairs: Sequence[tuple[Result, Result]], key: str,
                goal: Goal = Goal()) -> None:
        ours, theirs = ([figure(pair[side], key) for pair in pairs] for side in (0, 1))
        ratios = [our / their for our, their in zip(ours, theirs)]
        ratio = statistics.median(ratios)
        style = ",.0f" if key == "bytes_each" else ".3g"
        self.add(work, f"{statistics.median(ours):{style}} {self.UNITS[key]}", peer,
                 f"{statistics.median(theirs):{style}} {self.UNITS[key]}", f"{ratio:.2f}",
                 f"{min(ratios):.2f} to {max(ratios):.2f}", goal,
                 met=goal.at_least <= ratio <= goal.at_most)
