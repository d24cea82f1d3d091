# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'completer.c',
    'congestion.c',
    'cq.c',
    'evidence.c',
    'placement.c',
    'qp.c',
    'reorder.c',
    'repair.c',
    'requester.c',
    'responder.c',
    'response.c',
    'retire.c',
    'retry.c',
    'rq.c',
    'sq.c',
    'uc_blocks.c',
    'uc_history.c',
    'unreliable.c',
    'work.c',
)
