# SPDX-License-Identifier: BSD-3-Clause

add_project_arguments('-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API', language: 'c')
add_project_arguments(cc.get_supported_arguments(
    '-Wformat-security',
    '-Wmissing-prototypes',
    '-Wno-address-of-packed-member',
    '-Wno-missing-field-initializers',
    '-Wold-style-definition',
    '-Wpointer-arith',
    '-Wshadow',
    '-Wstrict-prototypes',
    '-Wundef',
    '-Wwrite-strings',
), language: 'c')

# Without it a prefetch for writing is one for reading. Old x86-64 CPUs ignore the instruction.
add_project_arguments(cc.get_supported_arguments('-mprfchw'), language: 'c')

# DPDK installs its driver headers only when built with enable_driver_sdk.
driver_sdk_args = ['-DALLOW_INTERNAL_API']
if not cc.has_header('bus_vdev_driver.h', dependencies: dpdk)
    dpdk_source = meson.project_source_root() / get_option('dpdk_source')
    if get_option('dpdk_source') == '' or not fs.is_dir(dpdk_source / 'drivers/bus/vdev')
        error('This DPDK lacks its driver headers. Set -Ddpdk_source to the source tree of',
            'DPDK ' + dpdk.version() + '; on Debian, devtools/fetch-dpdk-headers makes one.')
    endif
    foreach dir : ['drivers/bus/vdev', 'lib/eal/include', 'lib/ethdev']
        driver_sdk_args += '-idirafter' + dpdk_source / dir
    endforeach
endif

# libdpdk.pc names the libraries but no driver.
dpdk_libdir = dpdk.get_variable(pkgconfig: 'libdir')
bus_vdev = cc.find_library('rte_bus_vdev', dirs: dpdk_libdir)
net_ring = cc.find_library('rte_net_ring', dirs: dpdk_libdir)
driver_sdk = declare_dependency(compile_args: driver_sdk_args, dependencies: [dpdk, bus_vdev])

conf = configuration_data()
conf.set('RDMA_DEBUG', get_option('buildtype') == 'debug')
conf.set('RDMA_HAVE_THREAD_CREATE_CONTROL', dpdk.version().version_compare('>= 23.11'))
conf.set('RDMA_HAVE_FLOW_ITEM_IB_BTH',
    cc.has_header_symbol('rte_flow.h', 'RTE_FLOW_ITEM_TYPE_IB_BTH',
        args: ['-D_GNU_SOURCE', '-DALLOW_EXPERIMENTAL_API'], dependencies: dpdk))
configure_file(output: 'rdma_config.h', configuration: conf)
config_inc = include_directories('.')

# An installed tree finds its libraries wherever it is put. Under /usr, the loader does.
libdir_from_bindir = get_option('prefix') / get_option('libdir')
if not fs.is_absolute(get_option('bindir')) and not fs.is_absolute(get_option('libdir'))
    libdir_from_bindir = get_option('libdir')
    foreach level : get_option('bindir').split('/')
        libdir_from_bindir = '..' / libdir_from_bindir
    endforeach
endif
installed_library = {'install': true}
installed_program = {'install': true}
if get_option('prefix') != '/usr'
    installed_library += {'install_rpath': '$ORIGIN'}
    installed_program += {'install_rpath': '$ORIGIN' / libdir_from_bindir}
endif

# With DPDK's own libdir, this is the folder whose drivers EAL loads unasked.
eal_pmd_path = cc.get_define('RTE_EAL_PMD_PATH', dependencies: dpdk).strip('"')
plugin_subdir = 'dpdk' / fs.name(eal_pmd_path)
