# SPDX-License-Identifier: BSD-3-Clause
"""--test serve, with a peer that is set up by hand and builds its own frames, as an FPGA does."""

import struct

import roce
from network import CLIENT_IP, LISTENER_IP, NetworkTest, af_packet, device
from programs import PATIENCE_S

PEER_MAC, PEER_QP, FIRST_PSN = "02:00:00:00:00:09", 0x321, 0xFFFFFE
DATA = bytes(range(1, 65))


class Serve(NetworkTest):
    def serve(self, arguments, link="veth"):
        ours, theirs = self.veth(link)
        self.link = self.raw_socket(theirs)
        self.link.settimeout(PATIENCE_S)
        self.psn = FIRST_PSN
        return self.tool(f"{device(af_packet(ours), LISTENER_IP)} -- --test serve "
                         f"--peer {CLIENT_IP} --peer-mac {PEER_MAC} --peer-qp-num {PEER_QP:#x} "
                         f"--peer-psn {FIRST_PSN} {arguments}")

    def serve_json(self, arguments="", link="veth"):
        run = self.serve("--json " + arguments, link).await_text("}\n")
        self.target = run.results[0]
        return run

    def frame(self, code, data):
        frame = roce.request((PEER_MAC, self.target["mac"]), (CLIENT_IP, self.target["ip"]), code,
                             self.target["qp_num"], self.psn, data)
        self.psn = (self.psn + 1) % (1 << 24)
        return frame

    def ask(self, code, data, answer_code):
        request = self.frame(code, data)
        self.link.send(request)
        while not roce.is_roce(answer := self.link.recv(2048)):
            pass
        self.assertEqual((roce.opcode(answer), roce.dest_qp(answer), roce.psn(answer)),
                         (answer_code, PEER_QP, roce.psn(request)))
        return roce.body(answer)

    def reth(self, offset, length):
        return struct.pack(">QII", self.target["addr"] + offset, self.target["rkey"], length)

    def read(self, offset, length):
        return self.ask(roce.READ_REQUEST, self.reth(offset, length), roce.READ_RESPONSE_ONLY)[4:]

    def test_the_printed_parameters_reach_the_region(self):
        run = self.serve_json("--size 4k")
        self.ask(roce.WRITE_ONLY, self.reth(4096 - 64, 64) + DATA, roce.ACK)
        self.assertEqual(self.read(4096 - 68, 68), bytes(4) + DATA)
        add = struct.pack(">QIQQ", self.target["addr"] + 128, self.target["rkey"], 5, 0)
        found = [self.ask(roce.FETCH_ADD, add, roce.ATOMIC_ACK)[4:] for _ in range(2)]
        self.assertEqual(found, [struct.pack(">Q", 0), struct.pack(">Q", 5)])
        self.ask(roce.SEND_ONLY, DATA[:32], roce.ACK)
        self.assertEqual(self.read(0, 32), DATA[:32])
        counts = run.interrupt().expect(0).results[1]
        self.assertEqual((counts["messages"], counts["bytes"]), (1, 32))
        self.assertGreaterEqual(counts["frames"], 6)

    def test_numbers_chosen_by_hand_are_printed(self):
        run = self.serve("--qp-num 0x77 --rkey 0xabcd00 --mtu 512 --size 100 --duration 10ms")
        self.assertRegex(run.expect(0).out, f"serving on {LISTENER_IP} .*: QP 0x77, MTU 512, "
                         "address 0x[0-9a-f]+, key 0xabcd00, 100 bytes")

    def test_the_region_has_the_remote_address_that_was_given(self):
        for link, address in ("low", 0), ("high", 0xFFFF000000001000):
            run = self.serve_json(f"--size 4k --remote-addr {address:#x}", link)
            self.assertEqual(self.target["addr"], address)
            self.ask(roce.WRITE_ONLY, self.reth(4096 - 64, 64) + DATA, roce.ACK)
            self.assertEqual(self.read(4096 - 64, 64), DATA)
            run.interrupt().expect(0)

    def test_a_write_past_the_end_is_refused_and_fails_the_run(self):
        run = self.serve_json("--size 4k")
        answer = self.ask(roce.WRITE_ONLY, self.reth(4096 - 63, 64) + DATA, roce.ACK)
        self.assertEqual(answer[0], roce.NAK_REMOTE_ACCESS)
        self.assertRegex(run.expect(1).err, "the QP failed: .*access")

    def send_with_a_wrong_icrc(self):
        frame = self.frame(roce.UC | roce.SEND_ONLY, DATA[:4])
        self.link.send(roce.flip(frame, len(frame) - 1))

    def test_a_wrong_icrc_is_dropped(self):
        run = self.serve_json("--uc --iterations 1")
        self.send_with_a_wrong_icrc()
        self.link.send(self.frame(roce.UC | roce.SEND_ONLY, DATA))
        counts = run.expect(1).results[1]
        self.assertEqual((counts["bytes"], counts["dropped"], counts["reasons"]),
                         (64, 1, {"drop_bad_icrc": 1}))

    def send_uc(self, code, data):
        self.link.send(self.frame(roce.UC | code, data))

    def finish_uc(self, run, status):
        self.send_uc(roce.SEND_ONLY, DATA)
        return run.expect(status).results[1]

    def test_each_reason_for_a_drop_is_named(self):
        run = self.serve_json("--uc --iterations 1 --mtu 1024")
        self.send_uc(roce.WRITE_ONLY, struct.pack(">QII", 0, self.target["rkey"], 64) + DATA)
        self.send_uc(roce.WRITE_FIRST, self.reth(0, 1024) + bytes(512))
        counts = self.finish_uc(run, 1)
        for reason in "drop_access_denied", "mtu_mismatches":
            self.assertEqual(counts["reasons"][reason], 1)
            self.assertIn(f"{reason} 1", run.err)

    def test_packets_that_never_came_fail_the_run(self):
        run = self.serve_json("--uc --iterations 2")
        self.send_uc(roce.SEND_ONLY, DATA)
        self.psn += 3
        self.assertEqual(self.finish_uc(run, 1)["lost_packets"], 3)

    def test_other_traffic_does_not_fail_the_run(self):
        run = self.serve_json("--uc --iterations 1")
        self.link.send(bytes.fromhex(self.target["mac"].replace(":", "")) + bytes(54))
        counts = self.finish_uc(run, 0)
        self.assertEqual([counts[key] for key in ("reasons", "device", "link", "port")],
                         [{"drop_not_roce": 1}, "rdma_roce0", "ethernet", "net_af_packet0"])

    def test_a_gap_fails_a_reliable_run_only_if_nothing_got_through(self):
        run = self.serve_json()
        self.skip_a_packet()
        self.assertIn("drop_out_of_sequence", run.interrupt().expect(1).err)
        run = self.serve_json(link="second")
        self.skip_a_packet()
        self.ask(roce.SEND_ONLY, DATA, roce.ACK)
        self.assertEqual(run.interrupt().expect(0).results[1]["reasons"],
                         {"drop_out_of_sequence": 1})

    def skip_a_packet(self):
        self.psn += 1
        self.link.send(self.frame(roce.SEND_ONLY, DATA))
        self.assertEqual(roce.body(self.link.recv(2048))[0], roce.NAK_SEQUENCE)
        self.psn = FIRST_PSN

    def test_a_wrong_icrc_is_taken_when_asked(self):
        run = self.serve_json("--uc --iterations 1 --skip-icrc")
        self.send_with_a_wrong_icrc()
        counts = run.expect(0).results[1]
        self.assertEqual((counts["bytes"], counts["dropped"]), (4, 0))
