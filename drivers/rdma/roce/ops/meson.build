# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'address.c',
    'args.c',
    'cm.c',
    'cq.c',
    'dev.c',
    'iface.c',
    'lend.c',
    'multicast.c',
    'post.c',
    'qp.c',
    'raw.c',
    'srq.c',
    'worker.c',
)
