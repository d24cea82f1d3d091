# SPDX-License-Identifier: BSD-3-Clause
"""Telling from outside that a server is ready for its client."""

import os
from pathlib import Path

TCP_LISTENING = "0A"


def rows(pid, tables):
    """Of the network namespace of that process."""
    return [line.split() for table in Path(f"/proc/{pid}/net").glob(tables)
            for line in table.read_text().splitlines()[1:]]


def has_device(pid):
    """A device holds abstract socket names."""
    held = {os.readlink(fd) for fd in Path(f"/proc/{pid}/fd").iterdir()}
    return any(row[-1].startswith("@dpdk-rdma") and f"socket:[{row[6]}]" in held
               for row in rows(pid, "unix"))


def statistics(path):
    """The fields of a stat file in /proc, from the state on."""
    return path.read_text().rpartition(")")[2].split()


def is_listening(pid, tcp_port=None):
    """A librdmacm server shows no socket. It is ready once it has a device and nothing to do."""
    try:
        if tcp_port is not None:
            return any(row[1].endswith(f":{tcp_port:04X}") and row[3] == TCP_LISTENING
                       for row in rows(pid, "tcp*"))
        return has_device(pid) and all(
            statistics(task)[0] == "S" for task in Path(f"/proc/{pid}/task").glob("*/stat"))
    except OSError:
        return False
