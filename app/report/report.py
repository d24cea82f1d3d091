#!/usr/bin/env python3
# SPDX-License-Identifier: BSD-3-Clause
"""Check a NIC with the doctor, the conformance cases and a benchmark, and write one report."""

import argparse
import ipaddress
import platform
import re
import shlex
import signal
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import Iterator, Optional, TextIO

HERE = Path(__file__).resolve().parent
TESTRDMA = HERE / "dpdk-testrdma"
CONFORMANCE = HERE / "test/conformance/test-conformance"
RDMA_DEVICES = Path("/sys/class/infiniband")
INTERFACES = Path("/sys/class/net")
PCI_ADDRESS = re.compile(r"(?i)(?:[0-9a-f]{1,8}:)?[0-9a-f]{1,2}:[0-9a-f]{1,2}\.[0-7]")
# RFC 2544 sets these aside for benchmarks.
DEFAULT_ADDRESSES = ["198.18.0.1/24", "198.18.0.2/24"]
SILENCE_S = 300
INTERRUPTED = 128 + signal.SIGINT
HOW_TO_BUILD = ("The packages do not have them. In the source of this version, run `devtools/build "
                "-Dtests=enabled app/test/conformance/test-conformance`, and give that program, "
                "which is under `build`, to `--conformance`.")


class UsageError(Exception):
    pass


@dataclass
class Devices:
    eal: list[str] = field(default_factory=list)
    nb_ports: int = 0
    count: int = 0

    def add(self, name: str, addresses: list[str]) -> None:
        if name.startswith("rdma_"):
            self.nb_ports += name.startswith("rdma_roce") and "port=" in name
            self.eal += ["--vdev", name]
        elif (RDMA_DEVICES / name).exists():
            self.eal += ["--vdev", f"rdma_verbs{self.count},ibdev={name}"]
        elif (INTERFACES / name).exists():
            self.eal += ["--vdev", f"rdma_roce{self.count},iface={name}"]
        else:
            self.add_port(name, addresses)
        self.count += 1

    def add_port(self, name: str, addresses: list[str]) -> None:
        port = name.split(",")[0]
        if not PCI_ADDRESS.fullmatch(port) and not port.startswith("net_"):
            known = sorted(path.name for path in (*RDMA_DEVICES.glob("*"), *INTERFACES.glob("*")))
            raise UsageError(f"{name} is no PCI address, RDMA device or interface; the kernel "
                             f"has {', '.join(known)}")
        if not addresses:
            raise UsageError("give --ip once for each port")
        self.eal += ["--vdev" if port.startswith("net_") else "-a", name,
                     "--vdev", f"rdma_roce{self.count},port={port},ip={addresses.pop(0)}"]
        self.nb_ports += 1


def without_keys(line: str) -> str:
    """The programs print keys, pointers and the bytes of a mismatch in hexadecimal."""
    line = re.sub(r"(?i)(key\W{1,3})\d\w*", r"\1*", line)
    return re.sub(r"(?i)\b0x[0-9a-f]+", "0x*", line)


class Run:
    """A program's lines, as they come. It is ended if it falls silent, or at Ctrl-C."""

    def __init__(self, *words: object) -> None:
        self.words = [str(word) for word in words]
        self.status = 0

    def __iter__(self) -> Iterator[str]:
        with subprocess.Popen(self.words, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                              stderr=subprocess.STDOUT, text=True, errors="replace") as child:
            assert child.stdout is not None
            while True:
                watchdog = threading.Timer(SILENCE_S, child.kill)
                watchdog.start()
                try:
                    line = child.stdout.readline()
                except KeyboardInterrupt:
                    child.kill()
                    raise
                finally:
                    watchdog.cancel()
                if not line:
                    break
                yield line.rstrip()
        self.status = child.returncode

    def ending(self) -> str:
        if self.status == -signal.SIGKILL:
            return f"was killed, or silent for {SILENCE_S} s"
        if self.status < 0:
            return f"died of {signal.Signals(-self.status).name}"
        return f"ended with status {self.status}"


class Report:
    """It is written as it grows, so that a machine that hangs leaves what came before."""

    def __init__(self, file: TextIO) -> None:
        self.file = file
        self.outcomes: dict[str, str] = {}
        self.has_failure = False
        self.part = ""

    def say(self, line: str = "") -> None:
        print(line, file=self.file, flush=True)

    def quote(self, line: str) -> None:
        self.say("    " + without_keys(line))

    def begin(self, part: str) -> None:
        self.part = part
        self.say(f"\n## {part}\n")
        print(f"{part}...", file=sys.stderr)

    def end(self, outcome: str, failed: bool = False) -> None:
        self.outcomes[self.part] = outcome
        self.has_failure |= failed
        self.say(f"\nOutcome: {outcome}")

    def transcribe(self, run: Run) -> bool:
        self.quote("$ " + shlex.join([Path(run.words[0]).name, *run.words[1:]]))
        for line in run:
            self.quote(line)
        self.end("passed" if run.status == 0 else f"FAILED: it {run.ending()}", run.status != 0)
        return run.status == 0


def describe_machine(report: Report) -> None:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    report.say("# dpdk-rdma report\n")
    report.say("It has the devices' IP and MAC addresses, and no keys or payloads.\n")
    for line in (time.strftime("%Y-%m-%d %H:%M UTC", time.gmtime()), *Run(TESTRDMA, "--version"),
                 f"Linux {platform.release()} on {platform.machine()}",
                 model[1] if model else "an unnamed CPU"):
        report.quote(line)
    for firmware in sorted(RDMA_DEVICES.glob("*/fw_ver")):
        report.quote(f"{firmware.parent.name} has firmware {firmware.read_text().strip()}")


def summarise_cases(run: Run, report: Report) -> dict[str, int]:
    """A failed check prints the values that it compared, so only its place is kept."""
    counts = {"OK": 0, "FAILED": 0, "SKIPPED": 0}
    case: Optional[str] = None
    notes: list[str] = []
    total = "?"
    for line in run:
        if start := re.match(r"\[=+\] Running (\d+) test", line):
            total = start[1]
        elif begun := re.match(r"\[ RUN +\] (\S+)", line):
            case, notes = begun[1], []
        elif case and (ended := re.match(r"\[ +(OK|FAILED|SKIPPED) +\]", line)):
            counts[ended[1]] += 1
            if ended[1] != "OK":
                report.quote(f"{ended[1]} {case}: {'; '.join(list(dict.fromkeys(notes))[:5])}")
            if sys.stderr.isatty():
                print(f"{sum(counts.values())} of {total}", end="\r", file=sys.stderr)
            case = None
        elif note := re.search(r"\w+\.(?:cc|h):\d+(?=: Failure$)|^needs .*|"
                               r'(?<=^C\+\+ exception with description ")[^"]*', line):
            notes.append(note[0])
        elif total == "?" and line and not line.startswith("Note: "):
            report.quote(line)
    if case:
        report.quote(f"UNFINISHED {case}")
    return counts


def run_cases(report: Report, program: Path, eal: list[str], cases: str, devices: Devices) -> None:
    if not program.is_file():
        report.end(f"not run: the conformance cases are not at {program}. {HOW_TO_BUILD}")
        return
    run = Run(program, *eal, "--gtest_color=no", f"--gtest_filter={cases}")
    counts = summarise_cases(run, report)
    if run.status == 77:
        report.end("not run: it needs hugepages, or --no-huge after '--'")
        return
    outcome = f"{counts['OK']} passed, {counts['FAILED']} failed, {counts['SKIPPED']} skipped"
    if devices.count == 1:
        outcome += ", with both ends on one device, so nothing crossed a wire"
    failed = run.status != 0 or counts["OK"] == 0
    report.end(f"FAILED: {outcome}; it {run.ending()}" if failed else outcome, failed)


def check(report: Report, options: argparse.Namespace, devices: Devices, eal: list[str]) -> None:
    describe_machine(report)
    report.begin("Doctor")
    is_fit = report.transcribe(Run(TESTRDMA, *eal, "--", "--doctor"))
    report.begin("Benchmark")
    if not is_fit:
        report.end("not run: the doctor failed")
    elif devices.nb_ports == devices.count == 1 and not options.connect:
        report.end("not run: one port has nobody to talk to. Name a second port on the same "
                   "cable, or give --connect the address of a `dpdk-testrdma --listen`.")
    else:
        report.transcribe(Run(TESTRDMA, *eal, "--",
                              *(["--connect", options.connect] if options.connect else [])))
    report.begin("Conformance")
    if is_fit:
        run_cases(report, options.conformance, eal, options.cases, devices)
    else:
        report.end("not run: the doctor failed")


def address_and_prefix(text: str) -> str:
    if "/" not in text:
        raise argparse.ArgumentTypeError(f"{text} needs its prefix length, as in 192.0.2.1/24")
    return str(ipaddress.ip_interface(text.strip()))


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        description=__doc__, usage="%(prog)s [options] DEVICE [DEVICE] [-- EAL options]",
        epilog="The cases send to made-up addresses of the devices' network.")
    parser.add_argument("devices", nargs="+", metavar="DEVICE",
                        help="a port's PCI address, an RDMA device such as mlx5_0, an interface, "
                             "or the text of a --vdev; two must reach each other")
    parser.add_argument("--ip", action="append", type=address_and_prefix, metavar="ADDR/LEN",
                        help=f"of each port in turn (default: {' and '.join(DEFAULT_ADDRESSES)})")
    parser.add_argument("--connect", metavar="ADDR",
                        help="run the benchmark against the dpdk-testrdma --listen there")
    parser.add_argument("--cases", default="-Largest.*", metavar="FILTER",
                        help="the conformance cases, as for --gtest_filter")
    parser.add_argument("--conformance", type=Path, default=CONFORMANCE, metavar="PROGRAM",
                        help="test-conformance, if this is not in a build tree")
    parser.add_argument("-o", "--output", type=Path, default=Path("dpdk-rdma-report.md"),
                        metavar="FILE", help="default: %(default)s")
    return parser


def choose_devices(options: argparse.Namespace) -> Devices:
    if len(options.devices) > (1 if options.connect else 2):
        raise UsageError("name one device, or without --connect two that reach each other")
    if not TESTRDMA.is_file():
        raise UsageError(f"dpdk-testrdma is missing from {HERE}")
    devices = Devices()
    addresses = list(options.ip or DEFAULT_ADDRESSES)
    for name in options.devices:
        devices.add(name, addresses)
    if options.ip and addresses:
        raise UsageError(f"--ip {addresses[0]}: no port is left for it")
    return devices


def main(words: list[str]) -> int:
    own = words[:words.index("--")] if "--" in words else words
    parser = make_parser()
    options = parser.parse_intermixed_args(own)
    try:
        devices = choose_devices(options)
        file = options.output.open("w")
    except (UsageError, OSError) as error:
        parser.error(str(error))
    report = Report(file)
    status = 0
    with file:
        try:
            check(report, options, devices, words[len(own) + 1:] + devices.eal)
        except KeyboardInterrupt:
            report.end("interrupted")
            status = INTERRUPTED
    for part, outcome in report.outcomes.items():
        print(f"{part}: {outcome}")
    print(f"The report is in {options.output}.")
    return status or int(report.has_failure)


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
