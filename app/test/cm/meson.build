# SPDX-License-Identifier: BSD-3-Clause

# The codec and the engine, in simulated time. They need no EAL.
sources = files(
    '../wire/capture.cc',
    'active.cc',
    'captured.cc',
    'codec.cc',
    'crowd.cc',
    'ending.cc',
    'lookup.cc',
    'node.cc',
    'passive.cc',
    'script.cc',
    'two_ends.cc',
    'watch.cc',
)
cm_engine_tests = executable('test-cm-engine', sources,
    dependencies: [driver_rdma_roce_internals, gtest_main, linux_captures],
    kwargs: quick_to_compile,
)
test('cm-engine', cm_engine_tests, protocol: 'gtest', suite: 'cm', timeout: 300)

# The driver, with the port suite's scripted peer.
cm_port_tests = executable('test-cm-port', 'on_port.cc',
    dependencies: [driver_rdma_roce_internals, port_fixture],
    override_options: ['optimization=0'],
)
test('cm-port', cm_port_tests, args: '--no-huge', protocol: 'gtest', suite: 'cm', timeout: 300)
