# SPDX-License-Identifier: BSD-3-Clause
"""Runs the benchmarks named, or all: run.py BUILD_FOLDER [NAME...]"""

import sys
from functools import partial
from pathlib import Path
from typing import Callable

import crowds
import first_use
import launched
import mlx5
import net_rdma
import nvme
import on_iface
import on_memif
import paths
import peers
import sizes
import steady
from pairs import BenchError

# Each prints its figures, and returns whether they meet their goals.
BENCHMARKS: dict[str, Callable[[Path], bool]] = {
    "link": on_memif.beside_bare_link,
    "strain": on_memif.under_strain,
    "crowds": crowds.run,
    "socket": on_iface.on_socket,
    "shm": on_iface.on_shm,
    "perftest_shm": partial(launched.beside_testrdma, "shm"),
    "perftest_socket": partial(launched.beside_testrdma, "socket"),
    "threads": launched.with_threads,
    "nvme": nvme.run,
    "paths": paths.run,
    "ucx": peers.beside_ucx,
    "guest": peers.beside_soft_roce,
    "sizes": sizes.run,
    "steady": steady.run,
    "mlx5": mlx5.run,
    "net_rdma": net_rdma.run,
    "first_use": first_use.run,
}


def main(build: str, *names: str) -> int:
    for name in names:
        if name not in BENCHMARKS:
            print(f"bench: no benchmark '{name}'; there are:", *BENCHMARKS, file=sys.stderr)
            return 2
    missed = []
    for name in names or BENCHMARKS:
        print(f"## {name}\n", flush=True)
        try:
            if not BENCHMARKS[name](Path(build)):
                missed.append(name)
        except BenchError as error:
            print(f"bench: {error}", file=sys.stderr)
            missed.append(name)
    if missed:
        print("Goals were missed in:", *missed)
    return 1 if missed else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
