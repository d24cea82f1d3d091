# SPDX-License-Identifier: BSD-3-Clause
"""The wire and the peers, which outlive the cases."""

import functools
import os
import shutil
import signal
from typing import Any, Callable

from .control import Result
from .dpdk_peer import DpdkPeer, PortPeer, SocketPeer
from .linux_peer import LinuxPeer
from .network import LINUX, OURS
from .paths import OUTPUT
from .peer import Peer
from .wire import OUR_MAC, Wire, ip

# A second guest then stands in for our side, which shows whether a case itself is right.
IS_CONTROL_RUN = os.environ.get("LAB_CONTROL") == "1"


class Lab:
    def __init__(self, nb_hugepages: int) -> None:
        self.wire = Wire(OURS, LINUX)
        ip(f"link set {OURS} address {OUR_MAC}")  # net_af_packet takes its interface's.
        self.linux = LinuxPeer(LINUX, nb_hugepages)
        self._stand_in = LinuxPeer(OURS) if IS_CONTROL_RUN else None
        self._ours: DpdkPeer | None = None

    def ours(self, sockets: bool = False) -> Peer:
        if sockets and not (self._stand_in or self._ours):
            self._ours = SocketPeer()
        return self._stand_in or self._ours or self.start_ours()

    def start_ours(self, *arguments: Any, **keywords: Any) -> DpdkPeer:
        self.stop_ours()
        self._ours = PortPeer(*arguments, **keywords)
        return self._ours

    def stop_ours(self) -> None:
        """A sanitizer's finding, a leak too, shows in the exit status."""
        peer, self._ours = self._ours, None
        status = peer.stop() if peer else 0
        assert status == 0, f"dpdk-peer exited {status}"

    def reset(self) -> None:
        self.wire.mend()
        self.linux.reset()
        if self._ours and self._ours.channel.is_broken:
            self.stop_ours()
        if peer := self._stand_in or self._ours:
            peer.reset()


@functools.cache
def _start(kind: Callable[..., Any], *arguments: Any) -> Any:
    assert os.getpid() == 1, "use app/test/lab/run, which makes the lab's namespaces"
    # The first process of a PID namespace gets only the signals that it handles.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    shutil.rmtree(OUTPUT, ignore_errors=True)
    OUTPUT.mkdir(parents=True)
    try:
        return kind(*arguments)
    except Exception as failure:
        return failure


def start_once(kind: Callable[..., Result], *arguments: Any) -> Result:
    """Boot on first use. A boot that fails is not tried again for every case."""
    started = _start(kind, *arguments)
    if isinstance(started, Exception):
        raise RuntimeError("the lab did not start") from started
    return started
