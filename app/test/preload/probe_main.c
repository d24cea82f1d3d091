/* SPDX-License-Identifier: BSD-3-Clause */

/* With no argument it lists the cases that need no peer. */

#include "probe.h"

#define CASE(name) \
	{ \
#name, probe_##name \
	}

static const struct {
	const char *name;
	void (*run)(void);
} cases[] = {
	CASE(threads),
	CASE(progress_without_polls),
	CASE(process_stays_its_own),
	CASE(waits_act_as_the_kernels),
	CASE(async_events),
	CASE(ended_qps_leave_nothing),
	CASE(batches_are_whole),
	CASE(regions_at_an_iova),
	CASE(every_page_is_checked),
	CASE(objects_outlive_their_context),
	CASE(forked_children),
	CASE(verbs_refusals),
	CASE(datagrams_tell_their_type),
	CASE(faults_come_as_completions),
	CASE(lists_stop_at_a_refusal),
	CASE(binds_give_the_key),
	CASE(empty_regions),
	CASE(rows_of_posts_leave),
	CASE(rows_of_posts_are_checked),
	CASE(unmapped_memory_fails_requests),
	CASE(unmapped_memory_spares_a_daemon),
	CASE(unmapping_overtakes_copies),
	CASE(faults_stay_the_programs),
	CASE(groups_have_their_own_threads),
	CASE(qps_join_groups),
	CASE(memory_grows_with_use),
	CASE(channels_take_one_descriptor),
	CASE(cm_terms),
	CASE(cm_failures),
	CASE(cm_early_request),
	CASE(cm_requests_follow_their_listener),
	CASE(cm_refusals),
	CASE(cm_crowd),
	CASE(cm_both_wildcards),
	CASE(cm_shared_port),
	CASE(cm_endpoint_descriptors),
	CASE(cm_srq_and_ece),
};

void
fail(const char *file, int line, const char *condition)
{
	fprintf(stderr, "%s:%d: %s is false; errno: %s\n", file, line, condition, strerror(errno));
	exit(1);
}

int
main(int argc, char **argv)
{
	/* It bounds every wait. */
	alarm(80);
	if (argc == 2 && strcmp(argv[1], "idle") == 0)
		probe_idle();
	if (argc == 2 && strcmp(argv[1], "many_listeners") == 0)
		probe_many_listeners();
	if (argc == 2 && strcmp(argv[1], "reach_limits") == 0)
		probe_reach_limits();
	if (argc == 2 && strcmp(argv[1], "watch_port") == 0)
		probe_watch_port();
	if (argc == 3 && strcmp(argv[1], "exit_connected") == 0)
		probe_exit_connected(argv[2]);
	if (argc == 3 && strcmp(argv[1], "outlive_peer") == 0)
		probe_outlive_peer(argv[2]);
	if (argc == 3 && strcmp(argv[1], "multicast") == 0)
		probe_multicast(argv[2]);
	for (size_t i = 0; i < sizeof(cases) / sizeof(cases[0]); i++) {
		if (argc == 1) {
			puts(cases[i].name);
		} else if (strcmp(argv[1], cases[i].name) == 0) {
			cases[i].run();
			puts("passed");
			return 0;
		}
	}
	return argc != 1;
}
