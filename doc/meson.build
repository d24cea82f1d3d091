# SPDX-License-Identifier: BSD-3-Clause

install_subdir('.',
    exclude_files: ['Doxyfile', 'meson.build', 'to_man.py'],
    install_dir: get_option('datadir') / 'doc/dpdk-rdma',
    strip_directory: true,
)

lowdown = find_program('lowdown', required: get_option('man'))
if not lowdown.found()
    subdir_done()
endif

# The source, the summary and, if the man page is only one section of the source, its title.
foreach page, parts : {
    'dpdk-rdma-report.1': [
        'start/first-steps.md', 'check a NIC, and write a report of it', 'Check a NIC',
    ],
    'dpdk-rdma-run.1': [
        'howto/stock-programs.md', 'run a libibverbs or librdmacm program on software RoCE',
    ],
    'dpdk-rdma-roce.7': ['reference/software-driver.md', 'the software RoCEv2 driver for DPDK'],
    'dpdk-rdma.7': ['guide/programming.md', 'an RDMA device class for DPDK'],
    'dpdk-testrdma.1': ['reference/testrdma.md', 'measure and check an RDMA device'],
}
    custom_target(page,
        capture: true,
        command: [
            find_program('python3'), files('to_man.py'), lowdown, '@INPUT@', page, parts[1],
            meson.project_version(), parts.get(2, []),
        ],
        input: parts[0],
        install: true,
        install_dir: get_option('mandir') / 'man' + page.split('.')[-1],
        output: page,
    )
endforeach
