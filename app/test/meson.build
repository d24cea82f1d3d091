# SPDX-License-Identifier: BSD-3-Clause

tests = get_option('tests')
if tests.disabled() or not add_languages('cpp', native: false, required: tests)
    message('Not building the tests: disabled, or no C++ compiler')
    subdir_done()
endif

googletest = dependency('gtest', include_type: 'system', required: tests)
python = find_program('python3', required: tests)
if not googletest.found() or not python.found()
    message('Not building the tests: they need googletest and Python')
    subdir_done()
endif

# gtest is for a program with its own main(), gtest_main for one without.
gtest = declare_dependency(
    compile_args: ['-DALLOW_EXPERIMENTAL_API', '-Wno-missing-field-initializers'],
    dependencies: [googletest, threads],
)
gtest_main = declare_dependency(
    dependencies: [gtest, dependency('gtest_main', include_type: 'system')],
)

# For each program of many C++ files. Alone, each would spend most of its time on googletest's
# templates, and optimising its macros takes minutes for nothing.
quick_to_compile = {
    # GCC takes each source for a header then, where it warns of unnamed namespaces.
    'cpp_args': meson.get_compiler('cpp').get_supported_arguments('-Wno-subobject-linkage'),
    'override_options': ['optimization=0', 'unity=on', 'unity_size=22'],
}

linux_captures = declare_dependency(
    compile_args: '-DLINUX_CAPTURES="@0@"'.format(meson.current_source_dir() / 'captures'),
    dependencies: dependency('libpcap'),
)

# test(NAME, python, args: [run_unittest, files(FILE)], protocol: 'tap') reports each case.
run_unittest = files('run_unittest.py')

# Most folders are a suite of the same name.
foreach folder : [
    'support', 'wire', 'transport', 'library', 'conformance', 'memory', 'port', 'cm', 'tool', 'lab',
    'raw', 'verbs', 'mlx5', 'pipeline', 'faults', 'fuzz', 'preload', 'diagnosis', 'manual',
    'install', 'devtools', 'iface', 'pci',
]
    if fs.exists(folder / 'meson.build')
        subdir(folder)
    endif
endforeach
