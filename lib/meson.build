# SPDX-License-Identifier: BSD-3-Clause

# It sets layers, headers, exported and deps. Users of lib_rdmadev see only the exported folders.
subdir('rdmadev')
sources = []
foreach layer : layers
    foreach source : layer[1]
        sources += files('rdmadev' / layer[0] / source + '.c')
    endforeach
endforeach
includes = [config_inc, exported, include_directories('rdmadev')]
version_map = meson.current_source_dir() / 'rdmadev/version.map'
shared_rdmadev = shared_library('rte_rdmadev', sources,
    dependencies: deps,
    include_directories: includes,
    kwargs: installed_library,
    link_args: '-Wl,--version-script=' + version_map,
    link_depends: version_map,
    version: meson.project_version(),
)
install_headers(headers, subdir: 'dpdk-rdma')
lib_rdmadev = declare_dependency(
    dependencies: dpdk,
    include_directories: [config_inc, exported],
    link_with: shared_rdmadev,
)

# For the core of rdma_preload, which links a driver too and so is built after those.
# It comes by dlopen(), and EAL's thread-local variables do not fit in the static room that the
# loader has left by then. One initial-exec variable would ask for that room for them all.
late_tls = '-Dtls_model(model)=tls_model("local-dynamic")'
objects_rdmadev = static_library('rdmadev_objects', sources,
    build_by_default: false,
    c_args: late_tls,
    dependencies: deps,
    include_directories: includes,
    pic: true,
)
