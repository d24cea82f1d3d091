# SPDX-License-Identifier: BSD-3-Clause

sources = files(
    'bursts.cc',
    'changes.cc',
    'checksum.cc',
    'fixture.cc',
    'frames.cc',
    'hash.cc',
    'objects.cc',
    'port_fixture.cc',
    'port_flow.cc',
    'port_life.cc',
    'port_steering.cc',
    'port_traffic.cc',
    'receive.cc',
    'rules.cc',
    'send.cc',
    'workers.cc',
)

raw = executable('test-raw', sources, dependencies: test_support, kwargs: quick_to_compile)

# A software device with no port has no raw frames, which one case checks.
test('raw', raw,
    args: ['--no-huge', '--gtest_filter=*/ipv*:RawCapability.*:CloseCallback.*'],
    protocol: 'gtest',
    suite: 'raw',
    timeout: 600,
)
test('raw-frees-late', raw,
    args: ['--no-huge', '--gtest_filter=*/ipv4'],
    env: {'DPDK_RDMA_FREES_LATE': '1'},
    protocol: 'gtest',
    suite: 'raw',
    timeout: 600,
)

shortcut = executable('test-raw-fast-kernel', 'fast_kernel.cc',
    dependencies: [driver_rdma_roce_internals, gtest_main],
    kwargs: quick_to_compile,
)
test('shortcut', shortcut, protocol: 'gtest', suite: 'raw')

test('net_rdma-testpmd', python,
    args: [run_unittest, files('test_testpmd.py')],
    depends: testrdma,
    env: {
        'DPDK_RDMA_BUILD': meson.project_build_root(),
        'PYTHONPATH': meson.current_source_dir() / '../tool',
    },
    is_parallel: false,
    protocol: 'tap',
    suite: 'raw',
    timeout: 600,
)
