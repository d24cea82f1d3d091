# SPDX-License-Identifier: BSD-3-Clause

sources += files('burst.c', 'deliver.c', 'queues.c', 'rules.c', 'shortcut.c', 'steer.c')
if host_machine.cpu_family() == 'x86_64'
    sources += files('shortcut_avx2.c')
endif
