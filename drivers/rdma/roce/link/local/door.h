/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_LINK_LOCAL_DOOR_H
#define ROCE_LINK_LOCAL_DOOR_H

/*
 * How one user's processes find each other in a network namespace. A door is a listening socket
 * with an abstract name. The kernel gives a name to one socket at a time and frees it when that
 * closes, so there is no registry to keep right, and nothing is left after a crash.
 */

#include "link/local/porter.h"

#define ROCE_MAX_LETTER (ROCE_MAX_FRAME + 1)

/* The first message on a connection. */
struct roce_letter {
	int connection; /* Whoever keeps one of these two sets it to -1. */
	int enclosure; /* A descriptor that came with it, or -1. */
	uint32_t length;
	uint8_t bytes[ROCE_MAX_LETTER];
};

struct roce_door_name {
	const char *kind;
	uint64_t number;
};

struct roce_door {
	struct roce_errand errand;
	int list;
	bool is_marked;
	int mark;
	void (*take)(struct roce_door *door, struct roce_letter *letter);
	LIST_HEAD(, roce_caller) callers; /* Their letters have yet to come. */
};

/* `take` runs as an errand of the list. Returns 0, -EADDRINUSE or another -errno. */
int roce_door_open(struct roce_door *door, int list, struct roce_door_name name,
		   void (*take)(struct roce_door *door, struct roce_letter *letter));
/* Take the letters that have come, without waiting for the list to be run. */
void roce_door_answer(struct roce_door *door);
void roce_door_close(struct roce_door *door);

/* Show, until the door closes, that its owner has no UDP socket. */
void roce_door_mark(struct roce_door *door, struct roce_door_name name);
bool roce_door_is_marked(struct roce_door_name name);

/* Returns a connection that never blocks, -ECONNREFUSED if the user has no such door, or -errno. */
int roce_door_call(struct roce_door_name name);

/* `enclosure` may be -1. Returns 0 or -errno. */
int roce_letter_send(int connection, const void *bytes, uint32_t length, int enclosure);

#endif /* ROCE_LINK_LOCAL_DOOR_H */
