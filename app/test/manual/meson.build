# SPDX-License-Identifier: BSD-3-Clause

if get_option('b_sanitize') != 'none'
    subdir_done()
endif

foreach name : ['commands', 'pages']
    test(name, python,
        args: [run_unittest, files('test_' + name + '.py')],
        depends: [
            examples['capture-to-remote'], examples['daq-receiver'], examples['helloworld'],
            examples['kv'], examples['rping'], testrdma,
        ],
        env: {
            'DPDK_RDMA_BUILD': meson.project_build_root(),
            'PYTHONPATH': fs.parent(meson.current_source_dir()) / 'tool',
        },
        protocol: 'tap',
        suite: 'manual',
        timeout: 600,
    )
endforeach
