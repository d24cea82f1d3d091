# SPDX-License-Identifier: BSD-3-Clause
"""Ordinary frames from the host, for a program that swaps their MAC addresses."""

import random
import select
import socket
import struct

from harness.control import PATIENCE_S, wait_for
from machine import HOST_IFACE
from nic import MAC
from tool.roce import ip_header

ETHER_IPV4 = 0x0800
NIC_MAC = bytes.fromhex(MAC.replace(":", ""))
HEADERS_SIZE = 42
WINDOW = 8  # Jumbo frames that fit the smallest socket buffer.


class Source:
    def __init__(self):
        self.socket = socket.socket(socket.AF_PACKET, socket.SOCK_RAW)
        self.socket.bind((HOST_IFACE, ETHER_IPV4))
        self._mac = self.socket.getsockname()[4]
        self._random = random.Random(1)

    def _frame(self, size):
        data = self._random.randbytes(size - HEADERS_SIZE)
        return (NIC_MAC + self._mac + struct.pack(">H", ETHER_IPV4)
                + ip_header("198.51.100.1", "203.0.113.1", 8 + len(data))
                + struct.pack(">4H", self._random.randrange(1, 1 << 16), 9, 8 + len(data), 0)
                + data)

    def await_link(self):
        def is_answered():
            self.socket.send(self._frame(60))
            return select.select([self.socket], [], [], 0.05)[0]
        wait_for("a frame to come back", is_answered)

    def exchange(self, sizes):
        """Return the sizes of the frames that did not come back as they were, up to a stall."""
        awaited = set()
        for first in range(0, len(sizes), WINDOW):
            for size in sizes[first:first + WINDOW]:
                awaited.add(frame := self._frame(size))
                self.socket.send(frame)
            while awaited:
                if not select.select([self.socket], [], [], PATIENCE_S)[0]:
                    return sorted(map(len, awaited))
                frame = self.socket.recv(1 << 16)
                awaited.discard(frame[6:12] + frame[:6] + frame[12:])
        return []
