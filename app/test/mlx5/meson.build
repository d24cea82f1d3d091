# SPDX-License-Identifier: BSD-3-Clause

libmlx5 = dependency('libmlx5', include_type: 'system', required: false)
if not libmlx5.found()
    message('Not building the mlx5 tests: they need libmlx5')
    subdir_done()
endif

subdir('sim')

on_simulator = find_program('on-simulator')
simulated = {
    'depends': mlx5_sim_library,
    'env': {'DPDK_RDMA_BUILD': meson.project_build_root()},
    'suite': 'mlx5',
    'timeout': 600,
}
on_gtest = simulated + {'protocol': 'gtest'}

model = executable('test-mlx5-model',
    files('model/by_hand.cc', 'model/completion.cc', 'model/refusal.cc', 'model/rig.cc'),
    dependencies: [gtest_main, mlx5_sim],
    kwargs: quick_to_compile,
)
test('model', on_simulator, args: ['--manual', model], kwargs: on_gtest)

if is_variable('driver_rdma_mlx5')
    twins = executable('test-mlx5-twins',
        files('model/rig.cc', 'twins/comparison.cc', 'twins/equality.cc', 'twins/request.cc'),
        dependencies: [mlx5_sim, test_support],
        kwargs: quick_to_compile,
    )
    test('same-wqes', on_simulator, args: ['--manual', twins, '--no-huge'], kwargs: on_gtest)
endif

test('stock-tools', python,
    args: [run_unittest, files('test_tools.py')],
    kwargs: simulated + {
        'env': simulated['env'] + {'PYTHONPATH': meson.current_source_dir() / '../tool'},
        'protocol': 'tap',
    },
)

faults = executable('test-mlx5-faults', files('faults.cc', 'mbufs.cc', 'short_messages.cc'),
    dependencies: [mlx5_sim, test_support],
    kwargs: quick_to_compile,
)

# Apart from the faults: librdmacm cannot use the simulated device once that has been removed.
connections = executable('test-mlx5-connections',
    files(
        '../conformance/connect_fixture.cc',
        '../conformance/shorthand.cc',
        'crowd.cc',
        'dead_peer.cc',
    ),
    dependencies: [mlx5_sim, test_support],
    kwargs: quick_to_compile,
)
on_each_driver = {
    'conformance': conformance,
    'connections': connections,
    'faults': faults,
    'memory': memory_test,
}

as_vendor = files('vendors/as-vendor')
vendor_habits = shared_library('vendor_habits', 'vendors/habits.c',
    dependencies: [
        cc.find_library('dl', required: false),
        libmlx5.partial_dependency(compile_args: true, includes: true),
    ],
)
vendors = executable('test-mlx5-vendors',
    files(
        '../conformance/connect_fixture.cc',
        '../conformance/shorthand.cc',
        '../raw/fixture.cc',
        '../raw/frames.cc',
        '../raw/port_fixture.cc',
        'vendors/quirks.cc',
        'vendors/shared_port.cc',
    ),
    dependencies: [mlx5_sim, test_support],
    kwargs: quick_to_compile,
    link_with: vendor_habits,
)

# Whatever a case does, no driver may ring a wrong doorbell, write a bad WQE or overrun a queue.
on_driver = on_gtest + {'env': simulated['env'] + {'MLX5_SIM_ABORT': '1'}}
vdevs = {'verbs': 'rdma_verbs0'}
if is_variable('driver_rdma_mlx5')
    vdevs += {'mlx5': 'rdma_mlx5_0'}
endif
foreach driver, vdev : vdevs
    foreach name, program : on_each_driver
        args = [program, '--no-huge', '--vdev', vdev + ',ibdev=mlx5_0']
        # The largest message takes as long as all the other cases, so it is sent once.
        if driver != 'mlx5' or get_option('b_sanitize') != 'none'
            args += '--gtest_filter=-Largest.*'
        endif
        test(name + '-on-' + driver, on_simulator, args: args, kwargs: on_driver)
    endforeach
    raw_args = ['--looped', raw, '--no-huge', '--vdev', vdev + ',ibdev=mlx5_0']
    test('raw-on-' + driver, on_simulator, args: raw_args, kwargs: on_driver + {'suite': 'raw'})
    test('vendors-on-' + driver, on_simulator,
        args: [
            '--looped', as_vendor, 'connectx', vendors, '--no-huge', '--no-pci',
            '--vdev', vdev + ',ibdev=mlx5_0',
            '--gtest_filter=' + (driver == 'mlx5' ? 'Shared*:*Limit*:*.QpsShare*' : '*'),
        ],
        kwargs: on_driver + {'depends': [mlx5_sim_library, vendor_habits]},
    )
    # The tool's own suite runs the same cases under the sanitizers.
    if get_option('b_sanitize') == 'none'
        test('testrdma-on-' + driver, python,
            args: [run_unittest, files('test_testrdma.py')],
            kwargs: on_driver + {
                'depends': [mlx5_sim_library, testrdma],
                'env': on_driver['env'] + {
                    'PYTHONPATH': meson.current_source_dir() / '../tool',
                    'VDEV': vdev,
                },
                'protocol': 'tap',
            },
        )
    endif
    if driver == 'mlx5'
        test('raw-on-connectx4', on_simulator,
            args: ['--inline-header', raw_args, '--gtest_filter=*Send*:*Checksum*'],
            kwargs: on_driver + {'suite': 'raw'},
        )
    endif
endforeach

test('rss-fwd-on-connectx', python,
    args: [run_unittest, files('vendors/test_rss_fwd.py')],
    kwargs: simulated + {
        'depends': [examples['rss-fwd'], mlx5_sim_library, vendor_habits],
        'env': simulated['env'] + {'PYTHONPATH': meson.current_source_dir() / '../tool'},
        'protocol': 'tap',
    },
)

# The conformance cases that a vendor's habits touch. The others pass too, and take longer.
foreach vendor : ['broadcom', 'e810', 'mana']
    test('conformance-as-' + vendor, on_simulator,
        args: [
            as_vendor, vendor, conformance, '--no-huge', '--no-pci',
            '--vdev', 'rdma_verbs0,ibdev=mlx5_0',
            '--gtest_filter=Capability.*:Connect.*:Device.*:Disconnect.*:Post.*:QpState.*',
        ],
        kwargs: on_driver + {'depends': [mlx5_sim_library, vendor_habits]},
    )
endforeach

subdir('optional')
