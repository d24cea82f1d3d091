# SPDX-License-Identifier: BSD-3-Clause

# Each driver sets sources, headers and deps, and may clear build. Its shared object lands in this
# folder, for EAL's -d, as the target shared_<name>, and it becomes three dependencies:
#   driver_<name>            for programs; rdma_drivers lists all but the graph nodes
#   driver_<name>_base       for a driver that is built on it
#   driver_<name>_internals  for unit tests: the objects, with hidden symbols within reach
rdma_drivers = []
rdma_driver_files = []
foreach path : ['rdma/roce', 'rdma/verbs', 'rdma/mlx5', 'net/rdma', 'node/roce']
    build = true
    subdir(path)
    if not build
        continue
    endif
    name = path.underscorify()
    version_map = meson.current_source_dir() / path / 'version.map'
    includes = include_directories(path)
    objects = static_library(name + '_objects', sources,
        # GCC packs pairs of fields into vectors, which costs more than their two stores.
        c_args: ['-fno-semantic-interposition', '-fno-tree-slp-vectorize'],
        dependencies: deps,
        include_directories: includes,
        pic: true,
    )
    shared = shared_library('rte_' + name,
        dependencies: deps,
        kwargs: installed_library,
        link_args: '-Wl,--version-script=' + version_map,
        link_depends: version_map,
        link_whole: objects,
        version: meson.project_version(),
    )
    install_headers(headers, subdir: 'dpdk-rdma')
    file = 'librte_' + name + '.so'
    install_symlink(file,
        install_dir: get_option('libdir') / plugin_subdir,
        pointing_to: '../..' / file + '.' + meson.project_version(),
    )
    set_variable('shared_' + name, shared)
    set_variable('objects_' + name, objects)

    # A driver registers from a constructor, so --as-needed would drop it from a program that
    # calls nothing in it. Meson puts link_with ahead of link_args, hence the path once more.
    set_variable('driver_' + name, declare_dependency(
        dependencies: lib_rdmadev,
        include_directories: includes,
        link_args: '-Wl,--push-state,--no-as-needed,' + shared.full_path() + ',--pop-state',
        link_with: shared,
    ))
    if not path.startswith('node/')
        rdma_drivers += get_variable('driver_' + name)
        rdma_driver_files += file
    endif
    set_variable('driver_' + name + '_base',
        declare_dependency(dependencies: deps, include_directories: includes, link_with: shared))
    set_variable('driver_' + name + '_internals',
        declare_dependency(dependencies: deps, include_directories: includes, link_with: objects))
endforeach
