/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DOCTOR_FINDING_H
#define TESTRDMA_DOCTOR_FINDING_H

/* The lines of the doctor's report. */

#include <rte_common.h>

enum verdict {
	VERDICT_OK,
	VERDICT_WARN, /* It works, but not for every use or not at full speed. */
	VERDICT_FAIL,
};

/* Print one line. Unless the verdict is VERDICT_OK, cure() must follow. */
void finding(enum verdict verdict, const char *topic, const char *format, ...)
	__rte_format_printf(3, 4);
void cure(const char *format, ...) __rte_format_printf(1, 2);

unsigned int nb_findings(enum verdict verdict);

#endif /* TESTRDMA_DOCTOR_FINDING_H */
