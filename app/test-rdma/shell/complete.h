/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_SHELL_COMPLETE_H
#define TESTRDMA_SHELL_COMPLETE_H

/* What Tab and ? offer. */

struct rdline;

/* An rdline_complete_t. */
int complete_line(struct rdline *editor, const char *line, char *text, unsigned int size,
		  int *state);

#endif /* TESTRDMA_SHELL_COMPLETE_H */
