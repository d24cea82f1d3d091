# SPDX-License-Identifier: BSD-3-Clause
"""What both peers can do, so that one case serves both roles."""

import dataclasses
import errno
import subprocess
from typing import Any

from .control import PATIENCE_S, Channel, Record, wait_for
from .network import Network

ARENA_SIZE = 4 << 20
TRANSFER_SIZE = 32 << 10
GRH_SIZE = 40
RETRY_FOREVER = 7

# RNR timer codes and their delays in microseconds (InfiniBand table 45).
RNR_DELAYS_US = {14: 1280, 20: 10240, 26: 81920}


@dataclasses.dataclass(frozen=True)
class QpSettings:
    mtu: int = 1024
    psn: int = 0x1000  # The first PSN that the requester sends.
    timeout: int = 20  # 4.096 us times two to this power: 4.3 s, so nothing is resent by chance.
    early_retry_us: int = 0
    retry_count: int = 7
    rnr_retry: int = RETRY_FOREVER
    rnr_timer: int = 20
    read_depth: int = 8
    traffic_class: int = 0
    flow_label: int = 0
    priority: int = 0
    mac: bytes | None = None

    def but(self, **changes: Any) -> "QpSettings":
        return dataclasses.replace(self, **changes)


class Qp:
    def __init__(self, peer: "Peer", record: Record) -> None:
        self.peer, self.index, self.number = peer, record.index, record.number
        self._polled: dict[bool, list[Record]] = {False: [], True: []}

    def call(self, name: str, **arguments: Any) -> list[Record]:
        return self.peer.call(name, qp=self.index, **arguments)

    def establish(self, settings: QpSettings, **path: Any) -> None:
        self.peer.call_resolving("establish", qp=self.index, **dataclasses.asdict(settings),
                                 rnr_delay_us=RNR_DELAYS_US[settings.rnr_timer], **path)

    def _post(self, name: str, requests: tuple[dict[str, Any], ...]) -> None:
        self.peer.channel.exchange((name, {"qp": self.index, **request}) for request in requests)

    def post_send(self, *requests: dict[str, Any]) -> None:
        self._post("post_send", requests)

    def post_recv(self, *requests: dict[str, Any]) -> None:
        self._post("post_recv", requests)

    def _poll(self, receives: bool) -> list[Record]:
        self._polled[receives] += self.call("poll", receives=receives)
        return self._polled[receives]

    def _take(self, receives: bool, count: int) -> list[Record]:
        """Wait for at least that many completions, and return all that there are."""
        what = f"{count} {'receive' if receives else 'send'} completions at {self.peer.end}"
        try:
            wait_for(what, lambda: len(self._poll(receives)) >= count)
        except AssertionError as error:
            raise AssertionError(f"{error}; got {self._polled[receives]}") from None
        taken, self._polled[receives] = self._polled[receives], []
        return taken

    def sends(self, count: int) -> list[Record]:
        return self._take(False, count)

    def receives(self, count: int) -> list[Record]:
        return self._take(True, count)

    def query(self) -> Record:
        return self.call("query_qp")[0]


class Peer:
    """A running peer program. `end` names its end of the wire."""

    is_rdmadev = False
    repeats_reads_beside_empty_requests = True

    def __init__(self, end: str, channel: Channel, process: subprocess.Popen[bytes]) -> None:
        self.end, self.channel, self.process = end, channel, process
        self._events: list[Record] = []
        channel.far_side.close()

    def address(self, network: Network) -> str:
        return network.address(self.end)

    def call(self, name: str, **arguments: Any) -> list[Record]:
        return self.channel.exchange([(name, arguments)])

    def call_resolving(self, name: str, **arguments: Any) -> list[Record]:
        """Linux gives ARP one second inside such a call, which a busy machine can miss."""
        def attempt() -> tuple[list[Record]] | None:
            try:
                return (self.call(name, **arguments),)
            except OSError as error:
                if error.errno not in (errno.ETIMEDOUT, errno.ENODATA):
                    raise
                return None
        return wait_for(f"{name} to find the neighbour", attempt)[0]

    def reset(self) -> None:
        self.call("reset")
        self._events = []

    def put(self, offset: int, data: bytes) -> None:
        pieces = ((at, data[at:at + TRANSFER_SIZE]) for at in range(0, len(data), TRANSFER_SIZE))
        self.channel.exchange(("put", {"offset": offset + at, "length": len(piece), "data": piece})
                              for at, piece in pieces)

    def get(self, offset: int, length: int) -> bytes:
        return self.call("get", offset=offset, length=length)[0].data

    def expose(self, offset: int = 0, length: int = ARENA_SIZE, rights: str = "rwa") -> Record:
        return self.call("expose", offset=offset, length=length, rights=rights)[0]

    def create_qp(self, type: str, **arguments: Any) -> Qp:
        return Qp(self, self.call("create_qp", type=type, **arguments)[0])

    def create_ah(self, network: Network, dest: "Peer", **path: Any) -> int:
        return self.call_resolving("create_ah", source=self.address(network),
                                   dest=dest.address(network), **path)[0].index

    def create_reply_ah(self, grh_offset: int) -> int:
        return self.call_resolving("create_reply_ah", offset=grh_offset, length=GRH_SIZE)[0].index

    def poll_events(self) -> None:
        self._events += self.call("events")

    def take_event(self, *kinds: str) -> Record | None:
        for event in self._events:
            if event.kind in kinds:
                self._events.remove(event)
                return event
        return None

    def stop(self) -> int:
        """Close the channel, which ends the program, and return its exit status."""
        self.channel.close()
        try:
            return self.process.wait(PATIENCE_S)
        finally:
            self.process.kill()
