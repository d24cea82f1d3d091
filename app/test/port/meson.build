# SPDX-License-Identifier: BSD-3-Clause

sources = files(
    '../wire/capture.cc',
    'addresses.cc',
    'answers.cc',
    'arguments.cc',
    'capture_files.cc',
    'dozing.cc',
    'drops.cc',
    'explanations.cc',
    'headers.cc',
    'lazy_ack.cc',
    'lifecycle.cc',
    'linux_frames.cc',
    'neighbours.cc',
    'raw_mbufs.cc',
    'fast_path.cc',
    'sleep.cc',
    'steering.cc',
    'tap.cc',
    'wire_cases.cc',
    'workers.cc',
)

# The cm suite uses it too.
port_fixture = declare_dependency(
    dependencies: [driver_sdk, test_support],
    link_whole: static_library('port_fixture',
        files('discovery.cc', 'fixture.cc', 'frames.cc', 'mock_flow.c', 'mock_port.c', 'peer.cc'),
        dependencies: [driver_sdk, test_support],
        kwargs: quick_to_compile,
    ),
)

port_tests = executable('test-port', sources,
    dependencies: [port_fixture, linux_captures],
    kwargs: quick_to_compile,
)
test('port', port_tests, args: '--no-huge', protocol: 'gtest', suite: 'port', timeout: 600)

# Apart, because DPDK's AF_XDP port never gives its mbufs back.
kind_tests = executable('test-port-kinds', 'kinds.cc',
    dependencies: port_fixture,
    kwargs: quick_to_compile,
)
test('port-kinds', kind_tests,
    args: '--no-huge',
    env: {'LSAN_OPTIONS': 'suppressions=' + meson.current_source_dir() / '../tool/af_xdp.lsan'},
    protocol: 'gtest',
    suite: 'port',
    timeout: 600,
)
