# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'conn.c',
    'conn_input.c',
    'conn_loss.c',
    'conn_probe.c',
    'dev.c',
    'dispatch.c',
    'keys.c',
    'ledger.c',
    'multicast.c',
    'paths.c',
    'poll.c',
    'qp.c',
    'schedule.c',
    'trace.c',
)
