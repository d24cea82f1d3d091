# SPDX-License-Identifier: BSD-3-Clause

ibverbs = dependency('libibverbs', required: tests)
rdmacm = dependency('librdmacm', required: tests)
if not ibverbs.found() or not rdmacm.found()
    message('Not building the lab: its Linux peer needs libibverbs and librdmacm')
    subdir_done()
endif

peer_inc = include_directories('peer')

# It stands for other people's programs, and a sanitizer would only slow the emulated guest.
linux_peer = executable('linux-peer',
    files(
        'peer/control.c',
        'peer/linux/cm.c',
        'peer/linux/io.c',
        'peer/linux/main.c',
        'peer/linux/objects.c',
        'peer/linux/path.c',
        'peer/linux/shell.c',
        'peer/linux/windows.c',
    ),
    dependencies: [ibverbs, rdmacm],
    include_directories: peer_inc,
    override_options: ['b_sanitize=none', 'optimization=2'],
)

dpdk_peer = executable('dpdk-peer',
    files(
        'peer/control.c',
        'peer/dpdk/cm.c',
        'peer/dpdk/device.c',
        'peer/dpdk/events.c',
        'peer/dpdk/io.c',
        'peer/dpdk/main.c',
        'peer/dpdk/objects.c',
        'peer/dpdk/path.c',
        'peer/dpdk/windows.c',
    ),
    dependencies: driver_rdma_roce,
    include_directories: peer_inc,
)

lab_run = find_program('run')
on_backports = {'LAB_DEFAULT_KERNEL': 'backports'}

# It takes minutes, so a sanitized build leaves it to be run by hand.
if get_option('b_sanitize') != 'none'
    subdir_done()
endif

# The timeout allows for a first run, which fetches the kernel, on an overloaded machine.
test('lab', lab_run,
    args: meson.project_build_root(),
    depends: [dpdk_peer, examples['nvme-target'], examples['rping'], linux_peer, testrdma],
    is_parallel: false,
    protocol: 'tap',
    suite: 'lab',
    timeout: 1800,
)
