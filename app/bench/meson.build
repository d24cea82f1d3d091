# SPDX-License-Identifier: BSD-3-Clause

benchmarks = []
foreach name : ['idle', 'lookup']
    benchmarks += executable('dpdk-bench-rdma-' + name, name + '.c', dependencies: driver_rdma_roce)
endforeach
benchmarks += executable('dpdk-bench-rdma-crowd', 'crowd.c',
    dependencies: [bus_vdev, driver_rdma_roce, net_ring])

# The limit gets every instruction that this CPU has.
benchmarks += executable('dpdk-bench-rdma-bare', 'bare.c',
    c_args: meson.is_cross_build() ? [] : cc.get_supported_arguments('-march=native'),
    dependencies: dpdk,
)
benchmarks += executable('dpdk-bench-rdma-sockets', 'sockets.c', dependencies: dpdk)
benchmarks += executable('dpdk-bench-rdma-verbs-threads', 'verbs_threads.c',
    dependencies: [dependency('libibverbs', include_type: 'system'), threads])

nvme_host = executable('dpdk-bench-rdma-nvme-host', 'nvme_host.c',
    dependencies: rdma_drivers,
    include_directories: include_directories('../../examples'),
)
benchmarks += [examples['nvme-target'], nvme_host]

foreach name : ['end', 'inside', 'wire']
    benchmarks += executable('dpdk-bench-rdma-' + name, 'path' / name + '.c',
        dependencies: name == 'wire' ? dpdk : driver_rdma_roce)
endforeach

if cc.has_header('valgrind/callgrind.h')
    engine_bench = executable('dpdk-bench-rdma-engine',
        files('engine/calls.c', 'engine/churn.c', 'engine/count.c', 'engine/forms.c',
            'engine/idle_qps.c', 'engine/link.c', 'engine/main.c', 'engine/sharing.c'),
        dependencies: [bus_vdev, driver_rdma_roce, net_ring],
    )
    benchmarks += engine_bench
    benchmarks += executable('dpdk-bench-net-rdma', 'net_rdma.c', dependencies: rdma_drivers)
endif

if is_variable('driver_rdma_mlx5') and cc.has_header('valgrind/callgrind.h')
    benchmarks += executable('dpdk-bench-rdma-mlx5', 'mlx5/main.c', 'mlx5/rdmadev.c', 'mlx5/verbs.c',
        dependencies: [dependency('libibverbs', include_type: 'system'), rdma_drivers])
endif
