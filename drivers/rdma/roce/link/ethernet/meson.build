# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'arp.c',
    'chore.c',
    'ethernet.c',
    'icmp.c',
    'igmp.c',
    'kind.c',
    'neighbour.c',
    'port.c',
    'port_filter.c',
    'port_medic.c',
    'port_size.c',
    'port_start.c',
    'port_watch.c',
    'share.c',
    'steering.c',
    'tx.c',
    'watchdog.c',
)
