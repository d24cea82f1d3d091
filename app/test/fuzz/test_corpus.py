# SPDX-License-Identifier: BSD-3-Clause
"""Replays what the fuzzers have found: the inputs that between them reach the most code."""

import tarfile
from pathlib import Path

from programs import BUILD, PATIENCE_S, ProgramTest, require

SKIPPED = 77


class Corpus(ProgramTest):
    def test_each_input_keeps_its_targets_promises(self):
        targets = [path.name for path in (BUILD / "app/test/fuzz").glob("fuzz-*") if path.is_file()]
        self.assertEqual(len(targets), 8)
        for target in targets:
            name = target.removeprefix("fuzz-")
            with self.subTest(name):
                with tarfile.open(Path(__file__).with_name("corpus") / f"{name}.tar.xz") as archive:
                    archive.extractall(self.folder / name)
                inputs = sorted(path.name for path in (self.folder / name).iterdir())
                run = self.start(BUILD / "app/test/fuzz" / target, " ".join(inputs),
                                 cwd=self.folder / name)
                require(run.child.wait(PATIENCE_S) != SKIPPED, "a network namespace")
                run.expect(0)
                self.assertGreater(run.err.count("replaying"), 20)
