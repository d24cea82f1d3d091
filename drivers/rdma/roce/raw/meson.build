# SPDX-License-Identifier: BSD-3-Clause

sources += files('burst.c', 'deliver.c', 'fast.c', 'queues.c', 'steer.c')
if host_machine.cpu_family() == 'x86_64'
    sources += files('fast_avx2.c')
endif
