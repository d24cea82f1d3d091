# SPDX-License-Identifier: BSD-3-Clause

iface_node = executable('iface-node', 'node.c', dependencies: [bus_vdev, rdma_drivers])

foreach name : ['crowd', 'interface', 'ring', 'shm', 'socket']
    test('iface-' + name, python,
        args: [run_unittest, files('test_' + name + '.py')],
        depends: [iface_node, testrdma],
        env: {
            'DPDK_RDMA_BUILD': meson.project_build_root(),
            'PYTHONPATH': fs.parent(meson.current_source_dir()) / 'tool',
        },
        protocol: 'tap',
        suite: 'iface',
        timeout: 600,
    )
endforeach
