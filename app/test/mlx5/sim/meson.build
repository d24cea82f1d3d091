# SPDX-License-Identifier: BSD-3-Clause

sources = files(
    'access.c',
    'clock.c',
    'cm_address.c',
    'cm_exchange.c',
    'cm_file.c',
    'cm_id.c',
    'cm_qp.c',
    'context.c',
    'control.c',
    'cq.c',
    'cq_arm.c',
    'device.c',
    'doorbell.c',
    'ethernet.c',
    'fabric.c',
    'file.c',
    'flow.c',
    'frame.c',
    'grh.c',
    'handles.c',
    'intercept.c',
    'matcher.c',
    'mkey.c',
    'multicast.c',
    'netlink.c',
    'nic.c',
    'object.c',
    'port.c',
    'qp.c',
    'qp_state.c',
    'recv_wqe.c',
    'requester.c',
    'responder.c',
    'rss.c',
    'send_wqe.c',
    'sim.c',
    'srq.c',
    'steering.c',
    'sysfs.c',
    'uar.c',
    'uverbs.c',
    'window.c',
    'wq.c',
)

# It stands in for the kernel under libibverbs, so it takes only that library's headers.
mlx5_sim_library = shared_library('mlx5_sim', sources,
    dependencies: [
        cc.find_library('dl', required: false),
        libmlx5.partial_dependency(compile_args: true, includes: true),
        threads,
    ],
    gnu_symbol_visibility: 'hidden',
)

# For programs that include mlx5_sim.h.
mlx5_sim = declare_dependency(
    dependencies: [libmlx5, dependency('libibverbs', include_type: 'system')],
    include_directories: include_directories('.'),
    link_with: mlx5_sim_library,
)
