/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_BASE_STATUS_H
#define TESTRDMA_BASE_STATUS_H

/* How the program ends: exit statuses, one-line errors and Ctrl-C. */

#include <stdbool.h>

#include <rte_common.h>
#include <rte_rdmadev.h>

/* Unless it says otherwise, a function of this program that returns int returns one of these. */
enum {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
};

#define ERROR_TEXT_SIZE (RTE_RDMA_EXPLANATION_SIZE + 128)

/* Print one line on standard error. */
void print_error(const char *format, ...) __rte_format_printf(1, 2);
const char *last_error(void); /* This thread's. */

/* Start this thread's errors with a place in a file of commands; NULL for none. */
void set_error_place(const char *place);

#define failure(...) (print_error(__VA_ARGS__), STATUS_FAILED)
#define usage_error(...) (print_error(__VA_ARGS__), STATUS_USAGE)

/* How long the messages in flight, or the peer, get after Ctrl-C. */
#define INTERRUPT_GRACE_S 2

void catch_interrupts(void);

/* Whether a run should end: after Ctrl-C, SIGTERM or set_interrupted(true). */
bool interrupted(void);
void set_interrupted(bool value);

/* How often Ctrl-C has been pressed, and whether SIGTERM has come. */
unsigned int nb_interrupts(void);
bool terminated(void);

#endif /* TESTRDMA_BASE_STATUS_H */
