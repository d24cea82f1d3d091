# SPDX-License-Identifier: BSD-3-Clause

sources += files('door.c', 'fds.c', 'interface.c', 'member.c', 'porter.c')
