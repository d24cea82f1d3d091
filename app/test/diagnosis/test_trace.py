# SPDX-License-Identifier: BSD-3-Clause
"""The trace points, as babeltrace reads them."""

import collections
import re

from programs import TESTRDMA, ProgramTest, lcores, require_program


class Trace(ProgramTest):
    def trace(self, pattern, options):
        self.start(TESTRDMA, f"{lcores(1)} --trace={pattern} --trace-dir={self.folder}/trace "
                             f"-- {options}").expect(0)
        reader = self.start(require_program("babeltrace"), f"{self.folder}/trace").expect(0)
        records = collections.defaultdict(list)
        for name, fields in re.findall(r" ((?:lib|pmd)\.\S+): .*\{ (.*) \}$", reader.out, re.M):
            records[name].append(dict(re.findall(r'(\w+) = "?([^",]*)', fields)))
        return records

    def test_objects_requests_and_losses_are_recorded(self):
        records = self.trace("rdma", "--test send-lat --size 77 --iterations 200 --loss 10%")
        made, ended = (sorted((each["kind"], each["object"]) for each in records[name])
                       for name in ("lib.rdmadev.create", "lib.rdmadev.destroy"))
        self.assertEqual(sum(kind == "worker" for kind, _ in made), 2)
        self.assertEqual(made, ended)
        self.assertEqual([each["to"] for each in records["lib.rdmadev.qp.modify"]].count("RTS"), 2)
        self.assertEqual([each["length"] for each in records["lib.rdmadev.io.post_send"]],
                         ["0x4D"] * 400)
        self.assertGreaterEqual(len(records["lib.rdmadev.io.post_recv"]), 400)
        self.assertEqual([(each["opcode"], each["length"])
                          for each in records["lib.rdmadev.io.completion"]].count(("0x80", "0x4D")),
                         400)
        self.assertIn("early_retries",
                      {each["counter"] for each in records["pmd.rdma.roce.incident"]})

    def test_events_alone(self):
        records = self.trace("lib.rdmadev.event", "--test conn-rate --iterations 5")
        self.assertEqual(list(records), ["lib.rdmadev.event"])
        self.assertGreaterEqual(len(records["lib.rdmadev.event"]), 15)
