# SPDX-License-Identifier: BSD-3-Clause
"""Being a RoCEv2 peer and damaging frames, as bytes; and the pcap file format."""

import socket
import struct
import sys
from pathlib import Path

sys.path.append(str(Path(__file__).resolve().parents[1] / "lab"))
from harness.frame import ICRC_SIZE, Frame, Op, Syndrome, internet_checksum  # noqa: E402

# Whole opcodes, of RC unless UC is added.
SEND_ONLY, WRITE_FIRST, WRITE_ONLY, WRITE_ONLY_IMM = (
    Op.SEND_ONLY, Op.WRITE_FIRST, Op.WRITE_ONLY, Op.WRITE_ONLY_IMM)
READ_REQUEST, READ_RESPONSE_ONLY, ACK, ATOMIC_ACK, FETCH_ADD = (
    Op.READ_REQUEST, Op.READ_ONLY, Op.ACK, Op.ATOMIC_ACK, Op.FETCH_ADD)
UC = 0x20
NAK_SEQUENCE, NAK_REMOTE_ACCESS = Syndrome.SEQUENCE_ERROR, Syndrome.ACCESS_ERROR

# In an untagged IPv4 frame.
IP_AT, BODY_AT = 14, 54


def is_roce(frame):
    return Frame(frame).is_roce


def opcode(frame):
    return frame[Frame(frame).bth]


def dest_qp(frame):
    return Frame(frame).qp


def psn(frame):
    return Frame(frame).psn


def icrc_offset(frame):
    return Frame(frame).end - ICRC_SIZE


def body(frame):
    return Frame(frame).body


def flip(frame, offset):
    return frame[:offset] + bytes([frame[offset] ^ 0x10]) + frame[offset + 1:]


def seal(frame):
    return Frame(frame).resealed().data


def ip_header(source, dest, length):
    header = struct.pack(">BBHHHBBH4s4s", 0x45, 0, 20 + length, 0, 0x4000, 64, 17, 0,
                         socket.inet_aton(source), socket.inet_aton(dest))
    return header[:10] + struct.pack(">H", internet_checksum(header)) + header[12:]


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
