# SPDX-License-Identifier: BSD-3-Clause

# What the drivers use of a NIC only where it, or the kernel, has it.

optional = executable('test-mlx5-optional',
    files('../../conformance/shorthand.cc', 'forced_cqes.cc', 'kernel.cc'),
    dependencies: [mlx5_sim, test_support],
    kwargs: quick_to_compile,
)

foreach driver, vdev : vdevs
    args = [optional, '--no-huge', '--vdev', vdev + ',ibdev=mlx5_0']
    test('optional-on-' + driver, on_simulator,
        args: args + (driver == 'mlx5' ? [] : ['--gtest_filter=Kernel.*']),
        kwargs: on_driver,
    )
    test('old-kernel-on-' + driver, on_simulator,
        args: ['--old-kernel', args, '--gtest_filter=Kernel.*'],
        kwargs: on_driver,
    )
endforeach

if get_option('b_sanitize') == 'none'
    test('real-dmabufs', find_program('../../memory/on-dmabufs'),
        args: memory_test,
        kwargs: simulated + {'suite': 'memory', 'timeout': 1800},
    )
endif
