# SPDX-License-Identifier: BSD-3-Clause

mpi_programs = []
foreach name, package : {'mpich': 'mpich', 'openmpi': 'ompi-c'}
    mpi = dependency(package, include_type: 'system', required: false)
    if mpi.found()
        mpi_programs += executable('checked-' + name, 'checked.c', 'meter.c',
            dependencies: mpi,
            export_dynamic: true,
        )
    endif
endforeach
