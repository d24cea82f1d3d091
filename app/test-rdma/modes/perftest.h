/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_PERFTEST_H
#define TESTRDMA_MODES_PERFTEST_H

/* What perftest's options are here. */

/* Our option that a letter of perftest's stands for, or NULL. */
const char *perftest_letter(char letter);

/* What to do about another of its options, as in "give --cq-mod N"; NULL if it has no such one. */
const char *perftest_advice(const char *word);

#endif /* TESTRDMA_MODES_PERFTEST_H */
