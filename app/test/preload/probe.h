/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef PROBE_H
#define PROBE_H

/* verbs-probe: a plain libibverbs and librdmacm program that checks how they behave. */

#include <poll.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include <rdma/rdma_verbs.h>

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define REFUSED(failure) CHECK((errno = 0, failure) && errno == EOPNOTSUPP)

__attribute__((noreturn)) void fail(const char *file, int line, const char *condition);

static inline bool
is_readable(int fd)
{
	return poll(&(struct pollfd){fd, POLLIN}, 1, 0) == 1;
}

/* probe_verbs.c */
void probe_threads(void);
void probe_progress_without_polls(void);
void probe_process_stays_its_own(void);
void probe_waits_act_as_the_kernels(void);
void probe_async_events(void);
void probe_ended_qps_leave_nothing(void);
void probe_batches_are_whole(void);
void probe_regions_at_an_iova(void);
void probe_every_page_is_checked(void);
void probe_objects_outlive_their_context(void);
void probe_forked_children(void);
void probe_verbs_refusals(void);

/* probe_requests.c */
void probe_datagrams_tell_their_type(void);
void probe_faults_come_as_completions(void);
void probe_lists_stop_at_a_refusal(void);
void probe_binds_give_the_key(void);
void probe_empty_regions(void);
void probe_rows_of_posts_leave(void);
void probe_rows_of_posts_are_checked(void);

/* probe_unmapped.c */
void probe_unmapped_memory_fails_requests(void);
void probe_unmapped_memory_spares_a_daemon(void);
void probe_unmapping_overtakes_copies(void);
void probe_faults_stay_the_programs(void);

/* probe_scale.c */
void probe_groups_have_their_own_threads(void);
void probe_qps_join_groups(void);
void probe_memory_grows_with_use(void);
void probe_channels_take_one_descriptor(void);
void probe_reach_limits(void);

/* probe_port.c */
void probe_watch_port(void);

/* probe_cm.c */
/* The address, and an event's private data, last until the next call. */
struct sockaddr *address_of(const char *text, uint16_t port);
struct rdma_cm_event expect(struct rdma_event_channel *channel, enum rdma_cm_event_type type);
void probe_cm_both_wildcards(void);
void probe_cm_shared_port(void);
void probe_cm_endpoint_descriptors(void);
void probe_cm_srq_and_ece(void);
void probe_cm_terms(void);
void probe_cm_failures(void);
void probe_cm_early_request(void);
void probe_cm_requests_follow_their_listener(void);
void probe_cm_refusals(void);
void probe_cm_crowd(void);
void probe_idle(void);
void probe_many_listeners(void);
void probe_outlive_peer(const char *address);
void probe_exit_connected(const char *address);

/* probe_multicast.c */
void probe_multicast(const char *group_text);

#endif /* PROBE_H */
