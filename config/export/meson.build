# SPDX-License-Identifier: BSD-3-Clause

# libdpdk-rdma, as other projects get it: from a subproject, or from pkg-config.
meson.override_dependency('libdpdk-rdma',
    declare_dependency(dependencies: [driver_node_roce, rdma_drivers]))

# In one word, as build systems reorder flags, and --as-needed would drop the drivers.
keep_drivers = ['-Wl', '--push-state', '--no-as-needed']
foreach file : rdma_driver_files
    keep_drivers += '${libdir}' / file
endforeach

import('pkgconfig').generate(
    description: 'An RDMA device class for DPDK',
    libraries: [
        '-L${libdir}', '-lrte_node_roce', '-lrte_rdmadev', ','.join(keep_drivers + '--pop-state'),
    ],
    name: 'libdpdk-rdma',
    requires: 'libdpdk',
    subdirs: 'dpdk-rdma',
    variables: {'plugindir': '${libdir}' / plugin_subdir},
)
