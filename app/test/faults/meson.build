# SPDX-License-Identifier: BSD-3-Clause

simulated_faults = executable('test-faults-simulated', files('incast.cc', 'seeded.cc'),
    dependencies: [simulator, gtest_main],
    kwargs: quick_to_compile,
)
test('simulated', simulated_faults, protocol: 'gtest', suite: 'faults', timeout: 600)

faults_on_port = executable('test-faults-port', files('congestion.cc'),
    dependencies: port_fixture,
    kwargs: quick_to_compile,
)
test('on-port', faults_on_port, args: '--no-huge', protocol: 'gtest', suite: 'faults', timeout: 300)
