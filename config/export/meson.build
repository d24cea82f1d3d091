# SPDX-License-Identifier: BSD-3-Clause

# libdpdk-rdma, as other projects get it: from a subproject, or from pkg-config.
meson.override_dependency('libdpdk-rdma',
    declare_dependency(dependencies: [driver_node_roce, rdma_drivers]))

# In one word, as build systems reorder flags, and --as-needed would drop the drivers.
keep_drivers = ['-Wl', '--push-state', '--no-as-needed']
foreach file : rdma_driver_files
    keep_drivers += '${driverdir}' / file
endforeach
keep_drivers = ','.join(keep_drivers + '--pop-state')

# Meson also writes libdpdk-rdma-uninstalled.pc, for programs that use the build folder.
driver_headers = []
foreach path : ['node/roce', 'rdma/roce', 'rdma/verbs']
    driver_headers += '-I${srcdir}/drivers' / path
endforeach

import('pkgconfig').generate(
    description: 'An RDMA device class for DPDK',
    extra_cflags: '${driver_cflags}',
    libraries: [shared_node_roce, shared_rdmadev, '${driver_libs}'],
    name: 'libdpdk-rdma',
    requires: 'libdpdk',
    subdirs: 'dpdk-rdma',
    unescaped_uninstalled_variables: {
        'driverdir': '${prefix}/drivers',
        'driver_cflags': ' '.join(driver_headers),
        'driver_libs': keep_drivers + ' -Wl,-rpath,${prefix}/lib:${driverdir}',
        'plugindir': '${driverdir}',
    },
    variables: {
        'driverdir': '${libdir}',
        'driver_cflags': '-I${includedir}/dpdk-rdma',
        'driver_libs': keep_drivers,
        'plugindir': '${libdir}' / plugin_subdir,
    },
)
