# SPDX-License-Identifier: BSD-3-Clause

# Each library sets layers, headers, exported and deps, and may set version_map. It becomes the
# target shared_<name> and the dependency lib_<name>, whose users see only the exported folders.
foreach name : meson.is_subproject() ? ['rdmadev'] : ['rdmadev', 'rdma_preload']
    version_map = meson.current_source_dir() / name / 'version.map'
    subdir(name)
    sources = []
    foreach layer : layers
        foreach source : layer[1]
            sources += files(name / layer[0] / source + '.c')
        endforeach
    endforeach
    includes = [config_inc, exported]
    shared = shared_library('rte_' + name, sources,
        dependencies: deps,
        include_directories: [includes, include_directories(name)],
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
