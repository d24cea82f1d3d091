# SPDX-License-Identifier: BSD-3-Clause

sources = files(
    '../conformance/heap.cc',
    '../conformance/shorthand.cc',
    'context.cc',
    'dmabuf.cc',
    'dmabuf_source.cc',
    'exposure.cc',
    'map.cc',
    'model.cc',
    'modify.cc',
    'pages.cc',
    'process.cc',
    'reference.cc',
    'region.cc',
    'revocation.cc',
    'shape.cc',
    'window.cc',
    'window_order.cc',
)

memory_test = executable('test-memory', sources,
    dependencies: test_support,
    kwargs: quick_to_compile,
)

foreach name, args : {'memory-hugepages': [], 'memory-no-huge': ['--no-huge']}
    test(name, memory_test, args: args, protocol: 'gtest', suite: 'memory', timeout: 600)
endforeach

foreach link : ['shm', 'socket']
    test('memory-' + link, on_interfaces,
        args: [link, memory_test, '--no-huge'],
        suite: 'memory',
        timeout: 600,
    )
endforeach

test('secondary', python,
    args: [run_unittest, files('test_secondary.py')],
    depends: testrdma,
    env: {
        'DPDK_RDMA_BUILD': meson.project_build_root(),
        'PYTHONPATH': meson.current_source_dir() / '../tool',
    },
    protocol: 'tap',
    suite: 'memory',
    timeout: 600,
)
