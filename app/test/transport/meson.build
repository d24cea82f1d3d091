# SPDX-License-Identifier: BSD-3-Clause

# sim/ is hosts and a network in simulated time, model/ is what must hold on them.
sources = files(
    '../wire/codec.cc',
    'model/blocks_run.cc',
    'model/plan.cc',
    'model/receiver.cc',
    'model/reliable_run.cc',
    'model/scenarios.cc',
    'model/stream.cc',
    'model/unreliable_run.cc',
    'sim/host.cc',
    'sim/link.cc',
    'sim/memory.cc',
    'sim/network.cc',
    'sim/pool.cc',
    'sim/queues.cc',
    'sim/script.cc',
    'sim/text.cc',
    'sim/traffic.cc',
)
# It is optimised: the seeded runs spend their time in it.
simulator = declare_dependency(
    dependencies: driver_rdma_roce_internals,
    include_directories: include_directories('.'),
    link_with: static_library('simulator', sources,
        dependencies: [driver_rdma_roce_internals, gtest],
        kwargs: quick_to_compile + {'override_options': ['optimization=1', 'unity=on', 'unity_size=20']},
    ),
)

sources = files(
    '../wire/capture.cc',
    'blocks.cc',
    'captured.cc',
    'edges.cc',
    'hard_cases.cc',
    'longest.cc',
    'mbufs.cc',
    'pacing.cc',
    'queues.cc',
    'recovery.cc',
    'requester.cc',
    'responder.cc',
    'sharing.cc',
    'timer.cc',
    'unreliable.cc',
)
transport_tests = executable('test-transport', sources,
    dependencies: [simulator, gtest_main, linux_captures],
    kwargs: quick_to_compile,
)
test('transport', transport_tests, protocol: 'gtest', suite: 'transport', timeout: 300)
