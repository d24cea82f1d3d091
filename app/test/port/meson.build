# SPDX-License-Identifier: BSD-3-Clause

sources = files(
    '../wire/capture.cc',
    'absence.cc',
    'addresses.cc',
    'answers.cc',
    'arguments.cc',
    'back_pressure.cc',
    'capture_files.cc',
    'dozing.cc',
    'drops.cc',
    'explanations.cc',
    'habits.cc',
    'headers.cc',
    'lazy_ack.cc',
    'lifecycle.cc',
    'linux_frames.cc',
    'neighbours.cc',
    'raw_mbufs.cc',
    'resets.cc',
    'runs.cc',
    'sleep.cc',
    'steering.cc',
    'tap.cc',
    'wire_cases.cc',
    'workers.cc',
)

mock_sources = files('mock_flow.c', 'mock_port.c', 'mock_wire.c')

# The cm suite uses it too.
port_fixture = declare_dependency(
    dependencies: [driver_sdk, test_support],
    link_whole: static_library('port_fixture',
        files('discovery.cc', 'fixture.cc', 'frames.cc', 'peer.cc'), mock_sources,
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

# The tool suite uses it too.
mock_cable = shared_module('mock_cable', 'mock_cable.c', mock_sources,
    dependencies: [bus_vdev, driver_sdk],
    include_directories: config_inc,
)

# The cases that move data. A sanitizer is slow, so it gets the second run alone.
runs = {
    'habits': {
        'port': '',
        'cases': ':'.join(['Access.*', 'Connect.*', 'Crowd.*', 'Datagram.*', 'Disconnect.*', 'Loss.*',
            'ManyWorkers.*', 'Mbuf.*', 'Post.*', 'Retry.*', 'Sleep.*', 'Srq.*', 'Stats.*', 'Transfer.*',
            'UdLookup.*', 'Unreliable.*', 'Worker.*']),
    },
    # Unreliable QPs would lose frames, and other cases expect no link events.
    'resets': {
        'port': ',link_delay_ms=20,reset_ms=20,reset_every=1000',
        'cases': 'Transfer.*:Event.Qp*:Device.DescribesItself*-Transfer.MixedRequests*',
    },
}
foreach name, run : runs
    if name == 'habits' and get_option('b_sanitize') != 'none'
        continue
    endif
    test('conformance-' + name, conformance,
        args: [
            '--no-huge', '-d', mock_cable, '--gtest_filter=' + run['cases'],
            '--vdev', 'net_cable0' + run['port'], '--vdev', 'net_cable1' + run['port'],
            '--vdev', 'rdma_roce0,port=net_cable0,ip=2001:db8::1/64,mtu=4200,queues=2',
            '--vdev', 'rdma_roce1,port=net_cable1,ip=2001:db8::2/64,mtu=4200,mac=02:00:00:00:00:02',
        ],
        protocol: 'gtest',
        suite: 'port',
        timeout: 600,
    )
endforeach
