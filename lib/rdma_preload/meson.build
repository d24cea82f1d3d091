# SPDX-License-Identifier: BSD-3-Clause

sources = files(
    'cm_address.c',
    'cm_connect.c',
    'cm_endpoint.c',
    'cm_event.c',
    'cm_id.c',
    'cm_listen.c',
    'cm_qp.c',
    'cm_refused.c',
    'preload_address.c',
    'preload_eal.c',
    'preload_engine.c',
    'preload_fanout.c',
    'preload_iface.c',
    'preload_progress.c',
    'preload_queue.c',
    'verbs_ah.c',
    'verbs_channel.c',
    'verbs_cq.c',
    'verbs_cq_ex.c',
    'verbs_device.c',
    'verbs_event.c',
    'verbs_mem.c',
    'verbs_post.c',
    'verbs_qp.c',
    'verbs_qp_state.c',
    'verbs_query.c',
    'verbs_refused.c',
    'verbs_srq.c',
    'verbs_wr.c',
)
headers = []

# Only their headers: the library stands in for them.
deps = [bus_vdev, lib_rdmadev, threads]
foreach replaced : ['libibverbs', 'librdmacm']
    deps += dependency(replaced).partial_dependency(compile_args: true, includes: true)
endforeach
deps += declare_dependency(link_args: '-Wl,-Bsymbolic-functions')

# The name of this version changes between releases of rdma-core.
private_version = run_command('grep', '-aom1', 'IBVERBS_PRIVATE_[0-9]*',
    dependency('libibverbs').get_variable(pkgconfig: 'libdir') / 'libibverbs.so',
    check: true,
).stdout().split()[0]
configure_file(input: 'version.map.in', output: 'version.map',
    configuration: {'IBVERBS_PRIVATE': private_version})
version_map = meson.current_build_dir() / 'version.map'
