# SPDX-License-Identifier: BSD-3-Clause

# A user's project. The tests add main.c, and a subproject or the path to an installed tree.
project('consumer', 'c')
executable('helloworld', 'main.c', dependencies: dependency('libdpdk-rdma'))
