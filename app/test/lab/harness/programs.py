# SPDX-License-Identifier: BSD-3-Clause
"""The base of cases that run whole programs in place of dpdk-peer."""

import re
import subprocess
from pathlib import Path
from typing import TextIO

from .case import GuestCase, LabCase
from .control import PATIENCE_S, wait_for
from .dpdk_peer import eal_arguments
from .guest import Job
from .network import OURS
from .paths import OUTPUT
from .wire import LINK_MTU

Process = subprocess.Popen[bytes]


def pings(output: str) -> list[str]:
    return re.findall(r"ping data: (.*)", output)


class RunsPrograms(GuestCase):
    """It needs a guest in `linux`, and a path in `log` for the output of the host's program."""

    def start_logged(self, words: list[Path | str], errors: TextIO | None = None) -> Process:
        with self.log.open("w") as log:
            process = subprocess.Popen(words, stdin=subprocess.DEVNULL, stdout=log,
                                       stderr=errors or log)
        self.addCleanup(process.wait)
        self.addCleanup(process.kill)
        return process

    def finish(self, process: Process, status: int = 0) -> str:
        self.assertEqual(process.wait(PATIENCE_S), status, self.log.read_text())
        return self.log.read_text()

    def start_in_guest(self, command: str) -> Job:
        # Its messages would land in the middle of its buffered output.
        return self.linux.start(f"trap 'cat /run/errors$$' EXIT; {command} 2>/run/errors$$")

    def serve_in_guest(self, command: str) -> Job:
        server = self.start_in_guest(command)
        wait_for("the guest's server",
                 lambda: "LISTEN" in self.linux.run("rdma resource show cm_id"))
        return server

    def finish_in_guest(self, job: Job, patience_s: int = PATIENCE_S) -> str:
        result = job.finish(patience_s)
        self.assertEqual(result.exit, 0, result.output.decode())
        return result.output.decode()

    def assert_rounds(self, outputs: list[str], nb_rounds: int, size: int) -> None:
        """An rping client validates what comes back; this shows that both saw the same strings."""
        strings = pings(outputs[0])
        self.assertEqual(pings(outputs[1]), strings)
        self.assertEqual([string.partition(": ")[0] for string in strings],
                         [f"rdma-ping-{index}" for index in range(nb_rounds)])
        self.assertEqual({len(string) for string in strings}, {size - 1})


class ProgramCase(RunsPrograms, LabCase):
    def start_our_side(self) -> None:
        self.log = OUTPUT / f"{self.id()}.log"

    def start_on_host(self, program: Path, options: str, link_mtu: int = LINK_MTU) -> Process:
        """It runs on the software driver."""
        device = f"ip={self.network.interface_address(OURS)}"
        if self.network.vlan:
            device += f",vlan={self.network.vlan}"
        return self.start_logged([program, *eal_arguments(device, link_mtu), "--",
                                  *options.split()])

    def serve_on_host(self, program: Path, options: str, link_mtu: int = LINK_MTU) -> Process:
        server = self.start_on_host(program, options, link_mtu)
        wait_for("our server", lambda: "listening" in self.log.read_text() or server.poll())
        return server
