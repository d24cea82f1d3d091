# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'address.c',
    'frames.c',
    'inbox.c',
    'lane.c',
    'loop.c',
    'multicast.c',
    'pool.c',
    'station.c',
)
