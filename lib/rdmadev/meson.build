# SPDX-License-Identifier: BSD-3-Clause

# The folders are layers, lowest first. A file includes only its own and those below.
layers = [
    ['base', ['addr', 'log', 'names', 'process', 'random', 'sized', 'thread', 'trace', 'wait']],
    ['core', ['context', 'inspection_lock', 'object', 'registry', 'table']],
    ['worker', ['call_as_worker', 'closing', 'command_ring', 'control_thread', 'event', 'guard',
        'holder', 'launch', 'lifecycle', 'sleep', 'wake']],
    ['dev', ['gid', 'lifecycle']],
    ['memory', ['dmabuf', 'key', 'map', 'map_by_hand', 'map_heap', 'mr', 'mr_conf', 'mw', 'pages',
        'pd', 'radix']],
    ['queue', ['ah', 'cq', 'multicast', 'qp', 'qp_attr', 'qp_state', 'srq']],
    ['cm', ['conn', 'connect', 'listen', 'lobby']],
    ['raw', ['flow', 'frame', 'queue', 'rss']],
    ['diag', ['dump', 'explain', 'inspect', 'stats', 'telemetry']],
]
headers = files(
    'include/rte_rdma_cm.h',
    'include/rte_rdma_context.h',
    'include/rte_rdma_dev.h',
    'include/rte_rdma_diag.h',
    'include/rte_rdma_io.h',
    'include/rte_rdma_mem.h',
    'include/rte_rdma_queue.h',
    'include/rte_rdma_raw.h',
    'include/rte_rdma_worker.h',
    'include/rte_rdmadev.h',
    'include/rte_rdmadev_core.h',
)
exported = include_directories('include', 'pmd')
deps = [declare_dependency(compile_args: '-DALLOW_INTERNAL_API'), dpdk, numa, threads]
