# SPDX-License-Identifier: BSD-3-Clause

sources += files(
    'burst.c',
    'cm_message.c',
    'describe.c',
    'frame.c',
    'icrc.c',
    'ip_id.c',
    'owner.c',
    'packet.c',
)
if host_machine.cpu_family() == 'x86_64'
    sources += files('icrc_avx512.c', 'icrc_pclmul.c', 'icrc_vpclmul.c', 'icrc_weights.c')
endif
