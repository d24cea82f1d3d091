# SPDX-License-Identifier: BSD-3-Clause

foreach name : ['telemetry', 'trace']
    test(name, python,
        args: [run_unittest, files('test_' + name + '.py')],
        depends: testrdma,
        env: {
            'DPDK_RDMA_BUILD': meson.project_build_root(),
            'PYTHONPATH': fs.parent(meson.current_source_dir()) / 'tool',
        },
        protocol: 'tap',
        suite: 'diagnosis',
        timeout: 600,
    )
endforeach
