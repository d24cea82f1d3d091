# SPDX-License-Identifier: BSD-3-Clause

sources = files('environment.c', 'iface.c', 'main.c', 'preload.c')

# It links none of the libraries, but is of no use without them.
options = {
    'c_args': [
        '-DLIBRARY_DIR="@0@"'.format(libdir_from_bindir),
        '-DLIBRARY_SUFFIX=".so.@0@"'.format(meson.project_version()),
    ],
    'include_directories': include_directories('../../lib/rdma_preload'),
    'link_depends': rdma_preload_libraries,
}
