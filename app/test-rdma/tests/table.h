/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_TESTS_TABLE_H
#define TESTRDMA_TESTS_TABLE_H

/* The table of tests. A new test is a row there and a role for each of its two ends. */

#include "run/test.h"

extern const struct test all_tests[];
extern const unsigned int nb_all_tests;

/* Returns the test, or NULL. */
const struct test *test_find(const char *name);

#endif /* TESTRDMA_TESTS_TABLE_H */
