# SPDX-License-Identifier: BSD-3-Clause

sources = files('app.c', 'fixture.cc', 'graph.cc', 'shared_port.cc')
pipeline_tests = executable('test-pipeline', sources,
    dependencies: [driver_node_roce, driver_sdk, test_support],
    kwargs: quick_to_compile,
)
test('pipeline', pipeline_tests, args: '--no-huge', protocol: 'gtest', suite: 'raw', timeout: 600)

foreach name : ['capture_to_remote', 'kv', 'port_numbers', 'raw_fwd', 'rss_fwd', 'through_testpmd']
    test(name, python,
        args: [run_unittest, files('test_' + name + '.py')],
        depends: [examples['capture-to-remote'], examples['kv'], examples['rss-fwd'], testrdma],
        env: {
            'DPDK_RDMA_BUILD': meson.project_build_root(),
            'PYTHONPATH': fs.parent(meson.current_source_dir()) / 'tool',
        },
        protocol: 'tap',
        suite: 'raw',
        timeout: 600,
    )
endforeach

test('nvme_target', python,
    args: [run_unittest, files('test_nvme_target.py')],
    depends: [examples['nvme-target'], nvme_host],
    env: {
        'DPDK_RDMA_BUILD': meson.project_build_root(),
        'PYTHONPATH': fs.parent(meson.current_source_dir()) / 'tool',
    },
    protocol: 'tap',
    suite: 'raw',
    timeout: 600,
)
