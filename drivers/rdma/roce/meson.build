# SPDX-License-Identifier: BSD-3-Clause

deps = [driver_sdk, isal, lib_rdmadev]
headers = files('rte_pmd_rdma_roce.h')
sources = files(
    'roce_args.c',
    'roce_cq.c',
    'roce_dev.c',
    'roce_drops.c',
    'roce_explain.c',
    'roce_keys.c',
    'roce_ledger.c',
    'roce_qp.c',
    'roce_schedule.c',
    'roce_settings.c',
    'roce_srq.c',
    'roce_stats.c',
    'roce_telemetry.c',
    'roce_trace.c',
    'roce_worker.c',
)

foreach part : ['cm', 'port', 'raw', 'transport', 'wire']
    subdir(part)
endforeach
