# SPDX-License-Identifier: BSD-3-Clause
"""A guest with linux-peer as its command, and the shell scripts that run in it."""

import atexit
import os
import subprocess
from typing import Sequence

from .control import PATIENCE_S, Channel, Record, wait_for
from .network import IPV4
from .paths import LINUX_PEER, OUTPUT, RXE_GUEST
from .peer import Peer

BOOT_PATIENCE_S = 600
LIFETIME_S = 3600


class Job:
    """A shell script that runs in the guest."""

    def __init__(self, guest: Peer, script: str) -> None:
        self._guest, self._script = guest, script
        self._index = guest.call("start_job", script=script.encode())[0].job
        self._state = Record()

    def kill(self) -> None:
        self._guest.call("kill_job", job=self._index)

    def has_ended(self, peek: bool = False) -> bool:
        if not hasattr(self._state, "exit"):
            [self._state] = self._guest.call("poll_job", job=self._index, peek=peek)
        return hasattr(self._state, "exit")

    def output(self) -> str:
        self.has_ended(peek=True)
        return self._state.output.decode()

    def finish(self, patience_s: int = PATIENCE_S) -> Record:
        wait_for(self._script, self.has_ended, patience_s)
        return self._state


class Guest(Peer):
    def __init__(self, end: str, tap: str, mtu: int, nb_hugepages: int,
                 options: Sequence[str] = (), descriptors: Sequence[int] = ()) -> None:
        """The options are for rxe-guest, which also inherits the descriptors."""
        channel = Channel(end)
        descriptor = channel.far_side.fileno()
        console = OUTPUT / f"{end}-console.log"
        # One virtual CPU leaves the other core to our side.
        super().__init__(end, channel, subprocess.Popen(
            [RXE_GUEST, "--kernel", os.environ["LAB_KERNEL"], "--cpus", "1", "--few-drivers",
             "--cpu", "Nehalem" if nb_hugepages else "max",  # It clears pages much faster.
             "--tap", tap, "--addr", IPV4.interface_address(end), "--mtu", str(mtu),
             "--socket", str(descriptor), "--timeout", str(LIFETIME_S),
             "--hugepages", str(nb_hugepages), "--console", console, *options, LINUX_PEER],
            cwd=OUTPUT, stdin=subprocess.DEVNULL, pass_fds=[descriptor, *descriptors]))
        atexit.register(self.stop)
        channel.set_patience(BOOT_PATIENCE_S)
        release = self.run("uname -r", BOOT_PATIENCE_S)
        # See test_traps.RepeatedReadAndEmptyRequests.
        self.repeats_reads_beside_empty_requests = release.startswith("6.1.")
        channel.set_patience(PATIENCE_S)
        self._console = console.open(errors="replace")

    def start(self, script: str) -> Job:
        return Job(self, script)

    def run(self, script: str, patience_s: int = PATIENCE_S) -> str:
        result = self.start(script).finish(patience_s)
        output = result.output.decode()
        assert result.exit == 0, f"in the guest, {script!r} exited {result.exit}:\n{output}"
        return output

    def new_kernel_messages(self) -> list[str]:
        return self._console.read().splitlines()

    def new_rdma_warnings(self) -> list[str]:
        """What the kernel's RDMA code has complained of since the last call."""
        return [line for line in self.new_kernel_messages()
                if "WARNING:" in line and "infiniband" in line]
