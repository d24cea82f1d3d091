# SPDX-License-Identifier: BSD-3-Clause

outcomes = executable('test-outcomes', files('outcomes.cc'), dependencies: gtest_main)
test('summary', python,
    args: [run_unittest, files('test_summary.py')],
    depends: outcomes,
    env: {'OUTCOMES': outcomes.full_path()},
    protocol: 'tap',
    suite: 'devtools',
    timeout: 120,
)
test('layers', python,
    args: [run_unittest, files('test_layers.py')],
    protocol: 'tap',
    suite: 'devtools',
    timeout: 120,
)
test('headers', python,
    args: [run_unittest, files('test_headers.py')],
    protocol: 'tap',
    suite: 'devtools',
    timeout: 120,
)
