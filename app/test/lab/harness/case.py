# SPDX-License-Identifier: BSD-3-Clause
"""The base of every case, and making one class per combination of parameters."""

import itertools
import sys
import unittest
from typing import Any, Callable, Iterable

from .batch import Batch
from .control import PATIENCE_S, Record, wait_for
from .datagrams import QKEY, Datagrams
from .faults import Loss, matches
from .frame import Frame
from .lab import IS_CONTROL_RUN, Lab, start_once
from .memory import Memory
from .network import IPV4, LINUX, OURS, Network
from .paths import OUTPUT
from .peer import Peer, Qp, QpSettings
from .wire import Fault

ROLES = (OURS, LINUX)
# The responder's own first PSN: unlike the requester's, so that mixing them up shows.
REVERSE_PSN = 0x7ABCDE
# Linux takes seven retries as endless, so it can afford a short timeout. We have early retries.
LOSSY_LINUX_TIMEOUT = 13
LOSSY_EARLY_RETRY_US = 30000
# A failure may cost a whole wait, so the suite stops when they could add up to this.
MOST_WAITING_S = 300

needs_rdmadev = unittest.skipIf(IS_CONTROL_RUN, "about our side alone")


class GuestCase(unittest.TestCase):
    maxDiff = None

    def run(self, result: Any = None) -> Any:
        nb_before = len(result.failures) + len(result.errors)
        super().run(result)
        nb_failed = len(result.failures) + len(result.errors)
        if nb_failed > nb_before:
            self.keep_evidence()
        if nb_failed * PATIENCE_S >= MOST_WAITING_S:
            result.stop()
        return result

    def keep_evidence(self) -> None:
        """Called after a failure."""


class LabCase(GuestCase):
    """`active` starts things, as requester or client; `passive` answers."""

    initiator = OURS
    network: Network = IPV4
    mtu = 1024
    lossy = False
    sockets = False  # Our side has the socket link, in place of a port.
    nb_guest_hugepages = 0  # The same for all the cases of a suite.

    def keep_evidence(self) -> None:
        if hasattr(self, "wire"):
            self.wire.save(OUTPUT / f"{self.id()}.pcap")

    def setUp(self) -> None:
        self.lab = start_once(Lab, self.nb_guest_hugepages)
        self.wire, self.linux = self.lab.wire, self.lab.linux
        self.addClassCleanup(self.lab.stop_ours)
        self.addCleanup(self.lab.reset)
        self.start_our_side()
        self.wire.forget()
        self.addCleanup(self.check_every_icrc)
        self.addCleanup(lambda: self.assertEqual(self.linux.new_rdma_warnings(), []))

    def start_our_side(self) -> None:
        self.take_sides(self.lab.ours(self.sockets))

    def take_sides(self, ours: Peer) -> None:
        self.ours = ours
        self.active, self.passive = ((ours, self.linux) if self.initiator == OURS
                                     else (self.linux, ours))
        self.memories = {peer.end: Memory(peer, self.id()) for peer in (ours, self.linux)}

    def restart_ours(self, *arguments: Any, **keywords: Any) -> None:
        """Give this case a new process, with device arguments of its own."""
        self.take_sides(self.lab.start_ours(*arguments, **keywords))
        self.addCleanup(self.lab.stop_ours)

    def check_every_icrc(self) -> None:
        frames = (passage.sent for passage in self.wire.passages())
        self.assertEqual([frame for frame in frames if frame.is_roce and not frame.icrc_is_right],
                         [])

    def settings(self, peer: Peer, **changes: Any) -> QpSettings:
        settings = QpSettings(mtu=self.mtu)
        if self.lossy and peer.is_rdmadev:
            settings = settings.but(early_retry_us=LOSSY_EARLY_RETRY_US)
        elif self.lossy:
            settings = settings.but(timeout=LOSSY_LINUX_TIMEOUT)
        return settings.but(**changes)

    def establish(self, qp: Qp, other: Qp, settings: QpSettings) -> None:
        psns = (settings.psn, REVERSE_PSN)
        send_psn, recv_psn = psns if qp.peer is self.active else reversed(psns)
        qp.establish(settings, send_psn=send_psn, recv_psn=recv_psn, dest_qp=other.number,
                     source=qp.peer.address(self.network), dest=other.peer.address(self.network))

    def connect(self, type: str = "rc", srq: bool = False, **changes: Any) -> Batch:
        """Join two new QPs by hand."""
        requester, responder = self.active.create_qp(type), self.passive.create_qp(type, srq=srq)
        self.establish(requester, responder, self.settings(self.active, **changes))
        self.establish(responder, requester, self.settings(self.passive, **changes))
        return self.batch(requester, responder)

    def batch(self, requester: Qp, responder: Qp) -> Batch:
        return Batch(requester, responder, self.memories)

    def open_datagrams(self, psn: int = 0, srq: bool = False, **path: Any) -> Datagrams:
        sender = self.active.create_qp("ud", qkey=QKEY)
        receiver = self.passive.create_qp("ud", qkey=QKEY, srq=srq)
        for qp in (sender, receiver):
            qp.establish(QpSettings(), send_psn=psn)
        return Datagrams(sender, receiver, self.memories,
                         self.active.create_ah(self.network, self.passive, **path))

    def inject(self, fault: Fault) -> Any:
        """Add a fault to the wire. The case fails unless it struck."""
        self.wire.add_fault(fault)
        self.addCleanup(lambda: self.assertGreater(fault.count, 0, "the fault never struck"))
        return fault

    def lose_frames_both_ways(self) -> None:
        self.inject(Loss(self.active, self.id(), certain=2))
        self.inject(Loss(self.passive, self.id() + " back", certain=1))

    def frames(self, sender: Peer, **fields: Any) -> list[Frame]:
        """What a peer has sent during this case, delivered or not."""
        return [passage.sent for passage in self.wire.passages()
                if passage.sender == sender.end and matches(passage.sent, fields)]

    def requests(self, pair: Batch | Datagrams, **fields: Any) -> list[Frame]:
        return self.frames(pair.requester.peer, qp=pair.responder.number, **fields)

    def responses(self, pair: Batch | Datagrams, **fields: Any) -> list[Frame]:
        return self.frames(pair.responder.peer, qp=pair.requester.number, **fields)

    def deliveries(self, pair: Batch | Datagrams, count: int) -> list[Frame | None]:
        """Wait for that many requests to reach the wire, and return what came of each."""
        wait_for(f"{count} frames", lambda: len(self.requests(pair)) >= count)
        return [passage.delivered for passage in self.wire.passages()
                if passage.sender == pair.requester.peer.end
                and passage.sent.qp == pair.responder.number]

    def assert_results(self, completions: list[Record], *results: str) -> None:
        self.assertEqual(tuple(completion.result for completion in completions), results)

    def wait_state(self, qp: Qp, state: str) -> None:
        wait_for(f"state {state} at {qp.peer.end}", lambda: qp.query().state == state)

    def wait_event(self, peer: Peer, *kinds: str) -> Record:
        def attempt() -> Record | None:
            # librdmacm moves a connection on only when its events are taken, so ask both.
            self.linux.poll_events()
            self.ours.poll_events()
            return peer.take_event(*kinds)
        return wait_for(f"{' or '.join(kinds)} at {peer.end}", attempt)

    def assert_counted(self, counter: str, at_least: int = 1) -> None:
        if self.ours.is_rdmadev:
            self.assertGreaterEqual(getattr(self.ours.counters(), counter), at_least, counter)


def describe(name: str, value: Any) -> str:
    if name == "initiator":
        return "WeStart" if value == OURS else "LinuxStarts"
    if isinstance(value, bool):
        return name.title() if value else ""
    return getattr(value, "name", f"{name.title().replace('_', '')}{value}")


def for_each(**axes: Iterable[Any]) -> Callable[[type], type]:
    """Add a subclass to the module for each combination; the decorated class does not run."""
    def expand(template: type) -> type:
        module = sys.modules[template.__module__]
        for values in itertools.product(*axes.values()):
            attributes = dict(zip(axes, values))
            parts = (describe(*attribute) for attribute in attributes.items())
            name = "_".join(filter(None, (template.__name__, *parts)))
            setattr(module, name, type(name, (template,),
                                       {"__module__": module.__name__, **attributes}))
        template.is_template = True
        return template
    return expand
