# SPDX-License-Identifier: BSD-3-Clause

on_gtest = {'protocol': 'gtest', 'suite': 'faults', 'timeout': 600}

simulated_faults = executable('test-faults-simulated',
    files('../cm/node.cc', 'incast.cc', 'paths.cc', 'seeded.cc', 'sessions.cc'),
    dependencies: [simulator, gtest_main],
    kwargs: quick_to_compile,
)
test('simulated', simulated_faults, kwargs: on_gtest)

faults_on_port = executable('test-faults-port', files('bad_peer.cc', 'congestion.cc', 'parts.cc'),
    dependencies: [driver_rdma_roce_internals, port_fixture],
    kwargs: quick_to_compile,
)
test('on-port', faults_on_port, args: '--no-huge', kwargs: on_gtest)

# A sanitizer's start-up calls malloc before instrumented code can run. The stand-ins must end in
# tail calls: LeakSanitizer knows the dynamic loader's blocks by malloc's caller.
failing = static_library('failing', 'failing.c',
    c_args: ['-fno-sanitize=all', '-O2'],
    dependencies: lib_rdmadev,
)
exhaustion = executable('test-faults-exhaustion', 'exhaustion.cc',
    dependencies: test_support,
    link_whole: failing,
    override_options: ['optimization=0'],
)
test('exhaustion', exhaustion, args: '--gtest_filter=-*Kernel*', kwargs: on_gtest)
foreach driver, vdev : get_variable('vdevs', {})
    # Each takes minutes under a sanitizer, and mlx5 makes its objects with the verbs driver's code.
    if driver == 'verbs' and get_option('b_sanitize') != 'none'
        continue
    endif
    test('exhaustion-on-' + driver, on_simulator,
        args: [exhaustion, '--no-huge', '--vdev', vdev + ',ibdev=mlx5_0'],
        kwargs: on_driver + {'suite': 'faults'},
    )
endforeach

soak_sources = files('../conformance/heap.cc', 'soak.cc')
soak = executable('test-faults-soak', soak_sources, dependencies: test_support, kwargs: quick_to_compile)
test('soak', soak, kwargs: on_gtest)

test('lost-peers', python,
    args: [run_unittest, files('test_lost_peers.py')],
    depends: testrdma,
    env: {
        'DPDK_RDMA_BUILD': meson.project_build_root(),
        'PYTHONPATH': meson.current_source_dir() / '../tool',
    },
    is_parallel: false,
    kwargs: on_gtest + {'protocol': 'tap'},
)

if get_option('b_sanitize') == 'thread'
    executable('test-faults-threads', soak_sources, 'dpdk_order.c',
        files(
            '../conformance/async.cc',
            '../conformance/control.cc',
            '../conformance/many_workers.cc',
            '../conformance/memory_map.cc',
            '../conformance/runner.cc',
            '../conformance/shorthand.cc',
            '../conformance/sleep.cc',
            '../conformance/worker.cc',
        ),
        dependencies: test_support,
        kwargs: quick_to_compile,
    )
elif get_option('b_sanitize') == 'none' and not get_option('b_coverage')
    # It starts late, so that CI can make its build in idle time beforehand.
    test('threads', find_program('under-tsan'),
        env: {'DPDK_RDMA_BUILD': meson.project_build_root() / 'tsan'},
        kwargs: on_gtest + {'timeout': 1200},
    )
endif
