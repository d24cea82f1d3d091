# SPDX-License-Identifier: BSD-3-Clause

examples = {}
more_parts = {'nvme-target': ['admin', 'controller', 'disk', 'transport']}
foreach name, deps : {
    'capture-to-remote': dependency('libpcap', include_type: 'system'),
    'daq-receiver': [],
    'helloworld': [],
    'kv': [],
    'nvme-target': [],
    'rping': [],
    'rss-fwd': [],
}
    sources = files(name / 'main.c')
    foreach part : more_parts.get(name, [])
        sources += files(name / part + '.c')
    endforeach
    examples += {name: executable('dpdk-' + name, sources, dependencies: [deps, rdma_drivers])}
endforeach

install_subdir('.',
    exclude_files: 'meson.build',
    install_dir: get_option('datadir') / 'dpdk-rdma/examples',
    strip_directory: true,
)
