# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'pacer.c',
    'path.c',
    'stake.c',
    'stash.c',
)
