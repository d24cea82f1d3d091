# SPDX-License-Identifier: BSD-3-Clause

project('dpdk-rdma', 'c',
    version: '0.2.0',
    license: 'BSD-3-Clause',
    meson_version: '>= 1.0',
    default_options: ['buildtype=release', 'c_std=c11', 'cpp_std=c++17', 'warning_level=2'],
)

fs = import('fs')
cc = meson.get_compiler('c')

dpdk = dependency('libdpdk', version: '>= 22.11', include_type: 'system')
isal = dependency('libisal')
numa = dependency('numa')
threads = dependency('threads')

subdir('config')
subdir('lib')
subdir('drivers')
subdir('config/export')

# The project that embeds this one wants only the libraries.
if not meson.is_subproject()
    subdir('lib/rdma_preload')
    subdir('examples')
    subdir('doc')
    subdir('app')
endif
