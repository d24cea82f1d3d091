# SPDX-License-Identifier: BSD-3-Clause

standin_programs = [
    executable('linked', 'forks.c', 'linked.c', 'loop.c', 'releases.c',
        dependencies: [dependency('libibverbs'), dependency('librdmacm')]),
    executable('loader', 'loader.c', build_rpath: '$ORIGIN'),
    executable('own-eal', 'loop.c', 'own_eal.c', dependencies: [dependency('libibverbs'), dpdk]),
    shared_library('plugin', 'loop.c', 'plugin.c', dependencies: dependency('libibverbs')),
]
