# SPDX-License-Identifier: BSD-3-Clause

sources = files(
    'burst.cc',
    'capture.cc',
    'captured.cc',
    'codec.cc',
    'describe.cc',
    'encoding.cc',
    'icrc.cc',
    'malformed.cc',
)
wire_tests = executable('test-wire', sources,
    dependencies: [driver_rdma_roce_internals, gtest_main, isal, linux_captures],
    kwargs: quick_to_compile,
)
test('wire', wire_tests, protocol: 'gtest', suite: 'wire', timeout: 120)
