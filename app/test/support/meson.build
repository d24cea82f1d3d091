# SPDX-License-Identifier: BSD-3-Clause

deps = [bus_vdev, rdma_drivers, gtest, net_ring]
sources = files(
    'device.cc',
    'fixture.cc',
    'log.cc',
    'main.cc',
    'must.cc',
    'polling.cc',
    'request.cc',
    'shim_eal.c',
    'shim_link.c',
    'target.cc',
)

# Megabytes go through its loops, so it alone is optimised.
patterns = static_library('test_patterns', 'buffer.cc', dependencies: deps)

# For suites that need EAL. It brings main().
test_support = declare_dependency(
    dependencies: deps,
    include_directories: include_directories('..'),
    link_with: [
        static_library('test_support', sources, dependencies: deps, kwargs: quick_to_compile),
        patterns,
    ],
)

on_interfaces = find_program('on-interfaces')
