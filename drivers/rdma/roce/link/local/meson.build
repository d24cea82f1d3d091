# SPDX-License-Identifier: BSD-3-Clause

sources += files('cm_port.c', 'door.c', 'fds.c', 'interface.c', 'member.c', 'porter.c')
