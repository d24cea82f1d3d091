# SPDX-License-Identifier: BSD-3-Clause

deps = [driver_sdk, lib_rdmadev]
headers = []
sources = files(
    'net_rdma_burst.c',
    'net_rdma_filter.c',
    'net_rdma_flow.c',
    'net_rdma_number.c',
    'net_rdma_pattern.c',
    'net_rdma_port.c',
    'net_rdma_probe.c',
    'net_rdma_queue.c',
    'net_rdma_rss.c',
    'net_rdma_stats.c',
)
