# SPDX-License-Identifier: BSD-3-Clause
"""--check-pcap on frames that a mirror port or an overlay has wrapped, beside tshark."""

import re
import struct

import roce
from network import NetworkTest, ip
from programs import CAPTURES, PATIENCE_S, require_program

UDP, GRE, ESP = 17, 47, 50
SEQUENCE = 0x1000
MORE_FRAGMENTS = 0x2000


def ipv4(protocol, payload, fragment=0):
    return (bytes(12) + b"\x08\x00" + struct.pack(">BBHHHBBH", 0x45, 0, 20 + len(payload), 0,
                                                  fragment, 64, protocol, 0) +
            bytes([198, 51, 100, 1, 198, 51, 100, 2]) + payload)


def ipv6_with_option(protocol, payload):
    encapsulation_limit = bytes([protocol, 0, 4, 1, 4, 1, 1, 0])
    return (bytes(12) + b"\x86\xdd" + struct.pack(">IHBB", 6 << 28, 8 + len(payload), 60, 64) +
            bytes(32) + encapsulation_limit + payload)


def gre(flags, kind, payload):
    return struct.pack(">HH", flags, kind) + bytes(4 * flags.bit_count()) + payload


def udp(port, payload):
    return ipv4(UDP, struct.pack(">4H", 50000, port, 8 + len(payload), 0) + payload)


def erspan_ii(frame, truncated=False):
    return gre(SEQUENCE, 0x88BE, struct.pack(">HHI", 0x1000, truncated << 10 | 1, 0) + frame)


def erspan_iii(frame, subheader=b""):
    return gre(SEQUENCE, 0x22EB,
               struct.pack(">HHIHH", 0x2000, 1, 0, 0, bool(subheader)) + subheader + frame)


def vxlan(frame):
    return udp(4789, struct.pack(">II", 8 << 24, 5 << 8) + frame)


WRAPPERS = [
    ("ERSPAN I", lambda frame: ipv4(GRE, gre(0, 0x88BE, frame))),
    ("ERSPAN II", lambda frame: ipv4(GRE, erspan_ii(frame))),
    ("ERSPAN II", lambda frame: ipv6_with_option(GRE, erspan_ii(frame))),
    ("ERSPAN III", lambda frame: ipv4(GRE, erspan_iii(frame))),
    ("ERSPAN III", lambda frame: ipv4(GRE, erspan_iii(frame, b"\x0c" + bytes(7)))),
    ("GRE", lambda frame: ipv4(GRE, gre(0xB000, 0x6558, frame))),
    ("GRE", lambda frame: ipv4(GRE, gre(0, int.from_bytes(frame[12:14], "big"), frame[14:]))),
    ("VXLAN", vxlan),
    ("VXLAN", lambda frame: ipv4(GRE, erspan_ii(vxlan(frame)))),
    ("Geneve", lambda frame: udp(6081, struct.pack(">BBHII", 1, 0, 0x6558, 0, 0) + frame)),
    ("IP", lambda frame: ipv4(4 if frame[12] == 8 else 41, frame[14:])),
]


class Tunnels(NetworkTest):
    def setUp(self):
        super().setUp()
        self.frames = [frame for name in ("rc-write", "ipv6-rc")
                       for frame in roce.read_pcap(CAPTURES / f"{name}.pcap")]
        self.write = next(frame for frame in self.frames if roce.is_roce(frame))
        self.path = self.folder / "frames.pcap"

    def check(self, frames, status):
        return self.tool(f"--check-pcap {roce.write_pcap(self.path, frames)}").expect(status)

    def test_each_tunnel_is_read_as_tshark_reads_it(self):
        *plain, _ = self.check(self.frames, 0).out.splitlines()
        *lines, summary = self.check([wrap(frame) for _, wrap in WRAPPERS for frame in self.frames],
                                     0).out.splitlines()
        self.assertEqual([line.split(": ", 1)[1] for line in lines],
                         [f"{line.split(': ', 1)[1]} (in {name})"
                          for name, _ in WRAPPERS for line in plain])
        self.assertIn(" 0 of them not looked into", summary)
        tshark = self.start(require_program("tshark"), f"-n -r {self.path} -Y infiniband -T fields "
                            "-e frame.number -e infiniband.bth.psn").expect(0)
        theirs = dict(line.split() for line in tshark.out.splitlines())
        self.assertEqual([line.split(":")[0] for line in lines], list(theirs))
        psns = dict(re.findall(r"(?m)^(\d+): .* psn (\d+)", "\n".join(lines)))
        self.assertTrue(psns)
        self.assertLessEqual(psns.items(), theirs.items())

    def test_the_kernels_vxlan(self):
        near, far = self.veth()
        ip(f"address add 198.51.100.1/24 dev {near}")
        ip(f"neighbour add 198.51.100.2 lladdr 02:00:00:00:00:02 dev {near}")
        ip(f"link set {near} mtu 9000")
        ip(f"link set {far} mtu 9000")
        ip(f"link add overlay type vxlan id 5 remote 198.51.100.2 dstport 0 dev {near}")
        ip("link set overlay up")
        wire = self.raw_socket(far)
        wire.settimeout(PATIENCE_S)
        self.raw_socket("overlay").send(self.write)
        self.assertIn("(in VXLAN)", self.check([wire.recv(9000)], 0).out)

    def test_a_wrong_icrc_inside_fails_beside_good_frames(self):
        damaged = roce.flip(self.write, 100)
        run = self.check([self.write] + [wrap(damaged) for _, wrap in WRAPPERS], 1)
        self.assertIn(f"{len(WRAPPERS)} with a wrong ICRC", run.out)

    def test_what_cannot_be_read_is_counted(self):
        hidden = [ipv4(ESP, bytes(100)), ipv4(GRE, gre(0, 0x8847, self.write)),
                  ipv4(GRE, bytes(100), fragment=100), udp(4789, bytes(4))]
        self.assertIn("5 other frames, 4 of them not looked into",
                      self.check([self.write, udp(53, bytes(20))] + hidden, 0).out)
        self.assertIn("not looked into", self.check(hidden, 1).err)

    def test_a_frame_that_the_tunnel_cut_does_not_pass(self):
        start = self.write[:120]
        run = self.check([self.write, ipv4(GRE, erspan_ii(start, truncated=True)),
                          ipv4(GRE, erspan_ii(start), MORE_FRAGMENTS)], 1)
        self.assertIn("0 malformed, 2 cut short", run.out)
        self.assertIn("the tunnel has truncated or fragmented", run.err)
