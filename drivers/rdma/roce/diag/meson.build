# SPDX-License-Identifier: BSD-3-Clause

sources += files('capture.c', 'drops.c', 'explain.c', 'stats.c', 'telemetry.c')
