# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'active.c',
    'compose.c',
    'ending.c',
    'passive.c',
    'ports.c',
    'receive.c',
    'table.c',
    'terms.c',
    'timing.c',
    'watch.c',
)
