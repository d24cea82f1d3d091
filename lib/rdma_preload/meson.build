# SPDX-License-Identifier: BSD-3-Clause

# The folders are layers, lowest first. A file includes only its own and those below.
layers = [
    ['engine', ['address', 'eal', 'engine', 'fanout', 'iface', 'notice', 'progress', 'start']],
    ['verbs', ['ah', 'async_event', 'channel', 'context', 'cq', 'cq_ex', 'device', 'dispatch',
        'mem', 'post', 'qp', 'qp_state', 'query', 'refused', 'srq', 'wr']],
    ['cm', ['address', 'connect', 'deliver', 'device', 'endpoint', 'event', 'id', 'lifetime',
        'listen', 'qp', 'refused']],
]
headers = []
exported = []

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
