# SPDX-License-Identifier: BSD-3-Clause

# With -Dfuzz=true these are libFuzzer's programs; else they replay the files that they are given.
engine = declare_dependency(sources: files('replay.c'))
if get_option('fuzz')
    engine = declare_dependency(link_args: '-fsanitize=fuzzer')
endif

on_device = [driver_rdma_roce, driver_rdma_roce_internals, net_ring]
of_testrdma = declare_dependency(
    dependencies: testrdma_deps,
    include_directories: include_directories('../../test-rdma'),
    link_with: testrdma_parts,
)
fuzzers = []
foreach name, parts : {
    'arguments': [[], [rdma_drivers, driver_rdma_roce_internals]],
    'cm': ['device.c', on_device],
    'exchange': [[], [bus_vdev, of_testrdma]],
    'neighbours': ['device.c', on_device],
    'packets': ['device.c', on_device],
    'pcap': [[], of_testrdma],
    'ring': ['iface.c', on_device],
    'socket': ['iface.c', on_device],
}
    fuzzers += executable('fuzz-' + name, name + '.c', 'eal.c', parts[0],
        dependencies: [engine, parts[1]],
    )
endforeach
alias_target('fuzzers', fuzzers)

test('corpus', python,
    args: [run_unittest, files('test_corpus.py')],
    depends: fuzzers,
    env: {
        'DPDK_RDMA_BUILD': meson.project_build_root(),
        'PYTHONPATH': meson.current_source_dir() / '../tool',
    },
    protocol: 'tap',
    suite: 'faults',
    timeout: 600,
)
