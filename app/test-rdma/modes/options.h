/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_MODES_OPTIONS_H
#define TESTRDMA_MODES_OPTIONS_H

/* The options that follow EAL's. */

#include <stdbool.h>
#include <stdint.h>

#include <rte_ether.h>
#include <rte_rdmadev.h>

#include "base/names.h"
#include "run/plan.h"

#define MAX_TESTS 16
#define MAX_SIZES 64
#define MAX_CLIENTS 256
#define DEFAULT_LISTENER_MEMORY (UINT64_C(2) << 30)
#define MAX_QP_NUM 0xfffffe
#define MAX_PSN 0xffffff

enum mode {
	MODE_LOCAL,
	MODE_LISTEN,
	MODE_CONNECT,
	MODE_SERVE,
	MODE_FPGA,
	MODE_CHECK_PCAP,
	MODE_DOCTOR,
	MODE_SHELL,
	MODE_HELP,
	MODE_VERSION,
};

/* What serve and fpga are told by hand. */
struct serve_options {
	struct rte_ether_addr peer_mac;
	uint64_t peer_qp_num;
	uint64_t peer_psn;
	uint64_t qp_num;
	uint64_t psn;
	uint64_t rkey; /* These two are of the region that is written, whichever end has it. */
	uint64_t remote_addr;
	uint64_t nb_blocks;
	uint64_t write_size;
	bool has_remote_addr;
	bool unreliable;
	bool skip_icrc;
};

/* Zero means that the option was not given. */
struct options {
	enum mode mode;
	const struct test *tests[MAX_TESTS];
	unsigned int nb_tests;
	uint32_t sizes[MAX_SIZES];
	unsigned int nb_sizes;
	bool all_sizes; /* Those that the transport carries. */
	enum rte_rdma_qp_type transport;
	uint64_t qps;
	uint64_t depth;
	uint64_t burst;
	uint64_t cq_mod;
	uint64_t max_inline;
	bool has_inline;
	uint64_t mtu;
	uint64_t iterations;
	bool iterations_are_per_qp;
	uint64_t duration_ns;
	uint64_t warmup_ns;
	uint64_t timeout_ns;
	uint64_t rate_kbps;
	uint64_t seed;
	uint64_t port;
	uint64_t nb_clients;
	uint64_t memory; /* A listener that stays has a limit even if none was given. */
	double loss;
	struct addresses peer; /* Of --connect or --peer. */
	const char *iface;
	const char *ip; /* With its prefix length, if one was given. */
	struct rte_rdma_addr ip_addr;
	const char *second_ip; /* For a second port. */
	char ip_texts[2][RTE_RDMA_ADDR_STRLEN + sizeof("/128")]; /* Those two point here. */
	const char *pcap;
	const char *check_pcap;
	const char *cmdline_file;
	bool interactive;
	bool verify;
	bool bidirectional;
	bool srq;
	bool lazy_ack;
	bool times_cpu;
	bool with_frames;
	bool churn;
	bool json;
	bool csv;
	bool histogram;
	struct serve_options serve;
};

/* Whether the mode has one QP, whose peer the options describe. */
static inline bool
mode_is_by_hand(enum mode mode)
{
	return mode == MODE_SERVE || mode == MODE_FPGA;
}

/* @p words has no program name, and must outlive @p options. */
int options_parse(struct options *options, int nb_words, char **words);

/* Whether a word such as --size or --size=64 is one of these options. */
bool options_include(const char *word);

/* The name and help of the nth option that describes a run. Returns false past the last. */
bool options_of_runs(unsigned int index, const char **name, const char **help);

void options_print_help(void);

#endif /* TESTRDMA_MODES_OPTIONS_H */
