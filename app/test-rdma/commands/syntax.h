/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_COMMANDS_SYNTAX_H
#define TESTRDMA_COMMANDS_SYNTAX_H

/*
 * Lines of the shell against the commands' syntax. rte_cmdline's own parser is not used for this,
 * because it cannot say which word is wrong.
 */

#include <stdbool.h>
#include <stdint.h>

#define MAX_LINE_SIZE 4096
#define MAX_WORDS 96
#define MAX_TERMS 12
#define MAX_TERM_SIZE 24

struct arguments;

/*
 * A syntax has keywords, then VALUEs, then one of: an optional [VALUE], optional [key VALUE]
 * pairs in any order, or the REST... of the line. No command's keywords start another's.
 */
struct command {
	const char *syntax;
	const char *help;
	int (*run)(const struct arguments *arguments);
};

/* Give the commands to match against, before any other call. They end with an empty entry. */
void syntax_set_commands(const struct command *table);

enum term_kind {
	TERM_KEYWORD,
	TERM_VALUE,
	TERM_OPTIONAL,
	TERM_PAIR,
	TERM_REST,
};

struct term {
	enum term_kind kind;
	char name[MAX_TERM_SIZE]; /* The keyword, the key, or the value's name. */
	char value_name[MAX_TERM_SIZE];
	const char *value; /* What the line gave, or NULL. */
};

struct arguments {
	const struct command *command;
	struct term terms[MAX_TERMS];
	unsigned int nb_terms;
	char **rest;
	int nb_rest;
};

/* Split a line in place, minding quotes and # comments. Returns NULL, or what is wrong. */
const char *syntax_split(char *line, char **words, int *nb_words);

int syntax_match(char **words, int nb_words, struct arguments *arguments);

/* What may follow these words: call @p offer with each term, and the command that has it. */
typedef void (*syntax_offer_t)(const struct command *command, const struct term *term,
			       bool is_value, void *arg);
void syntax_predict(char **words, int nb_words, syntax_offer_t offer, void *arg);

/* The value with that name or key, or NULL if the line left it out. */
const char *argument(const struct arguments *arguments, const char *name);

/* These leave the result as it is if the line left it out. They return false after an error. */
bool argument_number(const struct arguments *arguments, const char *name, uint64_t min,
		     uint64_t max, uint64_t *value);
bool argument_time(const struct arguments *arguments, const char *name, uint64_t *ns);

#endif /* TESTRDMA_COMMANDS_SYNTAX_H */
