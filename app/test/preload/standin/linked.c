/* SPDX-License-Identifier: BSD-3-Clause */

/* It links both libraries, and runs the case that its argument names. */

#include <unistd.h>

#include "standin.h"

int
main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} cases[] = {
		{"child", child_opens_anew}, {"daemon", daemon_opens_anew},
		{"flush", keyless_flush},    {"recent", recent_calls},
		{"unknown", unknown_calls},
	};

	alarm(80);
	for (size_t i = 0; argc == 2 && i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			puts("passed");
			return 0;
		}
	}
	return 1;
}
