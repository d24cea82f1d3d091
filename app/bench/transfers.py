# SPDX-License-Identifier: BSD-3-Clause
"""Bulk transfers into one host, by RDMA or by TCP, and what they achieve."""

import sys
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from networks import Host, Network, Program
from pairs import CPUS, QUIET_EAL, Result

OURS, TCP = ("write", "read"), ("cubic", "bbr")
MESSAGES_IN_FLIGHT = 64  # From each sender, or one on each QP if that is more.
PATH_MTU = 1024
DRAIN_S = 40  # Longer than a QP takes to give up.
SOCKET_DEVICE = "--vdev rdma_roce0,iface=v0,shm=0"


def rdma_command(build: Path, program: str, megabytes: int, device: str) -> str:
    cpus = ",".join(map(str, CPUS))
    return (f"{build}/app/bench/dpdk-bench-rdma-{program} --lcores=0@({cpus}) --no-huge "
            f"-m {megabytes} --no-shconf {QUIET_EAL} {device} --")


@dataclass
class Outcome:
    mbps_by_sender: list[float]
    resent: float  # The share of the packets sent.
    nb_failed: int
    reports: list[Result]

    @property
    def mbps(self) -> float:
        return sum(self.mbps_by_sender)

    @property
    def jain_index(self) -> float:
        squares = sum(mbps ** 2 for mbps in self.mbps_by_sender)
        return self.mbps ** 2 / (len(self.mbps_by_sender) * squares) if squares else 0


@dataclass
class Setup:
    nb_qps: int = 1  # Or TCP connections, from each sender.
    by_hand: bool = False
    has_bystander: bool = False  # At the passive end.
    on_port: bool = False  # The passive end is on an AF_PACKET port.


class Transfer:
    """Data goes to the first host. With reads that is the active end, and else the passive one."""

    def __init__(self, network: Network, hosts: list[Host], contender: str, setup: Setup) -> None:
        self.network, self.contender, self.setup = network, contender, setup
        reads = contender == "read"
        ends = [self.start_end(host, (host is hosts[0]) == reads) for host in hosts]
        for end in ends:
            end.answer()
        self.sink, *self.sources = ends
        self.active = [self.sink] if reads else self.sources
        self.passive = self.sources if reads else [self.sink]
        for host, source in zip(hosts[1:], self.sources):
            for _ in range(setup.nb_qps):
                if reads:
                    self.connect(self.sink, source, host)
                else:
                    self.connect(source, self.sink, hosts[0])

    def start_end(self, host: Host, is_active: bool) -> Program:
        if self.contender in TCP:
            script = Path(__file__).with_name("tcp_end.py")
            return self.network.start(host.namespace, f"{sys.executable} {script} {self.contender}")
        device = SOCKET_DEVICE
        if self.setup.on_port and not is_active:
            self.network.take_address(host)
            device = ("--vdev net_af_packet0,iface=v0 "
                      f"--vdev rdma_roce0,port=net_af_packet0,ip={host.address}/24")
        words = [rdma_command(self.network.build, "end", 512, device),
                 self.contender if is_active else "target",
                 str(max(MESSAGES_IN_FLIGHT // self.setup.nb_qps, 1)),
                 "bystander" if self.setup.has_bystander and not is_active else ""]
        return self.network.start(host.namespace, " ".join(words))

    def connect(self, active: Program, passive: Program, passive_host: Host) -> None:
        if self.setup.by_hand and self.contender in OURS:
            cards = [end.ask("make")["card"] for end in (active, passive)]
            active.ask(f"join {cards[1]}")
            passive.ask(f"join {cards[0]}")
        else:
            active.ask(f"connect {passive_host.address}")

    def start(self) -> None:
        ask_all(self.active, "start")

    def report(self) -> list[Result]:
        return ask_all([self.sink, *self.sources], "report")

    def outcome(self, before: list[Result]) -> Outcome:
        """Since an earlier report."""
        after = self.report()
        self.network.check_programs()
        arrived: Counter[str] = Counter()
        for sign, report in ((1, after[0]), (-1, before[0])):
            for peer, nb_bytes in report["arrived"]:
                arrived[peer] += sign * nb_bytes

        def sent(name: str) -> int:
            return sum(new["counters"][name] - old["counters"][name]
                       for new, old in zip(after[1:], before[1:]))

        if self.contender in TCP:
            nb_new, nb_packets = sent("OutSegs"), sent("OutSegs") + sent("RetransSegs")
        else:
            nb_new, nb_packets = arrived.total() // PATH_MTU, sent("tx_packets")
        return Outcome([nb_bytes * 8000 / (after[0]["ns"] - before[0]["ns"])
                        for nb_bytes in arrived.values()],
                       max(nb_packets - nb_new, 0) / max(nb_packets, 1),
                       sum(report["failed"] for report in after), after)

    def drain(self) -> int:
        """Returns the QPs that have failed, or that never finish what they have posted."""
        ask_all(self.active, "stop")
        deadline = time.monotonic() + DRAIN_S
        while True:
            reports = ask_all(self.active, "report")
            if not any(report["busy"] for report in reports) or time.monotonic() > deadline:
                return sum(report["failed"] + report["busy"] for report in reports)
            time.sleep(0.1)


def ask_all(programs: list[Program], command: str) -> list[Result]:
    for program in programs:
        program.tell(command)
    return [program.answer() for program in programs]
