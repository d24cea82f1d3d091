# SPDX-License-Identifier: BSD-3-Clause

sources += files('deliver.c', 'queues.c', 'rules.c', 'steer.c')
