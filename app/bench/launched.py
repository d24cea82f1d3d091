# SPDX-License-Identifier: BSD-3-Clause
"""Programs of libibverbs under dpdk-rdma-run: beside dpdk-testrdma, and with more threads."""

import time
from functools import partial
from pathlib import Path

from links import SECONDS, Link, af_xdp_on_veth, kernel_address
from on_iface import ours
from pairs import (CPUS, PATIENCE_S, BenchError, Goal, Ratios, Result, between, interleave,
                   output_of, results_in)
from peers import perftest_results

# For each link, about half a second's worth of small writes and of large ones.
ITERATIONS = {"shm": (8_000_000, 100_000), "socket": (2_000_000, 20_000)}
# dpdk-testrdma's own numbers of writes in flight, and for each completion.
SAME_DEPTH = "-t 512 -Q 32"


def perftest(veth: Link, link: str, options: str) -> Result:
    def command(end: int) -> str:
        on_socket = link == "socket"
        prefix = (veth.client if on_socket and end == 1 else veth.server).prefix
        return (f"{prefix} taskset -c {CPUS[end]} stdbuf -oL {veth.build}/app/dpdk-rdma-run "
                f"--iface {f'v{end}' if on_socket else 'lo'} "
                f"ib_write_bw -F --noPeak -x 0 {options}")

    address = kernel_address(0) if link == "socket" else "127.0.0.1"
    _, printed = between(command(0), f"{command(1)} {address}", ready="Waiting")
    results = perftest_results(printed)
    if len(results) != 1:
        raise BenchError(f"no result from ib_write_bw:\n{printed}")
    return results[0]


def await_carrier(veth: Link) -> None:
    """The kernel reports it up to a second late, and perftest refuses a port that is down."""
    deadline = time.monotonic() + PATIENCE_S
    for index, end in enumerate((veth.server, veth.client)):
        while "state UP" not in output_of(f"{end.prefix} ip link show v{index}"):
            if time.monotonic() > deadline:
                raise BenchError("the veth pair stays down")
            time.sleep(0.05)


def beside_testrdma(link: str, build: Path) -> bool:
    table = Ratios()
    nb_small, nb_large = ITERATIONS[link]
    with af_xdp_on_veth(build) as veth:
        await_carrier(veth)
        for work, size, options, key in (
                ("64-byte writes", 64, f"-n {nb_small}", "mmsg_per_s"),
                (f"The same with `{SAME_DEPTH}`", 64, f"-n {nb_small} {SAME_DEPTH}", "mmsg_per_s"),
                ("64 KiB writes", 65536, f"-n {nb_large}", "gbit_per_s")):
            pairs = interleave(partial(perftest, veth, link, f"-s {size} {options}"),
                               partial(ours, veth, link, "write-bw", str(size)))
            table.compare(work, "dpdk-testrdma", pairs, key, Goal(0.7))
    return table.show()


def with_threads(build: Path) -> bool:
    def rate(nb_threads: int) -> Result:
        [result] = results_in(output_of(
            f"unshare --net sh -c 'ip link set lo up && exec {build}/app/dpdk-rdma-run "
            f"{build}/app/bench/dpdk-bench-rdma-verbs-threads {nb_threads} {SECONDS}'"))
        return result

    table = Ratios()
    table.compare("64-byte writes, two threads", "one thread",
                  interleave(lambda: rate(2), lambda: rate(1)), "mmsg_per_s", Goal(1.6))
    return table.show()
