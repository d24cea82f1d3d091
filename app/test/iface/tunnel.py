# SPDX-License-Identifier: BSD-3-Clause
"""Joins two hosts by tun interfaces, which have no Ethernet header and no offload."""

import contextlib
import fcntl
import os
import select
import struct
import threading

from programs import require
from roce import Frame

TUNSETIFF, IFF_TUN, IFF_NO_PI = 0x400454CA, 0x0001, 0x1000


class Tunnel:
    """Each RoCE packet is kept in `seen`, and passes through `alter`, as a Frame."""

    def __init__(self, test):
        require(os.access("/dev/net/tun", os.W_OK), "/dev/net/tun")
        self.seen, self.alter, self.ends = [], lambda frame: frame, []
        for host in test.here, test.there:
            with host.entered():
                self.ends.append(os.open("/dev/net/tun", os.O_RDWR))
            test.addCleanup(os.close, self.ends[-1])
            fcntl.ioctl(self.ends[-1], TUNSETIFF, struct.pack("16sH22x", b"eth0",
                                                              IFF_TUN | IFF_NO_PI))
        test.give_addresses()
        self.done = threading.Event()
        thread = threading.Thread(target=self.relay)
        thread.start()
        test.addCleanup(thread.join)
        test.addCleanup(self.done.set)

    def relay(self):
        while not self.done.is_set():
            for source in select.select(self.ends, [], [], 0.02)[0]:
                packet = os.read(source, 1 << 16)
                frame = Frame(bytes(12) + (b"\x08\x00" if packet[0] >> 4 == 4 else b"\x86\xdd") +
                              packet)
                if frame.is_roce:
                    self.seen.append(frame)
                if frame.protocol == 17:
                    frame = self.alter(frame)
                with contextlib.suppress(OSError):
                    os.write(self.ends[1 - self.ends.index(source)], frame.data[frame.ip:])
