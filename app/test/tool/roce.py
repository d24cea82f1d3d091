# SPDX-License-Identifier: BSD-3-Clause
"""Just enough RoCEv2 over IPv4 to be a peer and to damage frames, and the pcap file format."""

import socket
import struct
import zlib

SEND_ONLY, WRITE_ONLY, WRITE_ONLY_IMM, READ_REQUEST = 0x04, 0x0A, 0x0B, 0x0C
READ_RESPONSE_ONLY, ACK, ATOMIC_ACK, FETCH_ADD = 0x10, 0x11, 0x12, 0x14
UC = 0x20
WRITE_FIRST = 0x06
NAK_SEQUENCE, NAK_REMOTE_ACCESS = 0x60, 0x62

IP_AT, BTH_AT, BODY_AT = 14, 42, 54


def is_roce(frame):
    return frame[12:14] == b"\x08\x00" and frame[23] == 17 and frame[36:38] == b"\x12\xb7"


def opcode(frame):
    return frame[BTH_AT]


def dest_qp(frame):
    return int.from_bytes(frame[BTH_AT + 5:BTH_AT + 8], "big")


def psn(frame):
    return int.from_bytes(frame[BTH_AT + 9:BODY_AT], "big")


def icrc_offset(frame):
    return IP_AT + int.from_bytes(frame[16:18], "big") - 4


def body(frame):
    """What lies between the BTH and the ICRC."""
    return frame[BODY_AT:icrc_offset(frame)]


def flip(frame, offset):
    return frame[:offset] + bytes([frame[offset] ^ 0x10]) + frame[offset + 1:]


def seal(frame):
    end = icrc_offset(frame)
    covered = bytearray(frame[IP_AT:end])
    for variant in (1, 8, 10, 11, 26, 27, 32):
        covered[variant] = 0xFF
    return frame[:end] + struct.pack("<I", zlib.crc32(b"\xff" * 8 + covered))


def ip_header(source, dest, length):
    header = struct.pack(">BBHHHBBH4s4s", 0x45, 0, 20 + length, 0, 0x4000, 64, 17, 0,
                         socket.inet_aton(source), socket.inet_aton(dest))
    total = sum(struct.unpack(">10H", header))
    return header[:10] + struct.pack(">H", 0xFFFF - total % 0xFFFF) + header[12:]


def request(macs, ips, code, qp, sequence, data):
    """A frame from macs[0] and ips[0] that asks for an ACK. The data fills whole words."""
    bth = struct.pack(">BBHII", code, 0x40, 0xFFFF, qp, 1 << 31 | sequence)
    length = 8 + len(bth) + len(data) + 4
    source, dest = (bytes.fromhex(mac.replace(":", "")) for mac in macs)
    return seal(dest + source + b"\x08\x00" + ip_header(*ips, length) +
                struct.pack(">4H", 49152, 4791, length, 0) + bth + data + bytes(4))


def read_pcap(path):
    data, at, frames = path.read_bytes(), 24, []
    while at < len(data):
        length = struct.unpack_from("<I", data, at + 8)[0]
        frames.append(data[at + 16:at + 16 + length])
        at += 16 + length
    return frames


def write_pcap(path, frames, order="<", link_type=1, snap=65535):
    records = (struct.pack(order + "4I", 0, 0, len(frame[:snap]), len(frame)) + frame[:snap]
               for frame in frames)
    path.write_bytes(struct.pack(order + "IHH4I", 0xA1B2C3D4, 2, 4, 0, 0, snap, link_type) +
                     b"".join(records))
    return path
