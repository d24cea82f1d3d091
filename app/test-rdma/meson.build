# SPDX-License-Identifier: BSD-3-Clause

sources = files(
    'bandwidth.c',
    'channel.c',
    'check_pcap.c',
    'churn.c',
    'conn_rate.c',
    'console.c',
    'doctor/devices.c',
    'doctor/doctor.c',
    'doctor/machine.c',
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
    'shell/commands.c',
    'shell/complete.c',
    'shell/connections.c',
    'shell/inspect.c',
    'shell/objects.c',
    'shell/requests.c',
    'shell/rss.c',
    'shell/runner.c',
    'shell/shell.c',
    'shell/syntax.c',
    'shell/terminal.c',
    'side.c',
    'status.c',
    'tests.c',
)
testrdma_deps = [dependency('libpcap', include_type: 'system'), rdma_drivers, net_ring, threads]

# The fuzz targets use them too.
testrdma_parts = static_library('testrdma_parts', sources, dependencies: testrdma_deps)
sources = files('main.c')
deps = declare_dependency(
    compile_args: '-DPROJECT_VERSION="@0@"'.format(meson.project_version()),
    dependencies: testrdma_deps,
    link_with: testrdma_parts,
)
