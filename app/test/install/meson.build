# SPDX-License-Identifier: BSD-3-Clause

# Other people's programs could not link instrumented libraries.
if get_option('b_sanitize') != 'none' or get_option('b_coverage')
    subdir_done()
endif

foreach name : ['abi', 'package', 'subproject', 'tree', 'uninstalled', 'without_libmlx5']
    test('install-' + name, python,
        args: [run_unittest, files('test_' + name + '.py')],
        env: {
            'DPDK_RDMA_BUILD': meson.project_build_root(),
            'DPDK_SOURCE': get_variable('dpdk_source', ''),
            'PYTHONPATH': meson.current_source_dir() / '../tool',
        },
        # Its build then overlaps the guests, which mostly sleep.
        priority: name == 'subproject' ? 10 : 0,
        protocol: 'tap',
        suite: 'install',
        timeout: 900,
    )
endforeach
