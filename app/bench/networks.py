# SPDX-License-Identifier: BSD-3-Clause
"""Hosts in new network namespaces, the paths between them, and programs that take commands."""

import json
import os
import select
import shlex
import signal
import subprocess
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

from pairs import PATIENCE_S, BenchError, Result, output_of

BOTTLENECK_MBPS = 100
LATE_US = 200
LEAST_QUEUE_BYTES = 256 * 1514


class Program:
    """It prints a line of JSON when it is ready, and one for each command."""

    def __init__(self, command: str) -> None:
        self.command = command
        self.process = subprocess.Popen(shlex.split(command), stdin=subprocess.PIPE,
                                        stdout=subprocess.PIPE, text=True)

    def answer(self) -> Result:
        output = self.process.stdout
        assert output is not None
        line = output.readline() if select.select([output], [], [], PATIENCE_S)[0] else ""
        if not line.startswith("{"):
            raise BenchError(f"{self.command}\ngave no answer: {line}")
        return dict(json.loads(line))

    def tell(self, command: str) -> None:
        print(command, file=self.process.stdin, flush=True)

    def ask(self, command: str) -> Result:
        self.tell(command)
        return self.answer()


@dataclass
class Host:
    """Its interface is v0."""
    namespace: str
    address: str


@dataclass
class Wire:
    round_trip_ms: float
    lost: float = 0
    late: float = 0
    mbps: int = BOTTLENECK_MBPS


class Network(ExitStack):
    """Each way of laying it out returns the hosts, with the one that data goes to first."""

    def __init__(self, build: Path) -> None:
        super().__init__()
        self.build = build
        self.nb_namespaces = 0
        self.programs: list[Program] = []

    def start(self, namespace: str, command: str) -> Program:
        program = Program(f"ip netns exec {namespace} {command}")
        self.enter_context(program.process)
        self.programs.append(program)
        self.callback(self.kill_all)
        return program

    def kill_all(self) -> None:
        """Together, or the last would complain that their peers have gone."""
        for number in (signal.SIGSTOP, signal.SIGKILL):
            for program in self.programs:
                program.process.send_signal(number)

    def check_programs(self) -> None:
        for program in self.programs:
            if program.process.poll() is not None:
                raise BenchError(f"{program.command}\nexited with {program.process.returncode}")

    def namespace(self) -> str:
        name = f"dpdk-rdma-bench-{os.getpid()}-{self.nb_namespaces}"
        self.nb_namespaces += 1
        output_of(f"ip netns add {name}")
        self.callback(output_of, f"ip netns delete {name}")
        return name

    def host(self, other_end: str, cuts_trains: bool = True) -> Host:
        """A veth hands over 64 KiB as one frame, unless it is told to cut such trains up."""
        name = self.namespace()
        host = Host(name, f"198.51.100.{self.nb_namespaces}")
        options = "gso_max_segs 1" if cuts_trains else ""
        output_of(f"ip -n {name} link add v0 {options} type veth peer name {other_end}")
        self.bring_up(host)
        return host

    def bring_up(self, host: Host) -> None:
        output_of(f"ip -n {host.namespace} address add {host.address}/24 dev v0")
        for interface in ("v0", "lo"):
            output_of(f"ip -n {host.namespace} link set {interface} up")

    def take_address(self, host: Host) -> None:
        """From its kernel, for a device on a port."""
        output_of(f"ip -n {host.namespace} address flush dev v0")

    def veth(self) -> list[Host]:
        first = Host(self.namespace(), f"198.51.100.{self.nb_namespaces}")
        second = self.host(f"v0 netns {first.namespace}", cuts_trains=False)
        self.bring_up(first)
        return [first, second]

    def star(self, nb_hosts: int) -> tuple[str, list[Host]]:
        """Host N is at interface pN of the namespace that is returned."""
        middle = self.namespace()
        hosts = [self.host(f"p{index} netns {middle}") for index in range(nb_hosts)]
        for index in range(nb_hosts):
            output_of(f"ip -n {middle} link set p{index} up")
        return middle, hosts

    def wire(self, wire: Wire) -> list[Host]:
        """Its queue holds a round trip's worth. It must not wait for a core behind the ends."""
        middle, hosts = self.star(2)
        queue_bytes = max(LEAST_QUEUE_BYTES, wire.mbps * wire.round_trip_ms * 1000 / 8)
        self.start(middle, f"chrt --fifo 1 {self.build}/app/bench/dpdk-bench-rdma-wire p0 p1 "
                           f"{wire.round_trip_ms * 1000} {wire.mbps} {queue_bytes} {wire.lost} "
                           f"{wire.late} {LATE_US}").answer()
        return hosts

    def bridge(self, nb_senders: int) -> list[Host]:
        middle, hosts = self.star(1 + nb_senders)
        output_of(f"ip -n {middle} link add br0 up type bridge")
        for index in range(len(hosts)):
            output_of(f"ip -n {middle} link set p{index} master br0")
        output_of(f"tc -n {middle} qdisc add dev p0 root tbf rate {BOTTLENECK_MBPS}mbit burst 16k "
                  "limit 256k")
        return hosts
