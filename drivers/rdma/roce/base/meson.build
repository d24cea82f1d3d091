# SPDX-License-Identifier: BSD-3-Clause

sources += files('log.c', 'timer.c')
