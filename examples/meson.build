# SPDX-License-Identifier: BSD-3-Clause

examples = {}
foreach name, deps : {
    'capture-to-remote': dependency('libpcap', include_type: 'system'),
    'daq-receiver': [],
    'helloworld': [],
    'kv': [],
    'rping': [],
    'rss-fwd': [],
}
    examples += {
        name: executable('dpdk-' + name, files(name / 'main.c'),
            dependencies: [deps, rdma_drivers]),
    }
endforeach

install_subdir('.',
    exclude_files: 'meson.build',
    install_dir: get_option('datadir') / 'dpdk-rdma/examples',
    strip_directory: true,
)
