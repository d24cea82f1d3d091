# SPDX-License-Identifier: BSD-3-Clause

foreach name : [
    'acquisition', 'capture', 'devices', 'doctor', 'examples', 'interfaces', 'listener', 'local',
    'nics', 'options', 'processes', 'report', 'serve', 'shell', 'streams', 'testpmd', 'tunnels',
    'variants',
]
    test(name, python,
        args: [run_unittest, files('test_' + name + '.py')],
        depends: [
            examples['daq-receiver'], examples['helloworld'], examples['rping'], conformance,
            mock_cable, testrdma,
        ],
        env: {'DPDK_RDMA_BUILD': meson.project_build_root()},
        # Two busy processes that share their CPUs with others get very little done.
        is_parallel: name != 'processes',
        protocol: 'tap',
        suite: 'tool',
        timeout: 600,
    )
endforeach
