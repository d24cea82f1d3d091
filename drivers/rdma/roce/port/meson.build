# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'address.c',
    'arp.c',
    'capture.c',
    'chore.c',
    'congestion.c',
    'ethdev.c',
    'icmp.c',
    'kind.c',
    'lend.c',
    'neighbour.c',
    'pool.c',
    'rx.c',
    'share.c',
    'steering.c',
    'timer.c',
    'tx.c',
)
