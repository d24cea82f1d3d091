# SPDX-License-Identifier: BSD-3-Clause

on_rxe = find_program('on-rxe')
# The timeout allows for a first run, which fetches the kernel, on an overloaded machine.
in_guest = {'priority': 10, 'protocol': 'gtest', 'suite': 'verbs', 'timeout': 1800}

# Under both a sanitizer and emulation these would take too long.
if get_option('b_sanitize') == 'none'
    test('conformance-on-rxe', on_rxe, args: [conformance], kwargs: in_guest)
    test('memory-on-rxe', on_rxe, args: [memory_test], env: on_backports, kwargs: in_guest)
endif

sources = files(
    '../conformance/connect_fixture.cc',
    '../conformance/shorthand.cc',
    'addresses.cc',
    'dead_peer.cc',
    'fork.cc',
    'guest.cc',
    'memlock.cc',
    'native.cc',
    'removal.cc',
    'roce_v1.cc',
    'selection.cc',
)

verbs_test = executable('test-verbs', sources,
    dependencies: [dependency('libibverbs', include_type: 'system'), test_support],
    kwargs: quick_to_compile,
)

if get_option('b_sanitize') == 'none'
    test('device-on-rxe', on_rxe, args: [verbs_test], kwargs: in_guest)
    test('programs-on-rxe', lab_run,
        args: ['--suite', 'verbs', meson.project_build_root()],
        depends: [examples['helloworld'], examples['rping'], linux_peer, testrdma],
        env: on_backports,
        is_parallel: false,
        protocol: 'tap',
        suite: 'verbs',
        timeout: 1800,
    )
endif
