# SPDX-License-Identifier: BSD-3-Clause
"""The software driver on memif: beside the bare link, and beside itself under strain."""

import re
import statistics
import threading
from pathlib import Path

from links import Link, memif
from pairs import NB_PAIRS, Goal, Ratios, Result, interleave
from table import Table

# The frames that carry 64 bytes or 4 KiB, with IPv4 and no tag.
WRITE_FRAME, SEND_FRAME, READ_RESPONSE_FRAME, BULK_FRAME = 138, 122, 126, 4154
LONGEST_CALL_FRAME = 1082
LOSS = "--loss 0.1%"


def one_run(link: Link, test: str, size: str, options: str = "",
            server_options: str = "") -> Result:
    [result] = link.testrdma(f"--test {test} --size {size} {options}", server_options)
    return result


def beside_bare_link(build: Path) -> bool:
    table = Ratios()
    with memif(build) as link:
        for name, frame, share in (("write", WRITE_FRAME, 0.75), ("send", SEND_FRAME, 0.6),
                                   ("read", READ_RESPONSE_FRAME, 0.45)):
            pairs = interleave(lambda: one_run(link, f"{name}-bw", "64"),
                               lambda: link.bare_rate(frame))
            table.compare(f"64-byte {name}s", "bare link", pairs, "mmsg_per_s", Goal(share))
        pairs = interleave(lambda: one_run(link, "send-lat", "64"),
                           lambda: link.bare("pong", "ping", SEND_FRAME))
        table.compare("64-byte send latency, median", "bare link", pairs, "p50", Goal(at_most=1.7))
        table.compare("p99", "bare link", pairs, "p99")
        table.compare("p99.9", "bare link", pairs, "p999")
        pairs = interleave(lambda: one_run(link, "send-lat", "64", "--lazy-ack"),
                           lambda: link.bare("pong", "ping", SEND_FRAME))
        table.compare("The median with lazy ACKs", "bare link", pairs, "p50")
        pairs = interleave(lambda: link.engine("calls"),
                           lambda: link.bare("answer", "call", LONGEST_CALL_FRAME))
        table.compare("Requests with replies, mixed sizes, 64 QPs", "bare link", pairs,
                      "mmsg_per_s")
    with memif(build, BULK_FRAME) as link:
        for name in ("write", "read"):
            pairs = interleave(lambda: one_run(link, f"{name}-bw", "64k"),
                               lambda: link.bare_rate(BULK_FRAME))
            table.compare(f"64 KiB {name}s", "bare link", pairs, "gbit_per_s", Goal(0.75))
    return table.show()


def resident_kib(pid: int) -> int:
    status = Path(f"/proc/{pid}/status").read_text()
    return sum(map(int, re.findall(r"^(?:VmRSS|HugetlbPages):\s+(\d+)", status, re.M)))


def connection_rows(link: Link, table: Table) -> None:
    rate = statistics.median(link.testrdma("--test conn-rate")[0]["mmsg_per_s"] * 1e6
                             for _ in range(NB_PAIRS))
    table.add("Connections made and closed a second", f"{rate:,.0f}", "at least 20,000",
              met=rate >= 20000)
    sizes: list[int] = []

    def weigh_listener(pid: int) -> None:
        for delay_s in (2, 6):
            threading.Timer(delay_s, lambda: sizes.append(resident_kib(pid))).start()

    link.testrdma("--test conn-rate --duration 7", watch=weigh_listener)
    growth = sizes[1] - sizes[0]
    table.add("The listener's growth over 4 s of that, KiB", growth, "none", met=growth <= 0)


def under_strain(build: Path) -> bool:
    ratios, others = Ratios(), Table("What", "Figure", "Goal")
    with memif(build) as link:
        pairs = interleave(lambda: one_run(link, "write-bw", "64", "--qps 16384 --duration 1"),
                           lambda: one_run(link, "write-bw", "64"))
        ratios.compare("64-byte writes on 16,384 QPs", "one QP", pairs, "mmsg_per_s", Goal(0.5))
        pairs = interleave(lambda: link.engine("idle 100000"), lambda: link.engine("idle 0"))
        ratios.compare("One QP among 100,000 idle", "none idle", pairs, "mmsg_per_s", Goal(0.95))
        pairs = interleave(lambda: link.engine("churn 1000"), lambda: link.engine("churn 0"))
        ratios.compare("p99 of sends, 1,000 connections a second", "none", pairs, "p99",
                       Goal(at_most=2))
        size = link.engine("weigh")["bytes_beyond_rings"]
        others.add("Bytes of a QP beyond its rings", size, "at most 1152", met=size <= 1152)
        connection_rows(link, others)
    with memif(build, BULK_FRAME) as link:
        pairs = interleave(lambda: one_run(link, "write-bw", "64k", LOSS, LOSS),
                           lambda: one_run(link, "write-bw", "64k"))
        ratios.compare("64 KiB writes, 0.1% lost each way", "no loss", pairs, "gbit_per_s",
                       Goal(0.7))
    return ratios.show() & others.show()
