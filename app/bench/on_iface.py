# SPDX-License-Identifier: BSD-3-Clause
"""The software driver with iface=: beside the kernel's sockets, and beside UCX."""

from pathlib import Path

from links import SECONDS, Link, af_xdp_on_veth, kernel_address
from pairs import BenchError, Goal, Ratios, Result, between, interleave, results_in
from peers import ucx, ucx_rate

# The UDP payloads that carry 64 bytes, and a path MTU of 1024.
WRITE_PACKET, SEND_PACKET, BULK_PACKET = 96, 80, 1040


def ours(veth: Link, link: str, test: str, size: str, options: str = "") -> Result:
    """Shared memory needs both ends in one network namespace."""
    on_socket = link == "socket"
    pair = veth if on_socket else Link(veth.build, veth.server, veth.server)
    server, client = pair.commands("app/dpdk-testrdma")
    ifaces = ("v0", "v1") if on_socket else ("lo", "lo")
    address = kernel_address(0) if on_socket else "127.0.0.1"
    [result] = results_in(between(
        f"{server} --vdev rdma_roce0,iface={ifaces[0]} -- --listen",
        f"{client} --vdev rdma_roce0,iface={ifaces[1]} -- --connect {address} --json "
        f"--duration {SECONDS} --test {test} --size {size} {options}")[1])
    if result["link"] != link:
        raise BenchError(f"{test} went over {result['link']}, not {link}")
    return result


def bare(veth: Link, server_mode: str, client_mode: str, size: int) -> Result:
    server, client = veth.commands("app/bench/dpdk-bench-rdma-sockets")
    [result] = results_in("".join(between(
        f"{server} -- {server_mode} {kernel_address(0)} {size} 0",
        f"{client} -- {client_mode} {kernel_address(0)} {size} {SECONDS}")))
    return result


def on_socket(build: Path) -> bool:
    table = Ratios()
    with af_xdp_on_veth(build) as veth:
        def bulk() -> Result:
            return ours(veth, "socket", "write-bw", "64k")

        def small() -> Result:
            return ours(veth, "socket", "write-bw", "64")

        pairs = interleave(bulk, lambda: bare(veth, "tcp-rx", "tcp-tx", 65536))
        table.compare("64 KiB writes", "kernel TCP", pairs, "gbit_per_s", Goal(1))
        pairs = interleave(bulk, lambda: bare(veth, "rx", "tx", BULK_PACKET))
        table.compare("The same", "bare UDP", pairs, "gbit_per_s")
        pairs = interleave(small, lambda: bare(veth, "rx", "tx", WRITE_PACKET))
        table.compare("64-byte writes", "bare UDP", pairs, "mmsg_per_s", Goal(0.5))
        pairs = interleave(small, lambda: ucx_rate(veth, True, 64, 100000))
        table.compare("The same", "UCX, TCP", pairs, "mmsg_per_s")
        pairs = interleave(lambda: ours(veth, "socket", "send-lat", "64"),
                           lambda: bare(veth, "pong", "ping", SEND_PACKET))
        table.compare("64-byte send latency", "bare UDP", pairs, "p50", Goal(at_most=1.3))
        pairs = interleave(lambda: ours(veth, "socket", "send-lat", "64", "--lazy-ack"),
                           lambda: bare(veth, "pong", "ping", SEND_PACKET))
        table.compare("The same with lazy ACKs", "bare UDP", pairs, "p50")
    return table.show()


def on_shm(build: Path) -> bool:
    table = Ratios()
    peer = "UCX, shared memory"
    with af_xdp_on_veth(build) as veth:
        pairs = interleave(lambda: ours(veth, "shm", "write-bw", "64k"),
                           lambda: ucx(veth, False, "tag_bw", 65536, 50000))
        table.compare("64 KiB writes", peer, pairs, "gbit_per_s", Goal(1.2))
        pairs = interleave(lambda: ours(veth, "shm", "send-bw", "64"),
                           lambda: ucx(veth, False, "tag_bw", 64, 5000000))
        table.compare("64-byte sends", peer, pairs, "mmsg_per_s", Goal(1))
        pairs = interleave(lambda: ours(veth, "shm", "send-lat", "64"),
                           lambda: ucx(veth, False, "tag_lat", 64, 500000))
        table.compare("Their latency", peer, pairs, "p50", Goal(at_most=1.5))
    return table.show()
