# SPDX-License-Identifier: BSD-3-Clause
"""The capture-to-remote example."""

import fcntl
import os
import random
import subprocess
import time

import roce
from network import CLIENT_IP, LISTENER_IP, NetworkTest, af_packet, device, listener_ip
from programs import BUILD, CAPTURES, PATIENCE_S, lcores, require_program
from traffic import udp_frame

PROGRAM = BUILD / "examples" / "dpdk-capture-to-remote"
MAX_FRAME = 9728
SMALLEST_RING = 16 * 1024


def random_frames(count):
    generator = random.Random(1)
    edges = [14, 15, 60, 1011, 1012, 1013, 1514, MAX_FRAME - 1, MAX_FRAME]
    return [generator.randbytes(generator.choice(edges) if index % 5 == 0
                                else generator.randrange(14, 1515)) for index in range(count)]


class CaptureToRemote(NetworkTest):
    def setUp(self):
        super().setUp()
        self.saved = self.folder / "saved.pcap"

    def end(self, port, address, arguments, more=""):
        return self.start(PROGRAM, f"{lcores(1)} -m 256 --no-shconf {device(port, address)} {more} "
                          f"-- {arguments}")

    def pair(self, ports, frames, saver_arguments, capturer_arguments):
        source = roce.write_pcap(self.folder / "source.pcap", frames)
        saver = self.end(ports[0], LISTENER_IP, saver_arguments).await_text("listening on port")
        return saver, self.end(ports[1], CLIENT_IP,
                               f"-a {listener_ip(ports[1])} {capturer_arguments}",
                               f"--vdev net_pcap0,rx_pcap={source}")

    def veth_ports(self):
        return [af_packet(end) for end in self.veth()]

    def await_saved(self, frames):
        deadline = time.monotonic() + PATIENCE_S
        while not self.saved.read_bytes().endswith(frames[-1]) and time.monotonic() < deadline:
            time.sleep(0.01)

    def test_a_capture_of_linux_arrives_as_tshark_reads_it(self):
        frames = roce.read_pcap(CAPTURES / "cm-rping.pcap")
        started = time.time()
        saver, capturer = self.pair(self.veth_ports(), frames + frames, f"-w {self.saved}",
                                    f"-C {len(frames)}")
        self.assertIn(f"{len(frames)} frames written, 0 too long", capturer.expect(0).err)
        self.assertIn(f"{len(frames)} frames saved", saver.expect(0).err)
        self.assertEqual(roce.read_pcap(self.saved), frames)
        lines = subprocess.run([require_program("tshark"), "-r", self.saved, "-Tfields",
                                "-eframe.time_epoch", "-eframe.len"], check=True, text=True,
                               capture_output=True).stdout.splitlines()
        self.assertEqual([int(line.split()[1]) for line in lines], list(map(len, frames)))
        for line in lines:
            self.assertTrue(started <= float(line.split()[0]) <= time.time(), line)

    def test_a_slow_saver_gets_every_frame_through_many_wraps_of_a_small_ring(self):
        frames = random_frames(1200)
        self.assertGreater(sum(map(len, frames)), 80 * SMALLEST_RING)
        os.mkfifo(self.folder / "pipe")
        pipe = self.enterContext(open(os.open(self.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK),
                                      "rb", buffering=0))
        os.set_blocking(pipe.fileno(), True)
        fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, 4096)
        too_long = bytes(MAX_FRAME + 1)
        saver, capturer = self.pair(self.veth_ports(), [too_long] + frames,
                                    f"-w {self.folder}/pipe -r 16", f"-C {len(frames) + 1}")
        capturer.await_text("capturing from")
        time.sleep(0.2)
        self.assertIsNone(capturer.child.poll(), "it did not wait for the saver")
        with open(self.saved, "wb") as saved:
            while block := pipe.read(4096):
                saved.write(block)
                time.sleep(0.001)
        self.assertIn("1200 frames written, 1 too long", capturer.expect(0).err)
        saver.expect(0)
        self.assertTrue(roce.read_pcap(self.saved) == frames)

    def test_ctrl_c_ends_a_capture_with_all_that_was_taken(self):
        frames = random_frames(50)
        saver, capturer = self.pair(self.no_ports(), frames, f"-w {self.saved}", "")
        capturer.await_text("capturing from")
        self.await_saved(frames)
        capturer.interrupt().expect(0)
        saver.expect(0)
        self.assertTrue(roce.read_pcap(self.saved) == frames)

    def test_one_port_brings_the_frames_through_net_rdma_and_takes_the_writes(self):
        saver_end, capturer_end = self.veth()
        frames = [udp_frame(1024 + index, index, 60 + 7 * index) for index in range(200)]
        saver = self.end(af_packet(saver_end), LISTENER_IP, f"-w {self.saved}")
        saver.await_text("listening on port")
        capturer = self.end(af_packet(capturer_end), CLIENT_IP, f"-a {LISTENER_IP}",
                            "--vdev net_rdma0,rdma=rdma_roce0").await_text("capturing from")
        raw = self.raw_socket(saver_end)
        for frame in frames:
            raw.send(frame)
        self.await_saved(frames)
        capturer.interrupt().expect(0)
        saver.expect(0)
        arp = b"\x08\x06"
        self.assertEqual([frame for frame in roce.read_pcap(self.saved) if frame[12:14] != arp],
                         frames)

    def test_a_saver_that_leaves_fails_the_capturer(self):
        saver, capturer = self.pair(self.veth_ports(), [], f"-w {self.saved}", "")
        capturer.await_text("capturing from")
        saver.interrupt().expect(0)
        self.assertIn("cut short: the peer disconnected", capturer.expect(1).err)

    def test_a_full_disk_fails_the_saver(self):
        saver, _ = self.pair(self.veth_ports(), random_frames(50), "-w /dev/full", "")
        self.assertIn("No space left", saver.expect(1).err)

    def test_usage(self):
        runs = [(self.end("net_null0", CLIENT_IP, arguments), phrase) for arguments, phrase in (
            ("", "usage:"),
            (f"-w {self.saved} -r 100", "a power of two"),
            (f"-w {self.folder}/absent/file", "No such file"),
            (f"-a {LISTENER_IP}", "no free Ethernet port"))]
        for run, phrase in runs:
            self.assertIn(phrase, run.expect(2).err)
