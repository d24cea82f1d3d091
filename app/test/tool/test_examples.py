# SPDX-License-Identifier: BSD-3-Clause
"""The examples against themselves. The lab runs rping against Linux."""

import roce
from network import CLIENT_IP, LISTENER_IP, NetworkTest, af_packet, device
from programs import BUILD, CAPTURES, lcores

HELLOWORLD = BUILD / "examples" / "dpdk-helloworld"
RPING = BUILD / "examples" / "dpdk-rping"


class Examples(NetworkTest):
    def example(self, program, port, address, arguments):
        return self.start(program, f"{lcores(1)} -m 256 --no-shconf {device(port, address)} -- "
                          f"{arguments}")

    def pair(self, program, ports, server_arguments, client_arguments):
        server = self.example(program, ports[0], LISTENER_IP, server_arguments)
        server.await_text("listening on port")
        return server, self.example(program, ports[1], CLIENT_IP, client_arguments)

    def test_helloworld_delivers_its_greeting(self):
        for end in self.pair(HELLOWORLD, self.no_ports(), "", "127.0.0.1"):
            self.assertRegex(end.expect(0).out, r"(?m)^success: hello, world$")

    def test_rping_sends_the_strings_that_linux_does(self):
        server, client = self.pair(RPING, self.no_ports(), "-s -a 127.0.0.1 -p 99 -v",
                                   "-c -a 127.0.0.1 -p 99 -C 2 -S 100 -vV")
        from_linux = [roce.body(frame)[4:].rstrip(b"\0").decode()
                      for frame in roce.read_pcap(CAPTURES / "cm-rping.pcap")
                      if roce.is_roce(frame) and roce.opcode(frame) == roce.READ_RESPONSE_ONLY]
        self.assertEqual(client.expect(0).out.splitlines(),
                         ["ping data: " + text for text in from_linux])
        self.assertEqual(server.expect(0).out.splitlines(),
                         ["server ping data: " + text for text in from_linux])

    def test_rping_at_its_largest_size_until_ctrl_c(self):
        server, client = self.pair(RPING, self.no_ports(), "-s", "-c -a 127.0.0.1 -S 65535 -vV")
        client.await_text("rdma-ping-3: ").interrupt().expect(0)
        self.assertEqual(len(client.out.splitlines()[0]), len("ping data: ") + 65534)
        server.expect(0)

    def test_rping_validation_notices_a_changed_byte(self):
        def damage_writes(frame):
            if roce.is_roce(frame) and roce.opcode(frame) == roce.WRITE_ONLY:
                return roce.seal(roce.flip(frame, roce.icrc_offset(frame) - 2))
            return frame

        ports = [af_packet(end) for end in self.relayed_veths(damage_writes)]
        _, client = self.pair(RPING, ports, "-s", f"-c -a {LISTENER_IP} -C 1 -V")
        self.assertIn("data mismatch", client.expect(1).err)

    def test_rping_to_a_closed_port_fails(self):
        server, client = self.pair(RPING, self.no_ports(), "-s", "-c -a 127.0.0.1 -p 9")
        self.assertIn("Connection refused", client.expect(1).err)
        server.interrupt().expect(0)

    def test_rping_usage(self):
        for arguments, phrase in (("-c", "usage:"), ("-s -S 25", "26 to 65535")):
            run = self.example(RPING, "net_null0", CLIENT_IP, arguments)
            self.assertIn(phrase, run.expect(2).err)
