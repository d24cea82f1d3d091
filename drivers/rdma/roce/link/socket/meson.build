# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'black_hole.c',
    'ears.c',
    'filter.c',
    'front.c',
    'group.c',
    'rx.c',
    'sender.c',
    'socket.c',
    'steward.c',
    'tx.c',
    'udp.c',
)
