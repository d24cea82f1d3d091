# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'completer.c',
    'congestion.c',
    'cq.c',
    'evidence.c',
    'fast.c',
    'lazy_ack.c',
    'pacer.c',
    'placement.c',
    'qp.c',
    'requester.c',
    'responder.c',
    'response.c',
    'retire.c',
    'rq.c',
    'sq.c',
    'uc_history.c',
    'unreliable.c',
    'work.c',
)
