# SPDX-License-Identifier: BSD-3-Clause

# Built here so that the programs land in build/app.
subdir('test-rdma')
testrdma = executable('dpdk-testrdma', sources, dependencies: deps, kwargs: installed_program)

subdir('rdma-run')
rdma_run = executable('dpdk-rdma-run', sources, kwargs: options, install: true)

subdir('bench')
subdir('test')

alias_target('benchmarks', benchmarks, testrdma)
