# SPDX-License-Identifier: BSD-3-Clause
"""The transport on long, lossy and crowded paths, beside kernel TCP on the same ones."""

import argparse
import re
import signal
import sys
import time
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Callable

from networks import BOTTLENECK_MBPS, Host, Network, Wire
from pairs import BenchError
from table import Table
from transfers import OURS, SOCKET_DEVICE, TCP, Outcome, Setup, Transfer, rdma_command

Layout = Callable[[Network], list[Host]]

LINKS_TO_ITSELF = {"built-in link": "--vdev rdma_roce0,ip=192.0.2.1/24",
                   "shared memory": "--vdev rdma_roce0,iface=lo", "socket": SOCKET_DEVICE}


@dataclass
class Options:
    rows: str = ""
    only: str = ",".join(TCP + OURS)
    warm_up: float = 2
    seconds: float = 4
    by_hand: bool = False
    verbose: bool = False


def on_wire(wire: Wire) -> Layout:
    return lambda network: network.wire(wire)


def bulk(layout: Layout, network: Network, contender: str, options: Options, nb_qps: int = 1,
         drains: bool = True, stop_s: float = 0) -> Outcome:
    """A stop of the passive end comes between the warm-up and the time that counts."""
    transfer = Transfer(network, layout(network), contender, Setup(nb_qps, options.by_hand))
    transfer.start()
    time.sleep(options.warm_up)
    if stop_s:
        transfer.passive[0].process.send_signal(signal.SIGSTOP)
        time.sleep(stop_s)
        transfer.passive[0].process.send_signal(signal.SIGCONT)
        time.sleep(0.02)  # For what its kernel has taken in meanwhile.
    before = transfer.report()
    time.sleep(options.seconds)
    outcome = transfer.outcome(before)
    if drains and contender in OURS:
        outcome.nb_failed = transfer.drain()
    return outcome


def beside_cubic(layout: Layout, network: Network, contender: str, options: Options) -> Outcome:
    """The second sender of the outcome is the cubic flow."""
    hosts = layout(network)
    transfers = [Transfer(network, [hosts[0], hosts[1]], contender, Setup(by_hand=options.by_hand)),
                 Transfer(network, [hosts[0], hosts[-1]], "cubic", Setup())]
    for transfer in transfers:
        transfer.start()
    time.sleep(options.warm_up)
    reports = [transfer.report() for transfer in transfers]
    time.sleep(options.seconds)
    ours, cubic = map(Transfer.outcome, transfers, reports)
    return Outcome([ours.mbps, cubic.mbps], ours.resent, transfers[0].drain(), ours.reports)


def paused_holder(on_port: bool, network: Network, contender: str, options: Options) -> Outcome:
    """Only the time of the pause counts."""
    transfer = Transfer(network, network.wire(Wire(1)), contender,
                        Setup(by_hand=options.by_hand, has_bystander=True, on_port=on_port))
    transfer.start()
    time.sleep(options.warm_up)
    before = transfer.report()
    transfer.passive[0].ask("pause 1000")
    time.sleep(1)
    outcome = transfer.outcome(before)
    outcome.nb_failed = transfer.drain()
    return outcome


def inside(nb_pairs: int, device: str, network: Network, contender: str,
           options: Options) -> Outcome:
    report = network.start(
        network.veth()[0].namespace,
        f"{rdma_command(network.build, 'inside', 2048, device)} {contender} {nb_pairs} "
        f"{'by-hand' if options.by_hand else 'cm'}").answer()
    nb_resent = report["counters"]["retransmits"]
    return Outcome([report["bytes"] * 8000 / report["ns"]], nb_resent / (nb_resent + 2 * nb_pairs),
                   report["failed"], [report])


@dataclass
class Row:
    name: str
    measure: Callable[[Network, str, Options], Outcome]
    has_tcp: bool = True
    # The goals, besides that no QP fails.
    of_cubic: float = 0
    of_clean: float = 0
    of_bottleneck: float = 0
    jain_index: float = 0
    least_share: float = 0
    outcomes: dict[str, Outcome] = field(default_factory=dict)


def path_row(name: str, wire: Wire, of_clean: float = 0) -> Row:
    return Row(f"{wire.round_trip_ms} ms, {name}", partial(bulk, on_wire(wire), drains=False),
               of_cubic=0.9, of_clean=of_clean)


def make_rows() -> list[Row]:
    eight, two = (partial(Network.bridge, nb_senders=count) for count in (8, 2))
    return [
        path_row("clean", Wire(1)),
        path_row("0.1% lost", Wire(1, lost=0.001)),
        path_row("1% lost", Wire(1, lost=0.01), of_clean=0.8),
        path_row("5% lost", Wire(1, lost=0.05)),
        path_row("1% reordered", Wire(1, late=0.01), of_clean=0.9),
        path_row("clean", Wire(20)),
        path_row("0.1% lost", Wire(20, lost=0.001)),
        path_row("1% lost", Wire(20, lost=0.01), of_clean=0.5),
        path_row("1% reordered", Wire(20, late=0.01), of_clean=0.9),
        path_row("400 Mb/s", Wire(20, mbps=400)),
        Row("8 senders, 1 QP each", partial(bulk, eight), of_bottleneck=0.85, jain_index=0.9),
        Row("8 senders, 64 QPs each", partial(bulk, eight, nb_qps=64)),
        Row("beside cubic, bridge", partial(beside_cubic, two), False, least_share=0.2),
        Row("beside cubic, 20 ms", partial(beside_cubic, on_wire(Wire(20))), False,
            least_share=0.2),
        Row("256 QPs on veth", partial(bulk, Network.veth, nb_qps=256)),
        *(Row(f"{count:,} pairs, {link}", partial(inside, count, device), False)
          for link, device in LINKS_TO_ITSELF.items() for count in (30_000, 100_000)),
        Row("peer stopped for 0.7 s", partial(bulk, on_wire(Wire(1)), stop_s=0.7)),
        Row("peer stopped for 5 s", partial(bulk, on_wire(Wire(1)), stop_s=5)),
        Row("paused holder, socket", partial(paused_holder, False), False),
        Row("paused holder, port", partial(paused_holder, True), False),
    ]


def judge(table: Table, row: Row, contender: str, clean: Row | None) -> None:
    """A goal is left out if what it compares with was not run."""
    ours = row.outcomes[contender]
    figures = []
    if row.of_clean and clean is not None:
        figures.append(("of clean", ours.mbps / max(clean.outcomes[contender].mbps, 1),
                        row.of_clean))
    if len(ours.mbps_by_sender) > 1 and row.least_share:
        figures += [(name, mbps / BOTTLENECK_MBPS, row.least_share)
                    for name, mbps in zip(("our share", "cubic's"), ours.mbps_by_sender)]
    elif len(ours.mbps_by_sender) > 1:
        figures += [("share", ours.mbps / BOTTLENECK_MBPS, row.of_bottleneck),
                    ("Jain", ours.jain_index, row.jain_index)]
    goals = [(f"{name} {least:g}", figure >= least) for name, figure, least in figures if least]
    ratio = ours.mbps / max(row.outcomes["cubic"].mbps, 0.01) if "cubic" in row.outcomes else None
    if ratio is not None and row.of_cubic:
        goals.insert(0, (f"of cubic {row.of_cubic:g}", ratio >= row.of_cubic))
    goals.append(("none fails", ours.nb_failed == 0))
    missed = [name for name, is_met in goals if not is_met]
    table.add(row.name, contender,
              f"{ours.mbps_by_sender[0] if row.least_share else ours.mbps:.1f}",
              *(f"{row.outcomes[name].mbps:.1f}" if name in row.outcomes else "" for name in TCP),
              "" if ratio is None else f"{ratio:.2f}", f"{ours.resent:.1%}", ours.nb_failed,
              ", ".join(f"{name} {figure:.2f}" for name, figure, _ in figures),
              ", ".join(missed or [name for name, _ in goals]), met=not missed)


def tell_progress(row: Row, contender: str, is_verbose: bool) -> None:
    outcome = row.outcomes[contender]
    print(f"{row.name}: {contender}: {' + '.join(f'{mbps:.1f}' for mbps in outcome.mbps_by_sender)}"
          f" Mb/s, {outcome.resent:.1%} resent, {outcome.nb_failed} failed", file=sys.stderr)
    for report in outcome.reports if is_verbose else ():
        print("   ", *(f"{name}={value}" for name, value in report["counters"].items() if value),
              "\n   ", report.get("explanation", ""), file=sys.stderr)


def run(build: Path, options: Options = Options()) -> bool:
    rows = {row.name: row for row in make_rows() if re.search(options.rows, row.name)}
    contenders = options.only.lower().replace(",", " ").split()
    if not rows:
        raise BenchError(f"no row matches '{options.rows}'; there are:\n" +
                         "\n".join(row.name for row in make_rows()))
    if not contenders or not set(contenders) <= set(TCP + OURS):
        raise BenchError(f"the contenders are {', '.join(TCP + OURS)}")
    table = Table("Path", "Work", "Mb/s", "cubic", "BBR", "Of cubic", "Resent", "QPs failed",
                  "Also", "Goal, at least")
    for row in rows.values():
        for contender in contenders:
            if contender in OURS or row.has_tcp:
                with Network(build) as network:
                    row.outcomes[contender] = row.measure(network, contender, options)
                tell_progress(row, contender, options.verbose)
        for contender in OURS:
            if contender in row.outcomes:
                judge(table, row, contender, rows.get(f"{row.name.split(',')[0]}, clean"))
    return table.show()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="the build folder")
    parser.add_argument("--rows", help="a regular expression for the rows' names")
    parser.add_argument("--only", help=f"some of {Options.only}")
    parser.add_argument("--warm-up", type=float, help=f"seconds; default {Options.warm_up}")
    parser.add_argument("--seconds", type=float, help=f"that count; default {Options.seconds}")
    parser.add_argument("--by-hand", action="store_true", help="connect QPs without the CM")
    parser.add_argument("--verbose", action="store_true",
                        help="print each end's counters, and a QP's explanation")
    given = {name: value for name, value in vars(parser.parse_args()).items() if value is not None}
    # So that the namespaces are removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return 0 if run(given.pop("build"), Options(**given)) else 1
    except BenchError as error:
        print(f"bench: {error}", file=sys.stderr)
        return 2


if __name__ == "__main__":
    sys.exit(main())
