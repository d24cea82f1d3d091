# SPDX-License-Identifier: BSD-3-Clause

# Built here so that the programs land in build/app.
subdir('test-rdma')
testrdma = executable('dpdk-testrdma', sources, dependencies: deps, kwargs: installed_program)

subdir('rdma-run')
rdma_run = executable('dpdk-rdma-run', sources, kwargs: options, install: true)

configure_file(
    copy: true,
    input: 'report/report.py',
    install_dir: get_option('bindir'),
    install_mode: 'rwxr-xr-x',
    output: 'dpdk-rdma-report',
)

subdir('bench')
subdir('test')

alias_target('benchmarks', benchmarks, rdma_run, testrdma)
