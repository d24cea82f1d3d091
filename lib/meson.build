# SPDX-License-Identifier: BSD-3-Clause

# Each library sets sources, headers and deps, and may set version_map. It becomes the target
# shared_<name> and the dependency lib_<name>.
foreach name : meson.is_subproject() ? ['rdmadev'] : ['rdmadev', 'rdma_preload']
    version_map = meson.current_source_dir() / name / 'version.map'
    subdir(name)
    includes = [config_inc, include_directories(name)]
    shared = shared_library('rte_' + name, sources,
        dependencies: deps,
        include_directories: includes,
        kwargs: installed_library,
        link_args: '-Wl,--version-script=' + version_map,
        link_depends: version_map,
        version: meson.project_version(),
    )
    install_headers(headers, subdir: 'dpdk-rdma')
    set_variable('shared_' + name, shared)
    set_variable('lib_' + name,
        declare_dependency(dependencies: dpdk, include_directories: includes, link_with: shared))
endforeach
