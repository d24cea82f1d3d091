# SPDX-License-Identifier: BSD-3-Clause

# It knows nothing of DPDK.
probe = executable('verbs-probe',
    files('probe_cm.c', 'probe_main.c', 'probe_multicast.c', 'probe_port.c', 'probe_requests.c',
        'probe_rig.c', 'probe_scale.c', 'probe_unmapped.c', 'probe_verbs.c'),
    dependencies: [dependency('libibverbs'), dependency('librdmacm'), threads],
    override_options: ['optimization=0'],
)

subdir('mpi')
subdir('standin')

sanitized = get_option('b_sanitize') != 'none'
files_and_cases = {'launcher': [], 'probe': [], 'rdma_core': []}
if sanitized
    files_and_cases += {
        'launcher': ['Drivers'],
        'multicast': ['Joins'],
        'rdma_core': ['RdmaCore.test_this_systems'],
        'standin': ['Forks', 'Loading', 'OwnEal', 'Releases'],
        'tools': ['Cm.test_rping', 'Cm.test_udaddy', 'Cm.test_rdma_server_and_client'],
    }
else
    files_and_cases += {'iface': [], 'middleware': [], 'perftest': [], 'standin': [], 'tools': []}
    files_and_cases += {'fio': [], 'multicast': []}
endif

foreach name, cases : files_and_cases
    test(name, python,
        args: [run_unittest, files('test_' + name + '.py'), cases],
        depends: [probe, rdma_run, shared_net_rdma, shared_rdma_verbs]
            + mpi_programs + standin_programs
            + (is_variable('mlx5_sim_library') ? [mlx5_sim_library] : []),
        env: {
            'DPDK_RDMA_BUILD': meson.project_build_root(),
            'PYTHONPATH': meson.current_source_dir() / '../tool',
        },
        # Two busy processes that share their CPUs with others get very little done.
        is_parallel: name not in ['perftest', 'rdma_core'],
        protocol: 'tap',
        suite: 'preload',
        timeout: 600,
    )
endforeach

if not sanitized
    # The timeout allows for a first run, which fetches the kernel, on an overloaded machine.
    test('against-linux', lab_run,
        args: ['--suite', 'preload/lab', meson.project_build_root()],
        depends: [linux_peer, rdma_run],
        env: on_backports,
        priority: 5,
        protocol: 'tap',
        suite: 'preload',
        timeout: 1800,
    )
endif
