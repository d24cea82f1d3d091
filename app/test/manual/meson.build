# SPDX-License-Identifier: BSD-3-Clause

if get_option('b_sanitize') != 'none'
    subdir_done()
endif

# The recipes' programs are built here for the compiler's warnings and for the linter. The cases
# build them again, with the commands that the manual gives.
foreach name : ['fpga', 'shared_port']
    executable(name, meson.project_source_root() / 'doc/howto' / name + '.c',
        dependencies: rdma_drivers)
endforeach

foreach name : ['commands', 'pages', 'recipes']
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
