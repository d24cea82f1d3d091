# SPDX-License-Identifier: BSD-3-Clause

if not is_variable('lab_run')
    subdir_done()
endif

lender = executable('port-lender', files('lender.c'),
    dependencies: driver_rdma_roce,
    include_directories: include_directories('../../../examples'),
)

# Under both a sanitizer and emulation it would take too long.
if get_option('b_sanitize') == 'none'
    # The timeout allows for a first run, which fetches the kernel, on an overloaded machine.
    test('pci', lab_run,
        args: ['--suite', 'pci', meson.project_build_root()],
        depends: [examples['rping'], lender, linux_peer, shared_net_rdma, testrdma],
        env: on_backports,
        is_parallel: false,
        protocol: 'tap',
        suite: 'pci',
        timeout: 1800,
    )
endif
