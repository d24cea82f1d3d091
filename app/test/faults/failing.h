/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_FAULTS_FAILING_H
#define TEST_FAULTS_FAILING_H

/*
 * Stands in front of the calls by which this project's libraries get memory, descriptors and
 * threads, and fails one. Calls from anywhere else pass.
 */

#ifdef __cplusplus
extern "C" {
#endif

/* Fail the one that follows so many good ones, on any thread. Negative fails none. */
void failing_arm(int nb_good);

/* The name of the call that has failed since, or NULL. */
const char *failing_victim(void);

#ifdef __cplusplus
}
#endif

#endif /* TEST_FAULTS_FAILING_H */
