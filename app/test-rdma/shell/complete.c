/* SPDX-License-Identifier: BSD-3-Clause */

/* What Tab and ? do. */

#include <string.h>
#include <strings.h>

#include <cmdline_parse.h>
#include <rte_string_fns.h>

#include "commands/objects.h"
#include "modes/options.h"
#include "shell/complete.h"
#include "tests/table.h"

#define MAX_CHOICES 128

struct choice {
	char word[64]; /* Empty where the user must think of one. */
	const char *help;
};

struct choices {
	const char *partial; /* The word so far. */
	const char *previous;
	unsigned int count;
	struct choice all[MAX_CHOICES];
};

static void
add(struct choices *choices, const char *word, const char *help)
{
	if (choices->count == MAX_CHOICES ||
	    strncasecmp(word, choices->partial, strlen(choices->partial)) != 0)
		return;
	for (unsigned int i = 0; i < choices->count; i++) {
		if (strcmp(choices->all[i].word, word) == 0) {
			choices->all[i].help = "...";
			return;
		}
	}
	strlcpy(choices->all[choices->count].word, word, sizeof(choices->all[0].word));
	choices->all[choices->count++].help = help;
}

static void
add_options(struct choices *choices)
{
	const char *name, *help;

	if (strcasecmp(choices->previous, "--test") == 0) {
		for (unsigned int i = 0; i < nb_all_tests; i++)
			add(choices, all_tests[i].name, "");
		add(choices, "serve", "");
		add(choices, "fpga", "");
		return;
	}
	for (unsigned int i = 0; options_of_runs(i, &name, &help); i++)
		add(choices, name, help);
}

static void
add_objects(struct choices *choices, const char *value_name)
{
	static const char *const names[][3] = {
		[OBJECT_QP] = {"QP", "PEER_QP", "DEVICE|QP"},
		[OBJECT_MR] = {"MR"},
		[OBJECT_RSS] = {"RSS"},
	};
	const struct object *object;

	TAILQ_FOREACH(object, &objects, link) {
		bool fits = strcmp(value_name, "OBJECT") == 0;

		for (size_t i = 0; i < RTE_DIM(names[0]) && names[object->kind][i] != NULL; i++)
			fits |= strcmp(value_name, names[object->kind][i]) == 0;
		if (fits)
			add(choices, object->name, object->device->info.name);
	}
}

static void
offer(const struct command *command, const struct term *term, bool is_value, void *arg)
{
	struct choices *choices = arg;
	const struct device *device;

	if (!is_value) {
		add(choices, term->name,
		    term->kind == TERM_KEYWORD ? command->help : command->syntax);
		return;
	}
	if (strcmp(term->value_name, "OPTIONS") == 0)
		add_options(choices);
	if (strncmp(term->value_name, "DEVICE", strlen("DEVICE")) == 0)
		TAILQ_FOREACH(device, &devices, link)
			add(choices, device->info.name, device->info.driver_name);
	add_objects(choices, term->value_name);
	if (choices->count == 0)
		add(choices, "", command->syntax);
}

/* @p line is cut into words, which *choices then points into. */
static void
find_choices(char *line, struct choices *choices)
{
	bool in_word = line[0] != '\0' && line[strlen(line) - 1] != ' ';
	char *words[MAX_WORDS];
	int nb_words, first = 0;

	*choices = (struct choices){.partial = "", .previous = ""};
	if (syntax_split(line, words, &nb_words) != NULL)
		return;
	if (in_word && nb_words > 0)
		choices->partial = words[--nb_words];
	if (nb_words > 0)
		choices->previous = words[nb_words - 1];
	/* A command follows each of these. */
	while (first < nb_words &&
	       (strcasecmp(words[first], "try") == 0 || strcasecmp(words[first], "help") == 0))
		first++;
	syntax_predict(words + first, nb_words - first, offer, choices);
}

static size_t
common_length(const struct choices *choices)
{
	size_t length = strlen(choices->all[0].word);

	for (unsigned int i = 1; i < choices->count; i++)
		while (strncmp(choices->all[i].word, choices->all[0].word, length) != 0)
			length--;
	return length;
}

/* *state comes as 0 for Tab and -1 for ?, and then counts the choices that have been listed. */
int
complete_line(struct rdline *editor __rte_unused, const char *line, char *text, unsigned int size,
	      int *state)
{
	char copy[MAX_LINE_SIZE];
	struct choices choices;

	strlcpy(copy, line, sizeof(copy));
	find_choices(copy, &choices);

	size_t typed = strlen(choices.partial), common = common_length(&choices);

	if (*state == 0 && (common > typed || (choices.count == 1 && common != 0))) {
		snprintf(text, size, "%.*s%s", (int)(common - typed), choices.all[0].word + typed,
			 choices.count == 1 ? " " : "");
		return CMDLINE_PARSE_COMPLETED_BUFFER;
	}
	*state = RTE_MAX(*state, 0);
	if (*state >= (int)choices.count)
		return CMDLINE_PARSE_COMPLETE_FINISHED;

	const struct choice *choice = &choices.all[(*state)++];

	snprintf(text, size, "%-*s%s",
		 choice->word[0] != '\0' ? (int)RTE_MAX(strlen(choice->word) + 1, (size_t)15) : 0,
		 choice->word, choice->help);
	return CMDLINE_PARSE_COMPLETE_AGAIN;
}
