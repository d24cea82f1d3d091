# SPDX-License-Identifier: BSD-3-Clause
"""The NVMe target's reads on one core, beside bare writes of the same size over the same link."""

import tempfile
from pathlib import Path

from links import SECONDS, Link, af_xdp_on_veth, kernel_address
from on_iface import ours
from pairs import Ratios, Result, between, interleave, results_in

READ_SIZE = 4096
NB_PLACES = 16384


def reads(veth: Link, link: str, disk: str) -> Result:
    on_socket = link == "socket"
    pair = veth if on_socket else Link(veth.build, veth.server, veth.server)
    target = pair.commands("examples/dpdk-nvme-target")[0]
    host = pair.commands("app/bench/dpdk-bench-rdma-nvme-host")[1]
    ifaces = ("v0", "v1") if on_socket else ("lo", "lo")
    address = kernel_address(0) if on_socket else "127.0.0.1"
    [result] = results_in(between(
        f"{target} --vdev rdma_roce0,iface={ifaces[0]} -- {disk}",
        f"{host} --vdev rdma_roce0,iface={ifaces[1]} -- {address} {SECONDS}", stays_up=True)[1])
    return result


def run(build: Path) -> bool:
    table = Ratios()
    with af_xdp_on_veth(build) as veth, tempfile.NamedTemporaryFile() as disk:
        for place in range(NB_PLACES):
            disk.write(place.to_bytes(READ_SIZE, "little"))
        disk.flush()
        for link, title in ("shm", "shared memory"), ("socket", "a socket"):
            pairs = interleave(lambda: reads(veth, link, disk.name),
                               lambda: ours(veth, link, "write-bw", "4k"))
            table.compare(f"4 KiB reads through {title}", "4 KiB writes", pairs, "mmsg_per_s")
    return table.show()
