# SPDX-License-Identifier: BSD-3-Clause

sources = files(
    'bandwidth.c',
    'channel.c',
    'check_pcap.c',
    'churn.c',
    'conn_rate.c',
    'eal.c',
    'forward.c',
    'frame_setup.c',
    'frames.c',
    'histogram.c',
    'host.c',
    'lane.c',
    'latency.c',
    'link.c',
    'local.c',
    'options.c',
    'parse.c',
    'pattern.c',
    'plan.c',
    'protocol.c',
    'remote.c',
    'report.c',
    'result.c',
    'rig.c',
    'run.c',
    'serve.c',
    'side.c',
    'status.c',
    'tests.c',
)
testrdma_deps = [dependency('libpcap', include_type: 'system'), rdma_drivers, net_ring, threads]

# The fuzz targets use them too.
testrdma_parts = static_library('testrdma_parts', sources, dependencies: testrdma_deps)
sources = files('main.c')
deps = declare_dependency(dependencies: testrdma_deps, link_with: testrdma_parts)
