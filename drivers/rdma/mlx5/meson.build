# SPDX-License-Identifier: BSD-3-Clause

wanted = get_option('mlx5').require(
    host_machine.endian() == 'little' and host_machine.cpu_family() in ['x86_64', 'aarch64'],
    error_message: 'its barriers are written for x86-64 and arm64',
)
libmlx5 = dependency('libmlx5', include_type: 'system', required: wanted)
build = libmlx5.found()

deps = [driver_rdma_verbs_base, libmlx5]
headers = []
sources = files(
    'mlx5_confirm.c',
    'mlx5_driver.c',
    'mlx5_layout.c',
    'mlx5_poll.c',
    'mlx5_raw_adopt.c',
    'mlx5_raw_recv.c',
    'mlx5_raw_send.c',
    'mlx5_reap.c',
    'mlx5_recv.c',
    'mlx5_request.c',
    'mlx5_send.c',
    'mlx5_window.c',
)
