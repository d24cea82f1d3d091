# SPDX-License-Identifier: BSD-3-Clause
"""The options of dpdk-testrdma that shape a run, as cases for a device of any driver."""

import collections
import re

from programs import BANDWIDTH_TESTS, lcores, require_program

UC_TESTS = ["write-bw", "send-bw", "write-lat", "send-lat"]
UD_TESTS = ["send-bw", "send-lat"]
SIGNAL, INLINE = 1, 4
RECEIVE = 0x80


class Variants:
    """A test case mixes this in, and has on_device(EAL options, options) start the tool."""

    def results_of(self, options, eal=lcores(1)):
        return self.on_device(eal, f"--json {options}").expect(0).results

    def traced(self, options):
        """The result, and what the library's trace points saw of the data path."""
        folder = self.folder / f"trace{len(list(self.folder.iterdir()))}"
        [result] = self.results_of(options, f"{lcores(1)} --trace=rdmadev.io --trace-dir={folder}")
        reader = self.start(require_program("babeltrace"), str(folder)).expect(0)
        records = collections.defaultdict(list)
        for name, fields in re.findall(r" lib.rdmadev.io.(\w+): .*\{ (.*) \}$", reader.out, re.M):
            records[name].append({key: int(value, 0)
                                  for key, value in re.findall(r"(\w+) = (\w+)", fields)})
        return result, records

    def test_the_options_verify_together_on_each_transport(self):
        shape = "--verify --qps 3 --depth 20 --burst 4 --cq-mod 7 --iterations 101"
        for transport, tests, more in (
                ("rc", BANDWIDTH_TESTS, "--bidirectional --srq --size 5000 --warmup 1ms"),
                ("rc", UC_TESTS, "--srq --inline --size 33"),
                ("uc", UC_TESTS, "--size 5000 --warmup 1ms"),
                ("uc", UC_TESTS[:2], "--bidirectional --srq --inline --size 33"),
                ("ud", UD_TESTS, "--srq --size 1000 --warmup 1ms"),
                ("ud", UD_TESTS[:1], "--bidirectional --inline --size 33")):
            with self.subTest(f"{transport} {more}"):
                results = self.results_of(f"{shape} --transport {transport} {more} "
                                          f"--test {','.join(tests)}")
                self.assert_verified(results, tests, 202 if "--bidirectional" in more else 101)
                self.assertEqual({(result["transport"], result["lost"]) for result in results},
                                 {(transport, None if transport == "rc" else 0)})

    def test_completions_are_moderated_apart_from_bursts(self):
        for burst, every in (2, 7), (8, 3):
            result, records = self.traced(f"--test write-bw --size 64 --iterations 30 --depth 8 "
                                          f"--burst {burst} --cq-mod {every}")
            signalled = [number for number, request in enumerate(records["post_send"], 1)
                         if request["flags"] & SIGNAL]
            self.assertEqual(signalled, [*range(every, 30, every), 30])
            self.assertEqual((result["messages"], result["cq_mod"], len(records["completion"])),
                             (30, every, len(signalled)))

    def test_both_ends_post_inline_and_receive_from_srqs(self):
        result, records = self.traced("--test send-bw -b --inline --srq --qps 2 --iterations 10")
        self.assertEqual([result[key] for key in ("bidirectional", "inline", "srq", "messages")],
                         [True, True, True, 20])
        self.assertEqual({request["flags"] & INLINE for request in records["post_send"]}, {INLINE})
        self.assertEqual({receive["qp_num"] for receive in records["post_recv"]}, {0})
        senders = collections.Counter(request["qp_num"] for request in records["post_send"])
        receivers = collections.Counter(completion["qp_num"] for completion in records["completion"]
                                        if completion["opcode"] == RECEIVE)
        self.assertEqual((list(senders.values()), receivers), ([5] * 4, senders))

    def test_the_warm_up_is_sent_and_not_counted(self):
        result, records = self.traced("--test read-lat --warmup 2ms --iterations 9 --histogram")
        self.assertGreater(result["warmup_messages"], 0)
        self.assertEqual((result["messages"], sum(bin["count"] for bin in result["histogram"]),
                          len(records["post_send"])), (9, 9, 9 + result["warmup_messages"]))

    def test_each_end_has_a_cpu_cost(self):
        [result] = self.results_of("--test send-lat --iterations 200 --cpu")
        costs = result["initiator_cpu_ns"], result["target_cpu_ns"]
        self.assertGreater(min(costs), 0)

    def test_a_listener_serves_runs_of_every_kind_at_once(self):
        listener = self.on_device("", "--json --listen --clients 4").await_text("listening on")
        connect = "--json --verify --connect 127.0.0.1 --size 1000 --depth 8"
        steady = self.on_device("", f"{connect} --test write-bw -b --duration 1000")
        steady.await_text("Mmsg/s")
        runs = [("--cq-mod 3 --srq --lazy-ack", ["send-bw", "read-bw", "send-lat", "conn-rate"]),
                ("--transport uc", UC_TESTS[:2]), ("--transport ud", UD_TESTS)]
        clients = [self.on_device("", f"{connect} {more} --iterations 10 --test {','.join(tests)}")
                   for more, tests in runs]
        for client, (_, tests) in zip(clients, runs):
            self.assert_verified(client.expect(0).results, tests, 10)
        self.assertEqual([result["lazy_ack"] for result in clients[0].results],
                         [False, False, True, False])
        self.assert_verified(steady.interrupt().expect(0).results, ["write-bw"])
        self.assertCountEqual(listener.interrupt().expect(0).results,
                              [result for run in (steady, *clients) for result in run.results])
