# SPDX-License-Identifier: BSD-3-Clause

# The folders are layers, lowest first. A file includes only its own and those below.
layers = [
    ['engine', ['address', 'claim', 'eal', 'engine', 'heap', 'iface', 'lane', 'notice', 'progress',
        'staff', 'start', 'unmapped']],
    ['verbs', ['ah', 'async_event', 'channel', 'completion', 'context', 'cq', 'cq_ex', 'device',
        'dispatch', 'failure', 'mem', 'multicast', 'post', 'qp', 'qp_state', 'query', 'receipt',
        'recent', 'srq', 'wr']],
    ['cm', ['address', 'connect', 'deliver', 'device', 'ece', 'endpoint', 'event', 'id',
        'lifetime', 'listen', 'multicast', 'qp']],
]
sources = files('core.c')
foreach layer : layers
    foreach source : layer[1]
        sources += files(layer[0] / source + '.c')
    endforeach
endforeach

# Only their headers: the front stands in for them.
replaced = []
foreach name : ['libibverbs', 'librdmacm']
    replaced += dependency(name).partial_dependency(compile_args: true, includes: true)
endforeach

core_objects = static_library('core_objects', sources,
    c_args: late_tls,
    dependencies: [lib_rdmadev, replaced],
    pic: true,
)
core_link_args = [
    '-Wl,-Bsymbolic',
    '-Wl,--version-script=' + meson.current_source_dir() / 'core.map',
]
core_options = installed_library + {
    'link_depends': files('core.map'),
    'name_suffix': 'so.' + meson.project_version(),
}

# The usual core has a DPDK of its own, with only the drivers that the launcher's links need.
private_dpdk = []
foreach name : ['argparse', 'bus_vdev', 'eal', 'ethdev', 'kvargs', 'log', 'mbuf', 'mempool',
    'mempool_ring', 'mempool_stack', 'meter', 'net', 'net_af_packet', 'pci', 'rcu', 'ring', 'stack',
    'telemetry']
    archive = dpdk_libdir / 'librte_' + name + '.a'
    # Older releases lack these two.
    if name not in ['argparse', 'log'] or fs.exists(archive)
        private_dpdk += archive
    endif
endforeach
needed_by_eal = [numa, threads, cc.find_library('m')]
foreach name : ['archive', 'bsd', 'fdt']
    needed_by_eal += cc.find_library(name, required: false)
endforeach
core = shared_library('rte_rdma_preload_core', 'engine/private_dpdk.c',
    dependencies: [dpdk.partial_dependency(compile_args: true, includes: true), isal,
        needed_by_eal],
    kwargs: core_options,
    link_args: core_link_args + [
        '-Wl,--wrap=dlopen,--wrap=eal_get_baseaddr,--wrap=get_tsc_freq',
        '-Wl,--whole-archive,' + ','.join(private_dpdk) + ',--no-whole-archive',
    ],
    link_whole: [core_objects, objects_rdma_roce, objects_rdmadev],
)

# That of --eal has the shared DPDK, to which any driver can be added.
core_with_plugins = shared_library('rte_rdma_preload_plugins',
    dependencies: [bus_vdev, driver_rdma_roce, threads],
    kwargs: core_options,
    link_args: core_link_args,
    link_whole: core_objects,
)

front = shared_library('rte_rdma_preload',
    files('front/cores.c', 'front/device_node.c', 'front/dlopen.c', 'front/fanout.c',
        'front/inventory.c', 'front/old_abi.c', 'front/real.c', 'front/route.c'),
    c_args: [
        '-O2', # See dlopen().
        '-DCORE="@0@"'.format(fs.name(core.full_path())),
        '-DCORE_WITH_PLUGINS="@0@"'.format(fs.name(core_with_plugins.full_path())),
    ],
    dependencies: replaced,
    install: true,
    link_args: [
        '-Wl,--version-script=' + meson.current_source_dir() / 'front/version.map',
        '-Wl,--exclude-libs,ALL', # Or it would export the compiler's own, such as libgcov.
    ],
    link_depends: files('front/version.map'),
    version: meson.project_version(),
)
rdma_preload_libraries = [front, core, core_with_plugins]
