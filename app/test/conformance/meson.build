# SPDX-License-Identifier: BSD-3-Clause

sources = files(
    'access.cc',
    'address.cc',
    'async.cc',
    'atomic.cc',
    'capability.cc',
    'close.cc',
    'connect.cc',
    'connect_crowd.cc',
    'connect_failure.cc',
    'connect_fixture.cc',
    'connect_listener.cc',
    'connect_lookup.cc',
    'connect_proxy.cc',
    'control.cc',
    'cq.cc',
    'data_path.cc',
    'datagram.cc',
    'dead_peer.cc',
    'device.cc',
    'event.cc',
    'explain.cc',
    'flush.cc',
    'heap.cc',
    'inspect.cc',
    'largest.cc',
    'limit.cc',
    'loss.cc',
    'many_workers.cc',
    'mbuf.cc',
    'memory_map.cc',
    'multicast.cc',
    'post.cc',
    'qp_state.cc',
    'region.cc',
    'resource.cc',
    'retry.cc',
    'runner.cc',
    'shorthand.cc',
    'sized.cc',
    'sleep.cc',
    'srq.cc',
    'stats.cc',
    'timestamp.cc',
    'transfer.cc',
    'unreliable.cc',
    'unsignalled.cc',
    'worker.cc',
)

conformance = executable('test-conformance', sources,
    dependencies: [dependency('libibverbs', include_type: 'system'), test_support],
    kwargs: quick_to_compile,
)

# The largest message lies in ordinary pages, so once is enough.
runs = {
    'conformance-hugepages': ['--gtest_filter=-Largest.*'],
    'conformance-no-huge': ['--no-huge'],
}
# A sanitizer is slow, so there the two kinds of memory share the targets out.
if get_option('b_sanitize') != 'none'
    runs = {
        'conformance-hugepages': ['--gtest_filter=*/ipv4-Largest.*'],
        'conformance-no-huge': ['--no-huge', '--gtest_filter=Largest.*:*/ipv6_vlan:*/loopback'],
    }
endif
foreach name, args : runs
    test(name, conformance, args: args, protocol: 'gtest', suite: 'conformance', timeout: 600)
endforeach

foreach link : ['shm', 'socket']
    test('conformance-' + link, on_interfaces,
        args: [link, conformance, '--no-huge', '--gtest_filter=-Largest.*'],
        suite: 'conformance',
        timeout: 600,
    )
endforeach
