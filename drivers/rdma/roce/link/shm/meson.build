# SPDX-License-Identifier: BSD-3-Clause

sources += files('blocks.c', 'inlet.c', 'outlet.c', 'ring.c', 'shm.c')
