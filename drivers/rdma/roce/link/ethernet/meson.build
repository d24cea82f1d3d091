# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'arp.c',
    'chore.c',
    'ethernet.c',
    'icmp.c',
    'kind.c',
    'neighbour.c',
    'port.c',
    'share.c',
    'steering.c',
    'tx.c',
)
