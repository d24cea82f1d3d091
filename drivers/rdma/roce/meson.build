# SPDX-License-Identifier: BSD-3-Clause

deps = [driver_sdk, isal, lib_rdmadev]
headers = files('rte_pmd_rdma_roce.h')
sources = []

foreach part : [
    'base', 'wire', 'path', 'transport', 'link', 'link/ethernet', 'link/local', 'link/shm',
    'link/socket', 'cm', 'raw', 'engine', 'diag', 'ops',
]
    subdir(part)
endforeach
