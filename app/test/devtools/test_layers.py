# SPDX-License-Identifier: BSD-3-Clause
"""devtools/check_layers.py, on small trees that keep or break each of its rules."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

CHECKER = Path(__file__).resolve().parents[3] / "devtools/check_layers.py"
LICENCE = "/* SPDX-License-Identifier: BSD-3-Clause */\n\n"
OPENING = LICENCE + "/* Does one job. */\n"
ROCE, VERBS = "drivers/rdma/roce/", "drivers/rdma/verbs/"


def faults_of(files):
    with tempfile.TemporaryDirectory() as root:
        for name, text in files.items():
            Path(root, name).parent.mkdir(parents=True, exist_ok=True)
            Path(root, name).write_text(text)
        done = subprocess.run([sys.executable, CHECKER, root], capture_output=True, text=True,
                              timeout=60)
    assert (done.returncode, done.stderr) == (1 if done.stdout else 0, ""), done
    return done.stdout.splitlines()


def faults_of_include(source, name, header):
    return faults_of({source: f"{OPENING}#include {name}\n", header: OPENING})


class Layers(unittest.TestCase):
    def test_includes_may_point_down_or_within_a_layer(self):
        for case in (
            ("lib/rdmadev/cm/a.c", '"core/b.h"', "lib/rdmadev/core/b.h"),
            ("lib/rdmadev/cm/a.c", '"b.h"', "lib/rdmadev/cm/b.h"),
            ("lib/rdmadev/base/a.c", '"../../common/b.h"', "lib/common/b.h"),
            ("lib/rdmadev/base/a.c", "<sys/queue.h>", "lib/rdmadev/diag/queue.h"),
            (ROCE + "link/socket/a.c", '"link/local/b.h"', ROCE + "link/local/b.h"),
            (ROCE + "wire/a.c", "<rte_b.h>", "lib/rdmadev/pmd/rte_b.h"),
            ("drivers/rdma/mlx5/a.c", '"verbs_interface.h"', VERBS + "verbs_interface.h"),
            ("app/test-rdma/main.c", '"shell/b.h"', "app/test-rdma/shell/b.h"),
        ):
            with self.subTest(case):
                self.assertEqual(faults_of_include(*case), [])

    def test_includes_may_not_point_up_or_sideways(self):
        for source, name, header in (
            ("lib/rdmadev/core/a.c", '"cm/b.h"', "lib/rdmadev/cm/b.h"),
            ("lib/rdmadev/core/a.c", '"../cm/b.h"', "lib/rdmadev/cm/b.h"),
            ("lib/rdmadev/include/a.h", "<rte_b.h>", "lib/rdmadev/pmd/rte_b.h"),
            ("lib/common/a.h", "<rte_b.h>", "lib/rdmadev/include/rte_b.h"),
            ("lib/rdma_preload/verbs/a.c", '"cm/b.h"', "lib/rdma_preload/cm/b.h"),
            (ROCE + "link/a.c", '"link/ethernet/b.h"', ROCE + "link/ethernet/b.h"),
            (ROCE + "link/ethernet/a.c", '"link/shm/b.h"', ROCE + "link/shm/b.h"),
            (ROCE + "link/shm/a.c", '"link/ethernet/b.h"', ROCE + "link/ethernet/b.h"),
            (ROCE + "ops/a.c", '"../../../../lib/rdmadev/core/b.h"', "lib/rdmadev/core/b.h"),
            (VERBS + "cm/a.c", '"raw/b.h"', VERBS + "raw/b.h"),
            (VERBS + "raw/a.c", '"cm/b.h"', VERBS + "cm/b.h"),
            (VERBS + "verbs_interface.h", '"ops/b.h"', VERBS + "ops/b.h"),
            ("drivers/rdma/mlx5/a.c", '"base/b.h"', VERBS + "base/b.h"),
            ("app/test-rdma/doctor/a.c", '"shell/b.h"', "app/test-rdma/shell/b.h"),
        ):
            with self.subTest(source=source, name=name):
                [fault] = faults_of_include(source, name, header)
                self.assertRegex(fault, f"^{source}:4: .* may not include {header}$")

    def test_every_source_is_in_a_layer(self):
        for source in ("lib/rdmadev/extra/a.c", "lib/rdmadev/a.c", "lib/rdmadev/cm/deeper/a.h",
                       "drivers/rdma/other/a.c"):
            with self.subTest(source):
                [fault] = faults_of({source: OPENING})
                self.assertIn(f"{source}: in no layer", fault)

    def test_a_folder_stays_small(self):
        files = {f"lib/rdmadev/cm/{number}.c": OPENING for number in range(28)}
        self.assertEqual(faults_of(files), [])
        [fault] = faults_of({**files, "lib/rdmadev/cm/a.h": OPENING})
        self.assertIn("lib/rdmadev/cm: 29 sources", fault)

    def test_a_source_opens_with_its_job(self):
        guard = LICENCE + "#ifndef A_H\n#define A_H\n\n"
        self.assertEqual(faults_of({"lib/common/a.h": guard + "/**\n * @file\n * A job.\n */"}), [])
        for rest in ("", "/* */\n", "#include <errno.h>\n\n/* Of a function. */\n"):
            with self.subTest(rest):
                [fault] = faults_of({"lib/common/a.h": guard + rest})
                self.assertIn("says what the file is for", fault)

    def test_the_lower_layers_know_no_worker(self):
        for name in "roce_worker", "rte_rdma_worker", "roce_dev_qp":
            text = f"{OPENING}struct {name} *pointer;\n"
            self.assertEqual(faults_of({ROCE + "engine/a.c": text}), [])
            for folder in "link", "link/ethernet", "transport", "wire":
                with self.subTest(name=name, folder=folder):
                    [fault] = faults_of({f"{ROCE}{folder}/a.c": text})
                    self.assertIn(f"may not name {name}", fault)

    def test_a_tree_with_no_sources_does_not_pass(self):
        [fault] = faults_of({})
        self.assertIn("no sources", fault)
