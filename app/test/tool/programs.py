# SPDX-License-Identifier: BSD-3-Clause
"""Running the project's programs as a user would."""

import json
import os
import shlex
import shutil
import signal
import subprocess
import tempfile
import time
import unittest
from pathlib import Path
from unittest import mock

ROOT = Path(__file__).resolve().parents[3]
BUILD = Path(os.environ.get("DPDK_RDMA_BUILD", ROOT / "build")).resolve()
TESTRDMA = BUILD / "app" / "dpdk-testrdma"
CHECK_ICRC = ROOT / "devtools" / "check-icrc"
CAPTURES = ROOT / "app" / "test" / "captures"

# Only a hang reaches this, even on an overloaded machine.
PATIENCE_S = 90

BANDWIDTH_TESTS = ["write-bw", "read-bw", "send-bw", "atomic-bw"]
LATENCY_TESTS = ["write-lat", "read-lat", "send-lat", "atomic-lat"]
DATA_TESTS = BANDWIDTH_TESTS + LATENCY_TESTS


def require(condition, what):
    """A missing precondition skips the case, except in CI, where it must not go unnoticed."""
    if condition:
        return
    if os.environ.get("CI") == "true":
        raise AssertionError(f"this test needs {what}")
    raise unittest.SkipTest(f"needs {what}")


def require_program(name):
    path = shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin")
    require(path is not None, name)
    return path


def lcores(count):
    """EAL's option for that many lcores, however few CPUs there are."""
    cpus = ",".join(map(str, sorted(os.sched_getaffinity(0))[:16]))
    return f"--lcores=(0-{count - 1})@({cpus})"


def known_leaks(suppressions):
    """A context in which programs may have the leaks, of DPDK's own, that the file lists."""
    return mock.patch.dict(os.environ, LSAN_OPTIONS=f"suppressions='{suppressions}'"
                                                    ":print_suppressions=0")


def copy_libraries(folder):
    """Copy the project's shared objects into the folders lib and drivers under another."""
    for part in ("lib", "lib/rdma_preload", "drivers"):
        (folder / part).mkdir()
        for library in (BUILD / part).glob("*.so*"):
            if library.is_file():
                shutil.copy(library, folder / part, follow_symlinks=False)
    return {**os.environ, "LD_LIBRARY_PATH": f"{folder / 'lib'}:{folder / 'drivers'}"}


class Process:
    """A program whose output goes to files, so that it can be read while the program runs."""

    def __init__(self, words, folder, **options):
        self.words = [str(word) for word in words]
        self.folder = Path(tempfile.mkdtemp(dir=folder))
        options.setdefault("stdin", subprocess.DEVNULL)
        with open(self.folder / "out", "w") as out, open(self.folder / "err", "w") as err:
            self.child = subprocess.Popen(self.words, stdout=out, stderr=err, **options)

    @property
    def out(self):
        return (self.folder / "out").read_text(errors="replace")

    @property
    def err(self):
        return (self.folder / "err").read_text(errors="replace")

    @property
    def results(self):
        return [json.loads(line) for line in self.out.splitlines()]

    def __str__(self):
        return f"\n$ {shlex.join(self.words)}\n{self.out[-4000:]}{self.err[-4000:]}"

    def await_text(self, text):
        deadline = time.monotonic() + PATIENCE_S
        while True:
            ended = self.child.poll() is not None
            if text in self.out + self.err:
                return self
            if ended or time.monotonic() > deadline:
                raise AssertionError(f"never printed '{text}'{self}")
            time.sleep(0.02)

    def expect(self, status):
        try:
            found = self.child.wait(PATIENCE_S)
        except subprocess.TimeoutExpired:
            raise AssertionError(f"did not end{self}") from None
        # A sanitizer's report also ends a program with status 1.
        if found != status or "Sanitizer" in self.err or "runtime error:" in self.err:
            raise AssertionError(f"exit status {found}, expected {status}{self}")
        return self

    def interrupt(self):
        self.child.send_signal(signal.SIGINT)
        return self

    def terminate(self):
        self.child.terminate()
        return self

    def kill(self):
        self.child.kill()
        self.child.wait()


class ProgramTest(unittest.TestCase):
    def setUp(self):
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))

    def start(self, program, arguments="", **options):
        process = Process([program, *shlex.split(arguments)], self.folder, **options)
        self.addCleanup(process.kill)
        return process

    def tool(self, arguments=""):
        return self.start(TESTRDMA, arguments)

    def assert_verified(self, results, tests, messages=None):
        self.assertEqual([result["test"] for result in results], tests)
        for result in results:
            self.assertEqual((result["verified"], result["errors"]), (True, 0), result)
            if messages is not None:
                self.assertEqual(result["messages"], messages, result)

    def assert_one_error(self, process, status, *phrases):
        process.expect(status)
        self.assertEqual((process.out, len(process.err.splitlines())), ("", 1), process)
        for phrase in phrases:
            self.assertIn(phrase, process.err)
