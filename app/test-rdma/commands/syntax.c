/* SPDX-License-Identifier: BSD-3-Clause */

/* Splitting a line, and matching its words to a command's terms. */

#include <ctype.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include <rte_string_fns.h>

#include "base/parse.h"
#include "base/status.h"
#include "commands/syntax.h"

#define SPACES " \t\r\n"
#define NO_BREAK_SPACE "\xc2\xa0"

static const struct command *commands;

void
syntax_set_commands(const struct command *table)
{
	commands = table;
}

/* The bytes of the space that starts the text, or 0. Web pages paste with no-break spaces. */
static size_t
space_length(const char *text)
{
	if (strncmp(text, NO_BREAK_SPACE, strlen(NO_BREAK_SPACE)) == 0)
		return strlen(NO_BREAK_SPACE);
	return *text != '\0' && strchr(SPACES, *text) != NULL;
}

const char *
syntax_split(char *line, char **words, int *nb_words)
{
	for (*nb_words = 0;; ++*nb_words) {
		char quote = '\0';

		while (space_length(line) != 0)
			line += space_length(line);
		if (*line == '\0' || *line == '#')
			return NULL;
		if (*nb_words == MAX_WORDS)
			return "the line has more than " RTE_STR(MAX_WORDS) " words";

		char *end = words[*nb_words] = line;

		for (; *line != '\0' && (quote != '\0' || space_length(line) == 0); line++) {
			if (*line == quote)
				quote = '\0';
			else if (quote == '\0' && (*line == '"' || *line == '\''))
				quote = *line;
			else
				*end++ = *line;
		}
		if (quote != '\0')
			return "a quote is not closed";
		line += space_length(line);
		*end = '\0';
	}
}

static const char *
copy_name(const char *text, char *name)
{
	size_t length = strcspn(text, " ].");

	snprintf(name, MAX_TERM_SIZE, "%.*s", (int)length, text);
	return text + length;
}

static void
read_syntax(const struct command *command, struct arguments *arguments)
{
	*arguments = (struct arguments){.command = command};
	for (const char *at = command->syntax; *at != '\0'; at += strspn(at, " ].")) {
		struct term *term = &arguments->terms[arguments->nb_terms++];
		bool is_optional = *at == '[';

		at = copy_name(at + is_optional, term->name);
		strlcpy(term->value_name, term->name, sizeof(term->value_name));
		if (*at == '.') {
			term->kind = TERM_REST;
		} else if (!is_optional) {
			term->kind =
				islower((unsigned char)term->name[0]) ? TERM_KEYWORD : TERM_VALUE;
		} else if (*at == ']') {
			term->kind = TERM_OPTIONAL;
		} else {
			term->kind = TERM_PAIR;
			at = copy_name(at + 1, term->value_name);
		}
	}
}

static bool
is_word(const char *word, const char *name)
{
	return is_spelling_of(word, strlen(word), name);
}

static int
count_keywords_matched(const struct arguments *arguments, char **words, int nb_words)
{
	int count = 0;

	while (count < nb_words && count < (int)arguments->nb_terms &&
	       arguments->terms[count].kind == TERM_KEYWORD &&
	       is_word(words[count], arguments->terms[count].name))
		count++;
	return count;
}

static bool
wants_keyword(const struct arguments *arguments, int position)
{
	return position < (int)arguments->nb_terms &&
	       arguments->terms[position].kind == TERM_KEYWORD;
}

static struct term *
find_pair(struct arguments *arguments, const char *key)
{
	for (unsigned int i = 0; i < arguments->nb_terms; i++)
		if (arguments->terms[i].kind == TERM_PAIR && arguments->terms[i].value == NULL &&
		    is_word(key, arguments->terms[i].name))
			return &arguments->terms[i];
	return NULL;
}

/*
 * Give the words after the keywords to the terms. Returns the first word that fits none, or NULL;
 * *next is then the term that a further word would be the value of, if there is one.
 */
static const char *
assign(struct arguments *arguments, char **words, int nb_words, int at, const struct term **next)
{
	*next = NULL;
	for (; at < (int)arguments->nb_terms && arguments->terms[at].kind != TERM_PAIR; at++) {
		if (arguments->terms[at].kind == TERM_REST) {
			arguments->rest = words + at;
			arguments->nb_rest = nb_words - at;
		}
		if (arguments->terms[at].kind == TERM_REST || at == nb_words) {
			*next = &arguments->terms[at];
			return NULL;
		}
		arguments->terms[at].value = words[at];
	}
	for (; at < nb_words; at += 2) {
		struct term *pair = find_pair(arguments, words[at]);

		if (pair == NULL)
			return words[at];
		if (at + 1 == nb_words)
			*next = pair;
		else
			pair->value = words[at + 1];
	}
	return NULL;
}

void
syntax_predict(char **words, int nb_words, syntax_offer_t offer, void *arg)
{
	struct arguments arguments;
	const struct term *next;

	for (const struct command *command = commands; command->syntax != NULL; command++) {
		read_syntax(command, &arguments);

		int at = count_keywords_matched(&arguments, words, nb_words);

		if (wants_keyword(&arguments, at)) {
			if (at == nb_words)
				offer(command, &arguments.terms[at], false, arg);
		} else if (assign(&arguments, words, nb_words, at, &next) == NULL) {
			if (next != NULL)
				offer(command, next, true, arg);
			for (unsigned int i = 0; next == NULL && i < arguments.nb_terms; i++)
				if (arguments.terms[i].kind == TERM_PAIR &&
				    arguments.terms[i].value == NULL)
					offer(command, &arguments.terms[i], false, arg);
		}
	}
}

#define KEYWORD_LIST_SIZE 512

static void
list_keyword(const struct command *command __rte_unused, const struct term *term,
	     bool is_value __rte_unused, void *list)
{
	char item[MAX_TERM_SIZE + 2];

	snprintf(item, sizeof(item), " %s,", term->name);
	if (strstr(list, item) == NULL)
		strlcat(list, item, KEYWORD_LIST_SIZE);
}

static int
unknown_keyword(char **words, int nb_words, int at)
{
	char list[KEYWORD_LIST_SIZE] = "";

	syntax_predict(words, at, list_keyword, list);
	if (at == nb_words)
		return usage_error("after '%s': expected one of%.*s", words[at - 1],
				   (int)strlen(list) - 1, list);
	return usage_error("'%s': expected one of%.*s", words[at], (int)strlen(list) - 1, list);
}

int
syntax_match(char **words, int nb_words, struct arguments *arguments)
{
	int most_matched = 0;

	for (const struct command *command = commands; command->syntax != NULL; command++) {
		const struct term *next;

		read_syntax(command, arguments);

		int at = count_keywords_matched(arguments, words, nb_words);

		most_matched = RTE_MAX(most_matched, at);
		if (wants_keyword(arguments, at))
			continue;

		const char *stray = assign(arguments, words, nb_words, at, &next);

		if (stray != NULL)
			return usage_error("unexpected '%s'; usage: %s", stray, command->syntax);
		if (next != NULL && (next->kind == TERM_VALUE || next->kind == TERM_PAIR))
			return usage_error("%s is missing; usage: %s", next->value_name,
					   command->syntax);
		return STATUS_OK;
	}
	return unknown_keyword(words, nb_words, most_matched);
}

const char *
argument(const struct arguments *arguments, const char *name)
{
	for (unsigned int i = 0; i < arguments->nb_terms; i++)
		if (arguments->terms[i].kind != TERM_KEYWORD &&
		    strcmp(arguments->terms[i].name, name) == 0)
			return arguments->terms[i].value;
	return NULL;
}

bool
argument_number(const struct arguments *arguments, const char *name, uint64_t min, uint64_t max,
		uint64_t *value)
{
	const char *text = argument(arguments, name);

	if (text == NULL || parse_number(text, min, max, value))
		return true;
	print_error("%s '%s': expected a number from %" PRIu64 " to %" PRIu64, name, text, min,
		    max);
	return false;
}

bool
argument_time(const struct arguments *arguments, const char *name, uint64_t *ns)
{
	const char *text = argument(arguments, name);

	if (text == NULL || parse_duration(text, ns))
		return true;
	print_error("%s '%s': expected " DURATION_EXAMPLES, name, text);
	return false;
}
