# SPDX-License-Identifier: BSD-3-Clause
"""Read and alter Ethernet frames, with nothing taken from the driver's codec."""

import enum
import ipaddress
import struct
import zlib

ETHER_ARP, ETHER_IPV4, ETHER_IPV6, ETHER_VLAN = 0x0806, 0x0800, 0x86DD, 0x8100
PROTOCOL_UDP, PROTOCOL_ICMPV6 = 17, 58
ROCE_PORT = 4791
ARP_REQUEST, ARP_REPLY = 1, 2
NEIGHBOUR_SOLICITATION, NEIGHBOUR_ADVERTISEMENT = 135, 136
PSN_SPACE = 1 << 24

UDP_SIZE, BTH_SIZE, DETH_SIZE, MAD_HEADER_SIZE, ICRC_SIZE = 8, 12, 8, 24, 4
CM_QP = 1


class Op(enum.IntEnum):
    """The low five bits of a BTH opcode."""

    SEND_FIRST = 0x00
    SEND_MIDDLE = 0x01
    SEND_LAST = 0x02
    SEND_LAST_IMM = 0x03
    SEND_ONLY = 0x04
    SEND_ONLY_IMM = 0x05
    WRITE_FIRST = 0x06
    WRITE_MIDDLE = 0x07
    WRITE_LAST = 0x08
    WRITE_LAST_IMM = 0x09
    WRITE_ONLY = 0x0A
    WRITE_ONLY_IMM = 0x0B
    READ_REQUEST = 0x0C
    READ_FIRST = 0x0D
    READ_MIDDLE = 0x0E
    READ_LAST = 0x0F
    READ_ONLY = 0x10
    ACK = 0x11
    ATOMIC_ACK = 0x12
    COMPARE_SWAP = 0x13
    FETCH_ADD = 0x14
    SEND_LAST_INVALIDATE = 0x16
    SEND_ONLY_INVALIDATE = 0x17


class Syndrome(enum.IntEnum):
    ACK_NO_CREDITS = 0x1F
    RNR = 0x20  # Plus the timer's code.
    SEQUENCE_ERROR = 0x60
    INVALID_REQUEST = 0x61
    ACCESS_ERROR = 0x62
    OPERATION_ERROR = 0x63


class Cm(enum.IntEnum):
    """The attribute IDs of CM messages."""

    REQ = 0x10
    MRA = 0x11
    REJ = 0x12
    REP = 0x13
    RTU = 0x14
    DREQ = 0x15
    DREP = 0x16
    SIDR_REQ = 0x17
    SIDR_REP = 0x18


def internet_checksum(data: bytes) -> int:
    total = sum(struct.unpack(f">{(len(data) + 1) // 2}H", data + b"\0" * (len(data) % 2)))
    while total > 0xFFFF:
        total = (total & 0xFFFF) + (total >> 16)
    return total ^ 0xFFFF


class Frame:
    """One frame. The fields of a header that it does not have are None."""

    def __init__(self, data: bytes) -> None:
        self.data = data
        self.vlan = self.priority = None
        self.ip = 14
        if self.number(12, 2) == ETHER_VLAN:
            self.priority, self.vlan = self.number(14, 1) >> 5, self.number(14, 2) & 0xFFF
            self.ip = 18
        self.ether_type = self.number(self.ip - 2, 2)
        self.arp = self.number(self.ip + 6, 2) if self.ether_type == ETHER_ARP else None
        self._read_ip()
        self.udp = self.ip + self.ip_header_size
        self.bth = self.udp + UDP_SIZE
        self.icmpv6 = self.number(self.udp, 1) if self.protocol == PROTOCOL_ICMPV6 else None
        self.is_roce = self.protocol == PROTOCOL_UDP and self.number(self.udp + 2, 2) == ROCE_PORT
        self._read_transport()

    def number(self, offset: int, size: int) -> int:
        return int.from_bytes(self.data[offset:offset + size], "big")

    def _read_ip(self) -> None:
        ip = self.ip
        self.protocol = self.ip_id = self.flow_label = self.traffic_class = None
        self.ip_header_size, self.end = 0, len(self.data)
        if self.ether_type == ETHER_IPV4:
            self.ip_header_size = (self.data[ip] & 15) * 4
            self.traffic_class, self.protocol = self.data[ip + 1], self.data[ip + 9]
            self.end, self.ip_id = ip + self.number(ip + 2, 2), self.number(ip + 4, 2)
        elif self.ether_type == ETHER_IPV6:
            self.ip_header_size, self.protocol = 40, self.data[ip + 6]
            self.traffic_class = self.number(ip, 2) >> 4 & 0xFF
            self.flow_label = self.number(ip, 4) & 0xFFFFF
            self.end = ip + 40 + self.number(ip + 4, 2)

    def _read_transport(self) -> None:
        self.op = self.service = self.qp = self.psn = self.pad = self.ack_request = None
        self.solicited = self.syndrome = self.cm = self.udp_checksum = self.source_port = None
        if not self.is_roce:
            return
        bth = self.bth
        self.source_port, self.udp_checksum = self.number(self.udp, 2), self.number(bth - 2, 2)
        self.service = {0: "rc", 1: "uc", 3: "ud", 4: "cnp"}[self.data[bth] >> 5]
        self.op = None if self.service == "cnp" else Op(self.data[bth] & 0x1F)
        self.solicited, self.pad = bool(self.data[bth + 1] & 0x80), self.data[bth + 1] >> 4 & 3
        self.qp, self.psn = self.number(bth + 5, 3), self.number(bth + 9, 3)
        self.ack_request = bool(self.data[bth + 8] & 0x80)
        if self.op in (Op.READ_FIRST, Op.READ_LAST, Op.READ_ONLY, Op.ACK, Op.ATOMIC_ACK):
            self.syndrome = self.data[bth + BTH_SIZE]
        if self.qp == CM_QP:
            self.cm = Cm(self.number(bth + BTH_SIZE + DETH_SIZE + 16, 2))

    @property
    def is_request(self) -> bool:
        return self.op is not None and not Op.READ_FIRST <= self.op <= Op.ATOMIC_ACK

    @property
    def is_rnr_nak(self) -> bool:
        return self.syndrome is not None and self.syndrome & 0xE0 == Syndrome.RNR

    @property
    def body(self) -> bytes:
        """What lies between the BTH and the ICRC."""
        return self.data[self.bth + BTH_SIZE:self.end - ICRC_SIZE]

    @property
    def cm_body(self) -> bytes:
        return self.body[DETH_SIZE + MAD_HEADER_SIZE:]

    @property
    def asks_for(self) -> str | None:
        """The address that an ARP request or a neighbour solicitation wants resolved."""
        if self.arp == ARP_REQUEST:
            return str(ipaddress.ip_address(self.data[self.ip + 24:self.ip + 28]))
        return self._neighbour_target(NEIGHBOUR_SOLICITATION)

    @property
    def answers_for(self) -> str | None:
        if self.arp == ARP_REPLY:
            return str(ipaddress.ip_address(self.data[self.ip + 14:self.ip + 18]))
        return self._neighbour_target(NEIGHBOUR_ADVERTISEMENT)

    def _neighbour_target(self, icmpv6_type: int) -> str | None:
        if self.icmpv6 != icmpv6_type:
            return None
        return str(ipaddress.ip_address(self.data[self.udp + 8:self.udp + 24]))

    def _right_icrc(self) -> bytes:
        """InfiniBand Annex A17.3.3: fields that routers may change count as ones."""
        packet = bytearray(self.data[self.ip:self.end - ICRC_SIZE])
        udp = self.ip_header_size
        if self.ether_type == ETHER_IPV6:
            packet[0] |= 0x0F
        variant = (1, 8, 10, 11) if self.ether_type == ETHER_IPV4 else (1, 2, 3, 7)
        for offset in (*variant, udp + 6, udp + 7, udp + UDP_SIZE + 4):
            packet[offset] = 0xFF
        return zlib.crc32(b"\xff" * 8 + packet).to_bytes(ICRC_SIZE, "little")

    @property
    def icrc_is_right(self) -> bool:
        return self.data[self.end - ICRC_SIZE:self.end] == self._right_icrc()

    def _splice(self, offset: int, patch: bytes) -> "Frame":
        return Frame(self.data[:offset] + patch + self.data[offset + len(patch):])

    def patched(self, offset: int, value: int, size: int = 1) -> "Frame":
        """A copy with one field changed, the IPv4 checksum right, and the ICRC as it was."""
        frame = self._splice(offset, value.to_bytes(size, "big"))
        if frame.ether_type != ETHER_IPV4:
            return frame
        header = frame.data[frame.ip:frame.ip + 10] + frame.data[frame.ip + 12:frame.udp]
        return frame._splice(frame.ip + 10, internet_checksum(header).to_bytes(2, "big"))

    def resealed(self) -> "Frame":
        return self._splice(self.end - ICRC_SIZE, self._right_icrc())

    def with_udp_checksum(self) -> "Frame":
        addresses = self.data[self.ip + (12 if self.ether_type == ETHER_IPV4 else 8):self.udp]
        datagram = self.data[self.udp:self.bth - 2] + self.data[self.bth:self.end]
        pseudo_header = addresses + struct.pack(">HH", PROTOCOL_UDP, self.end - self.udp)
        return self.patched(self.bth - 2, internet_checksum(pseudo_header + datagram) or 0xFFFF, 2)

    def __repr__(self) -> str:
        if not self.is_roce:
            return f"<{self.ether_type:#06x}, {len(self.data)} bytes>"
        syndrome = "" if self.syndrome is None else f" {self.syndrome:#04x}"
        name = "CNP" if self.op is None else (self.cm or self.op).name
        return f"<{self.service} {name}{syndrome} qp {self.qp:#x} psn {self.psn:#x}>"
