# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-testrdma with --listen in one process and --connect in another."""

from pathlib import Path

import roce
from network import CLIENT_IP, LISTENER_IP, NetworkTest, af_packet, af_xdp, device
from programs import DATA_TESTS, known_leaks, lcores

TESTS = DATA_TESTS + ["conn-rate"]
EVERY_TEST = f"--verify --test {','.join(TESTS)} --size 5000 --iterations 100"
LONG_RUN = "--test write-bw --size 4k --duration 1000"


class TwoProcesses(NetworkTest):
    def listen(self, port, arguments="", eal="", address=LISTENER_IP, more=""):
        run = self.tool(f"{device(port, address, more)} {eal} -- --json --listen {arguments}")
        return run.await_text("listening on")

    def connect(self, port, arguments, eal="", address=CLIENT_IP, more="", to=LISTENER_IP):
        return self.tool(f"{device(port, address, more)} {eal} -- --json --connect {to} "
                         f"{arguments}")

    def assert_every_test_ran(self, listener, client):
        self.assert_verified(client.expect(0).results, TESTS, 100)
        self.assertEqual(listener.expect(0).results, client.results)


class Links(TwoProcesses):
    def run_every_test(self, ports):
        self.assert_every_test_ran(self.listen(ports[0]), self.connect(ports[1], EVERY_TEST))

    def test_memif(self):
        self.run_every_test(self.memif())

    def test_af_packet(self):
        self.run_every_test([af_packet(end) for end in self.veth()])

    def test_af_xdp(self):
        self.enterContext(known_leaks(Path(__file__).with_name("af_xdp.lsan")))
        self.run_every_test([af_xdp(end) for end in self.veth()])

    def test_ipv6_on_a_vlan_and_another_port(self):
        ports = self.memif()
        listener = self.listen(ports[0], "--port 99", address="2001:db8::1", more=",vlan=7")
        client = self.connect(ports[1], f"--port 99 {EVERY_TEST}", address="2001:db8::2",
                              more=",vlan=7", to="2001:db8::1")
        self.assert_every_test_ran(listener, client)

    def test_the_listener_keeps_to_the_clients_rate(self):
        ports = self.memif()
        self.listen(ports[0])
        client = self.connect(ports[1], "--test read-bw --size 4k --iterations 300 --rate 100M")
        self.assertLess(client.expect(0).results[0]["gbit_per_s"], 0.11)

    def test_a_listener_needs_no_warning_of_large_messages(self):
        tests = ["write-bw", "read-bw", "send-bw"]
        ports = self.memif()
        listener = self.listen(ports[0])
        client = self.connect(ports[1], f"--test {','.join(tests)} --size 256M --iterations 1")
        self.assertEqual([(result["test"], result["messages"], result["errors"])
                          for result in client.expect(0).results], [(test, 1, 0) for test in tests])
        listener.expect(0)

    def test_more_lcores_than_queues(self):
        ports = self.memif()
        listener = self.listen(ports[0], eal=lcores(3), more=",queues=1")
        client = self.connect(ports[1], EVERY_TEST, eal=lcores(2), more=",queues=1")
        self.assert_every_test_ran(listener, client)
        self.assertEqual(client.results[0]["qps"], 3)

    def test_loss_at_both_ends_and_more_qps_than_one_message_describes(self):
        ports = self.memif()
        listener = self.listen(ports[0], "--loss 5% --seed 3")
        client = self.connect(ports[1], "--loss 5% --verify --test write-bw,read-bw,send-bw "
                              "--size 5000 --qps 70 --iterations 1000")
        self.assert_verified(client.expect(0).results, ["write-bw", "read-bw", "send-bw"], 1000)
        self.assertGreater(min(result["retransmits"] for result in client.results), 0)
        listener.expect(0)


class Failures(TwoProcesses):
    def assert_fails(self, process, phrase):
        self.assertIn(phrase, process.expect(1).err)

    def running_pair(self, ports, arguments=LONG_RUN):
        return self.listen(ports[0]), self.connect(ports[1], arguments).await_text("Mmsg/s")

    def test_a_dead_address_and_a_closed_port_say_which(self):
        ports = [af_packet(end) for end in self.veth()]
        listener = self.listen(ports[0])
        self.assert_fails(self.connect(ports[1], "", to="192.0.2.77"),
                          "192.0.2.77 port 18515: nothing answers at that address")
        self.assert_fails(self.connect(ports[1], "--port 9"), "port 9: nobody listens on that port")
        self.assert_fails(self.connect(ports[1], "", to="198.51.100.1"), "no local address or")
        self.assertEqual(listener.interrupt().expect(0).out, "")

    def test_either_end_killed_in_mid_run(self):
        # A dead peer takes seconds to give up on, so the two cases wait together.
        # Not on memif, which unmaps its rings under a survivor that is polling them.
        listener, client = self.running_pair([af_packet(end) for end in self.veth("a")])
        listener.kill()
        other_listener, other_client = self.running_pair([af_packet(end) for end in self.veth()])
        other_client.kill()
        for survivor in (client, other_listener):
            self.assert_fails(survivor, "the peer stopped answering")
            self.assertGreater(survivor.results[0]["errors"], 0)

    def test_the_wait_for_the_peers_parameters_is_bounded(self):
        def spoil_sends(frame):
            is_send = roce.is_roce(frame) and roce.opcode(frame) == roce.SEND_ONLY
            return roce.flip(frame, roce.BODY_AT) if is_send else frame

        ports = [af_packet(end) for end in self.relayed_veths(spoil_sends)]
        listener = self.listen(ports[0])
        client = self.connect(ports[1], "--timeout 100ms")
        self.assert_fails(client, "the peer said nothing for 0.1 s")
        listener.expect(0)

    def test_ctrl_c_at_the_client_ends_both_cleanly(self):
        listener, client = self.running_pair(self.memif(), "--verify " + LONG_RUN)
        self.assert_verified(client.interrupt().expect(0).results, ["write-bw"])
        self.assertEqual(listener.expect(0).results, client.results)

    def test_ctrl_c_at_the_listener_fails_the_client(self):
        listener, client = self.running_pair(self.memif())
        listener.interrupt().expect(0)
        self.assert_fails(client, "interrupted")

    def test_the_client_hears_why_the_listener_refuses(self):
        ports = self.memif()
        listener = self.listen(ports[0], more=",mtu=1500")
        client = self.connect(ports[1], "--test write-bw --mtu 4096")
        for end in (client, listener):
            self.assert_fails(end, "--mtu 4096: rdma_roce0 takes at most 1024")


class Verification(TwoProcesses):
    """A relay changes one byte of one message and makes the ICRC right, as a bad NIC might."""

    def assert_notices(self, test, code, length, phrase):
        seen = []

        def damage_the_third(frame):
            if not roce.is_roce(frame) or (roce.opcode(frame), len(roce.body(frame))) != (
                    code, length):
                return frame
            packet = roce.dest_qp(frame), roce.psn(frame)
            if packet not in seen:
                seen.append(packet)
            if seen.index(packet) != 2:
                return frame
            return roce.seal(roce.flip(frame, roce.icrc_offset(frame) - 2))

        ports = [af_packet(end) for end in self.relayed_veths(damage_the_third)]
        listener = self.listen(ports[0])
        client = self.connect(ports[1], f"--verify --test {test} --size 500 --iterations 10")
        for end in (client, listener):
            self.assertEqual([(result["verified"], result["errors"], result["messages"])
                              for result in end.expect(1).results], [(False, 1, 10)])
        self.assertIn("mismatch: " + phrase, client.err + listener.err)

    def test_write(self):
        self.assert_notices("write-bw", roce.WRITE_ONLY_IMM, 520, "byte 498 of message 2")

    def test_send(self):
        self.assert_notices("send-bw", roce.SEND_ONLY, 500, "byte 498 of message 2")

    def test_read(self):
        self.assert_notices("read-bw", roce.READ_RESPONSE_ONLY, 504, "byte 498 of message 2")

    def test_atomic(self):
        self.assert_notices("atomic-bw", roce.ATOMIC_ACK, 12, "fetch-add 2")

    def test_echoed_write(self):
        self.assert_notices("write-lat", roce.WRITE_ONLY, 516, "byte 498 of message 1")
