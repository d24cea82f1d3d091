# SPDX-License-Identifier: BSD-3-Clause
"""The kv example."""

import json
import os
import subprocess
import time

import roce
from network import CLIENT_IP, LISTENER_IP, NetworkTest, af_packet, device, ip, listener_ip
from programs import BUILD, PATIENCE_S, lcores, require_program

KV = BUILD / "examples" / "dpdk-kv"
SEND_ONLY_IMM = 0x05


class Kv(NetworkTest):
    def kv(self, port, address, arguments):
        return self.start(KV, f"{lcores(1)} -m 256 --no-shconf {device(port, address)} -- "
                          f"{arguments}")

    def server(self, port, arguments=""):
        return self.kv(port, LISTENER_IP, f"-s {arguments}").await_text("listening on port")

    def client(self, port, commands, address=CLIENT_IP):
        return self.kv(port, address, f"-a {listener_ip(port)} {commands}")

    def bridged_ports(self, count):
        pairs = [self.veth(f"host{index}_") for index in range(count)]
        ip("link add switch up type bridge mcast_snooping 0")
        self.addCleanup(ip, "link delete switch")
        for _, inner in pairs:
            ip(f"link set {inner} master switch")
        return [af_packet(outer) for outer, _ in pairs]

    def test_values_are_stored_replaced_and_deleted_until_a_bucket_is_full(self):
        ports = self.no_ports()
        server = self.server(ports[0], "-b 1")
        key, value = "k" * 27, "v" * 95
        fill = " ".join(f"put key{index} {index}" for index in range(7))
        client = self.client(ports[1], f"put {key} -1 get {key} put {key} {value} get {key} {fill} "
                             "put extra x get extra del key3 del key3 get key3 put extra '' "
                             "get extra get key6").expect(1)
        self.assertEqual(client.out.splitlines(), ["-1", value, "", "6"])
        self.assertEqual(client.err.splitlines()[-4:],
                         ["put extra: its bucket is full", "get extra: not found",
                          "del key3: not found", "get key3: not found"])
        self.assertEqual(server.interrupt().expect(0).out, "1 clients, 13 requests\n")

    def test_many_clients_share_the_receive_queue_and_see_each_others_values(self):
        nb_writers, nb_keys = 5, 40
        server_port, *ports = self.bridged_ports(1 + nb_writers)
        server = self.server(server_port)
        keys = [[f"{writer}.{key}" for key in range(nb_keys)] for writer in range(nb_writers)]
        writers = [self.client(port, " ".join(f"put {key} ={key} put last {key} get last"
                                              for key in own), f"192.0.2.{10 + index}")
                   for index, (port, own) in enumerate(zip(ports, keys))]
        every_key = sum(keys, [])
        for writer in writers:
            seen = writer.expect(0).out.split()
            self.assertEqual(len(seen), nb_keys)
            self.assertLessEqual(set(seen), set(every_key))
        reader = self.client(ports[0], " ".join(f"get {key}" for key in every_key))
        self.assertEqual(reader.expect(0).out.split(), ["=" + key for key in every_key])
        self.assertEqual(server.interrupt().expect(0).out,
                         f"{nb_writers + 1} clients, {2 * len(every_key)} requests\n")

    def test_a_get_is_a_read_and_a_torn_one_is_repeated(self):
        reads, sends = set(), set()

        def tear_the_first_read(frame):
            code = roce.opcode(frame) if roce.is_roce(frame) else None
            if code in (roce.READ_REQUEST, SEND_ONLY_IMM):
                (reads if code == roce.READ_REQUEST else sends).add((frame[6:12], roce.psn(frame)))
            if code == roce.READ_RESPONSE_ONLY and len(reads) == 1:
                return roce.seal(roce.flip(frame, frame.index(b"whole")))
            return frame

        ports = [af_packet(end) for end in self.relayed_veths(tear_the_first_read)]
        self.server(ports[0])
        self.assertEqual(self.client(ports[1], "put key whole get key").expect(0).out, "whole\n")
        self.assertEqual((len(reads), len(sends)), (2, 2))

    def test_killed_clients_are_found_dead_and_released(self):
        def ask(command):
            lines = subprocess.run([require_program("dpdk-telemetry.py")], env=env, text=True,
                                   input=command + "\n", capture_output=True,
                                   timeout=PATIENCE_S).stdout.splitlines()
            return next(iter(json.loads(lines[-1]).values()))

        env = {**os.environ, "RUNTIME_DIRECTORY": str(self.folder)}
        server_port, *ports = self.bridged_ports(3)
        self.start(KV, f"{lcores(1)} -m 256 {device(server_port, LISTENER_IP)} -- -s",
                   env=env).await_text("listening on port")
        for index, port in enumerate(ports):
            # Each is held up by its output, which nobody reads.
            client = subprocess.Popen(
                [KV, lcores(1), "-m", "256", "--no-shconf", "--no-telemetry",
                 *device(port, f"192.0.2.{10 + index}").split(), "--", "-a", LISTENER_IP,
                 "put", "key", "v" * 95, *["get", "key"] * 2000],
                stdout=subprocess.PIPE, stderr=subprocess.DEVNULL)
            with client:
                self.assertEqual(client.stdout.readline(), b"v" * 95 + b"\n")
                client.kill()
        numbers = ask("/rdmadev/qps,0")
        self.assertEqual(len(numbers), len(ports))
        time.sleep(1)
        self.assertGreaterEqual(ask(f"/rdmadev/qp,0,{numbers[0]}")["last_heard_ms_ago"], 900)
        deadline = time.monotonic() + PATIENCE_S
        while ask("/rdmadev/qps,0"):
            self.assertLess(time.monotonic(), deadline)
            time.sleep(1)
        self.assertEqual(ask("/rdmadev/xstats,0")["dead_peers"], len(ports))

    def test_usage(self):
        runs = [(self.kv("net_null0", CLIENT_IP, arguments), phrase) for arguments, phrase in (
            (f"-a {LISTENER_IP}", "usage:"),
            (f"-a {LISTENER_IP} get a put b", "expected put KEY VALUE"),
            (f"-a {LISTENER_IP} get {'k' * 28}", "1 to 27 bytes"),
            (f"-a {LISTENER_IP} put k {'v' * 96}", "at most 95 bytes"))]
        for run, phrase in runs:
            self.assertIn(phrase, run.expect(2).err)
