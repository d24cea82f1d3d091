# SPDX-License-Identifier: BSD-3-Clause
"""The options that shape a run of dpdk-testrdma, on the software driver."""

import re

import roce
from network import CLIENT_IP, LISTENER_IP, NetworkTest, af_packet, device
from programs import lcores
from variants import UC_TESTS, Variants

UC_WRITE, UC_SEND, UD_SEND = 0x2B, 0x25, 0x65  # Each in one packet, with immediate data.
SIZE = 500


class Software(Variants, NetworkTest):
    def on_device(self, eal, options):
        self.no_ports()
        return self.tool(f"{eal} -- {options}")

    def test_several_lcores_at_each_end(self):
        for options, tests in ("-b", UC_TESTS[:2]), ("", UC_TESTS), ("-c uc", UC_TESTS):
            results = self.results_of(f"--verify --srq --size 5000 --qps 5 --iterations 20 "
                                      f"--warmup 1ms {options} --test {','.join(tests)}", lcores(3))
            self.assert_verified(results, tests, 40 if options == "-b" else 20)

    def test_a_timed_run_ends_on_a_completion(self):
        [result] = self.results_of("--test send-bw --verify -s 64 --burst 8 --cq-mod 101 -D 10ms")
        self.assertEqual((result["verified"], result["messages"] % 101), (True, 0))

    def test_inline_has_a_limit_and_latency_has_it_by_default(self):
        for options, expected in (("--test write-bw --inline 64", [True, False]),
                                  ("--test write-lat", [True, False]),
                                  ("--test write-lat --inline 0", [False, False])):
            results = self.results_of(f"{options} --size 64,65 --iterations 1")
            self.assertEqual([result["inline"] for result in results], expected)

    def test_answers_pass_acknowledgements_only_with_lazy_ack(self):
        path = self.folder / "run.pcapng"
        for option in "", "--lazy-ack":
            self.results_of(f"--test send-lat -n 500 --pcap {path} {option}")
            frames = self.tool(f"--check-pcap {path}").expect(0).out
            for end in LISTENER_IP, CLIENT_IP:
                sent = "".join(re.findall(rf": {end} > \S+ RC (A|S)", frames))
                self.assertEqual("SS" in sent, option != "", sent)

    def test_waiting_costs_no_cpu(self):
        [result] = self.results_of("--test send-bw -s 1k --rate 1M -n 50 --cpu")
        for cost in result["initiator_cpu_ns"], result["target_cpu_ns"]:
            self.assertLess(cost * 50, result["seconds"] * 1e9 / 2)

    def test_the_table_has_the_tests_that_the_transport_carries(self):
        table = self.on_device(lcores(1), "-c ud -n 200 --loss 10% --cpu").expect(0).out
        rows = table.splitlines()[3:]
        self.assertEqual([row.split()[:2] for row in rows],
                         [["send-bw", "64"], ["send-bw", "1024"], ["send-lat", "64"]])
        for row in rows:
            self.assertRegex(row, rf"verified, UD lost {200 - int(row.split()[3])} \([1-9].*%\), "
                                  r"initiator \S+ CPU ns/msg, target \S+ CPU ns/msg$")

    def test_what_survives_heavy_loss_is_whole(self):
        for result in self.results_of(f"--verify -c uc --test {','.join(UC_TESTS)} --mtu 1024 "
                                      "--size 3000 --qps 2 --depth 8 --iterations 100 --loss 10%"):
            self.assertEqual((result["verified"], result["messages"] + result["lost"]), (True, 100))
            self.assertGreater(result["lost"], 0)


class Losses(NetworkTest):
    """A relay alters the messages that it is told to, in the order in which it sees them."""

    def run_through(self, code, alterations, options, status=0):
        seen = []

        def alter(frame):
            if not roce.is_roce(frame) or roce.opcode(frame) != code or len(frame) < SIZE:
                return frame
            seen.append(frame)
            return alterations.get(len(seen), lambda seen: frame)(seen)

        ports = [af_packet(end) for end in self.relayed_veths(alter)]
        listener = self.tool(f"{device(ports[0], LISTENER_IP)} -- --json --listen")
        listener.await_text("listening on")
        client = self.tool(f"{device(ports[1], CLIENT_IP)} -- --json --connect {LISTENER_IP} "
                           f"--size {SIZE} --depth 4 --iterations 20 {options}").expect(status)
        self.assertEqual(listener.expect(status).results, client.results)
        self.errors = client.err + listener.err
        return [(result["messages"], result["lost"], result["errors"]) for result in client.results]

    @staticmethod
    def drop(seen):
        return roce.flip(seen[-1], roce.icrc_offset(seen[-1]))

    @staticmethod
    def damage(seen):
        return roce.seal(roce.flip(seen[-1], roce.icrc_offset(seen[-1]) - 2))

    def test_a_whole_window_and_the_last_message_are_counted(self):
        drops = dict.fromkeys([5, 6, 7, 8, 20, 21, 24], self.drop)
        self.assertEqual(self.run_through(UC_WRITE, drops, "-c uc --test write-bw,write-lat"),
                         [(15, 5, 0), (18, 2, 0)])

    def test_a_repeated_datagram_does_not_make_up_for_a_lost_one(self):
        self.assertEqual(self.run_through(UD_SEND, {4: lambda seen: seen[2]},
                                          "-c ud --test send-bw --verify"), [(19, 1, 0)])

    def test_damage_is_no_loss_but_a_mismatch(self):
        self.assertEqual(self.run_through(UD_SEND, {3: self.damage},
                                          "-c ud --test send-bw -b --srq --verify", 1),
                         [(40, 0, 1)])
        self.assertIn("mismatch: byte 498 of message", self.errors)

    def test_a_run_in_which_nothing_arrives_fails(self):
        drops = dict.fromkeys(range(1, 21), self.drop)
        self.assertEqual(self.run_through(UC_SEND, drops, "-c uc --test send-bw", 1), [(0, 20, 20)])
        self.assertIn("all 20 messages were lost", self.errors)
