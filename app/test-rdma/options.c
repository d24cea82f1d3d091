/* SPDX-License-Identifier: BSD-3-Clause */

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <rte_string_fns.h>

#include "options.h"
#include "parse.h"
#include "status.h"
#include "tests.h"

#define DEFAULT_PORT 18515
#define MAX_QP_NUM 0xfffffe
#define MAX_PSN 0xffffff

struct option_spec;

/* @p value is NULL for an option that takes none. */
typedef int (*option_setter_t)(struct options *options, const struct option_spec *spec,
			       const char *value);

struct option_spec {
	const char *name;
	const char *value_name;
	const char *help;
	option_setter_t set;
	size_t offset;
	uint64_t min;
	uint64_t max;
};

static void *
field_of(struct options *options, const struct option_spec *spec)
{
	return (char *)options + spec->offset;
}

static int
bad_value(const struct option_spec *spec, const char *value, const char *valid)
{
	return usage_error("%s '%s': expected %s", spec->name, value, valid);
}

static void
append_word(char *list, size_t size, const char *word)
{
	if (list[0] != '\0')
		strlcat(list, ", ", size);
	strlcat(list, word, size);
}

static const char *
test_names(void)
{
	static char names[256];

	names[0] = '\0';
	for (unsigned int i = 0; i < nb_all_tests; i++)
		append_word(names, sizeof(names), all_tests[i].name);
	return names;
}

static int
choose_mode(struct options *options, enum mode mode)
{
	if (options->mode != MODE_LOCAL && options->mode != mode)
		return usage_error("give only one of --listen, --connect, --test serve and "
				   "--check-pcap");
	options->mode = mode;
	return STATUS_OK;
}

static int
set_flag(struct options *options, const struct option_spec *spec, const char *value __rte_unused)
{
	*(bool *)field_of(options, spec) = true;
	return STATUS_OK;
}

static int
set_path(struct options *options, const struct option_spec *spec, const char *value)
{
	*(const char **)field_of(options, spec) = value;
	return STATUS_OK;
}

static int
set_number(struct options *options, const struct option_spec *spec, const char *value)
{
	if (parse_number(value, spec->min, spec->max, field_of(options, spec)))
		return STATUS_OK;
	return usage_error("%s '%s': expected a number from %" PRIu64 " to %" PRIu64, spec->name,
			   value, spec->min, spec->max);
}

static int
set_address(struct options *options, const struct option_spec *spec, const char *value)
{
	if (rte_rdma_addr_parse(value, field_of(options, spec)) != 0)
		return bad_value(spec, value, "an IPv4 or IPv6 address");
	return STATUS_OK;
}

static int
set_mac(struct options *options, const struct option_spec *spec, const char *value)
{
	if (rte_ether_unformat_addr(value, field_of(options, spec)) != 0)
		return bad_value(spec, value, "a MAC address such as 02:00:00:00:00:01");
	return STATUS_OK;
}

static int
set_tests(struct options *options, const struct option_spec *spec, const char *value)
{
	char list[256], *rest = list;

	if (strcasecmp(value, "serve") == 0)
		return choose_mode(options, MODE_SERVE);
	strlcpy(list, value, sizeof(list));
	for (options->nb_tests = 0; rest != NULL; options->nb_tests++) {
		const struct test *test = test_find(strsep(&rest, ","));

		if (test == NULL || options->nb_tests == MAX_TESTS)
			return usage_error("%s '%s': expected serve, or a list of up to %d of %s",
					   spec->name, value, MAX_TESTS, test_names());
		options->tests[options->nb_tests] = test;
	}
	return STATUS_OK;
}

static int
set_sizes(struct options *options, const struct option_spec *spec, const char *value)
{
	options->nb_sizes = parse_sizes(value, MAX_MESSAGE_SIZE, options->sizes, MAX_SIZES);
	if (options->nb_sizes == 0)
		return bad_value(spec, value,
				 "up to 64 sizes from 0 to 2GiB, such as 4096, 4k, 4KiB, the list "
				 "64,1k or the range 64-64k");
	return STATUS_OK;
}

static int
set_mtu(struct options *options, const struct option_spec *spec, const char *value)
{
	if (!parse_number(value, 256, 4096, &options->mtu) ||
	    !rte_is_power_of_2((uint32_t)options->mtu))
		return bad_value(spec, value, "256, 512, 1024, 2048 or 4096");
	return STATUS_OK;
}

static int
set_duration(struct options *options, const struct option_spec *spec, const char *value)
{
	if (!parse_duration(value, &options->duration_ns))
		return bad_value(spec, value, "a time of 1ms or more, such as 10, 0.5s or 200ms");
	return STATUS_OK;
}

static int
set_loss(struct options *options, const struct option_spec *spec, const char *value)
{
	if (!parse_fraction(value, &options->loss))
		return bad_value(spec, value, "a fraction from 0 to 1, such as 0.05 or 5%");
	return STATUS_OK;
}

static int
set_listen(struct options *options, const struct option_spec *spec __rte_unused,
	   const char *value __rte_unused)
{
	return choose_mode(options, MODE_LISTEN);
}

static int
set_connect(struct options *options, const struct option_spec *spec, const char *value)
{
	int status = set_address(options, spec, value);

	return status != STATUS_OK ? status : choose_mode(options, MODE_CONNECT);
}

static int
set_check_pcap(struct options *options, const struct option_spec *spec, const char *value)
{
	set_path(options, spec, value);
	return choose_mode(options, MODE_CHECK_PCAP);
}

#define AT(field) offsetof(struct options, field)

static const struct option_spec specs[] = {
	{"--test", "NAME,...", "what to run (default: a short verified table)", set_tests},
	{"--listen", NULL, "be the target for one client, which gives the parameters", set_listen},
	{"--connect", "ADDR", "be the client of the listener at ADDR", set_connect,
	 AT(listener_addr)},
	{"--port", "N", "the listener's port (default 18515)", set_number, AT(port), 1, UINT16_MAX},
	{"--size", "SIZES", "bytes a message: 4096, 4k, a list 64,1k or a range 64-64k", set_sizes},
	{"--qps", "N", "queue pairs (default: one for each lcore of an end)", set_number, AT(qps),
	 1, MAX_QPS},
	{"--depth", "N", "messages in flight on a queue pair", set_number, AT(depth), 1, MAX_DEPTH},
	{"--burst", "N", "messages a post, and a completion", set_number, AT(burst), 1, MAX_BURST},
	{"--mtu", "BYTES", "path MTU (default: the largest that both ends take)", set_mtu},
	{"--iterations", "N", "messages of a run, over all queue pairs", set_number, AT(iterations),
	 1, INT64_MAX},
	{"--duration", "SECONDS", "length of a run (default 1)", set_duration},
	{"--verify", NULL, "compare every byte that arrives", set_flag, AT(verify)},
	{"--loss", "FRACTION", "drop this share of the frames sent", set_loss},
	{"--seed", "N", "seed of the losses and the data", set_number, AT(seed), 0, UINT64_MAX},
	{"--with-frames", NULL, "carry verified UDP frames on the same ports meanwhile", set_flag,
	 AT(with_frames)},
	{"--churn", NULL, "allocate and free DPDK memory meanwhile", set_flag, AT(churn)},
	{"--pcap", "FILE", "capture the frames", set_path, AT(pcap)},
	{"--check-pcap", "FILE", "decode a capture and check its ICRCs", set_check_pcap,
	 AT(check_pcap)},
	{"--json", NULL, "print one JSON object a result", set_flag, AT(json)},
	{"--peer", "ADDR", "serve: the peer's address", set_address, AT(serve.peer)},
	{"--peer-qp-num", "N", "serve: its QP number", set_number, AT(serve.peer_qp_num), 2,
	 MAX_QP_NUM},
	{"--peer-psn", "N", "serve: its first PSN (default 0)", set_number, AT(serve.peer_psn), 0,
	 MAX_PSN},
	{"--peer-mac", "MAC", "serve: its MAC (default: resolved)", set_mac, AT(serve.peer_mac)},
	{"--qp-num", "N", "serve: our QP number", set_number, AT(serve.qp_num), 2, MAX_QP_NUM},
	{"--rkey", "N", "serve: the region's key", set_number, AT(serve.rkey), 1, UINT32_MAX},
	{"--uc", NULL, "serve: an unreliable connection", set_flag, AT(serve.unreliable)},
	{"--skip-icrc", NULL, "serve: accept any ICRC", set_flag, AT(serve.skip_icrc)},
};

static const struct option_spec *
find_spec(const char *word)
{
	size_t length = strcspn(word, "=");

	for (size_t i = 0; i < RTE_DIM(specs); i++)
		if (strlen(specs[i].name) == length && strncmp(word, specs[i].name, length) == 0)
			return &specs[i];
	return NULL;
}

static bool
asks_for_help(const char *word)
{
	return strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0;
}

bool
options_include(const char *word)
{
	return find_spec(word) != NULL || asks_for_help(word);
}

static int
unknown_option(const char *word)
{
	char names[ERROR_TEXT_SIZE] = "";

	for (size_t i = 0; i < RTE_DIM(specs); i++)
		append_word(names, sizeof(names), specs[i].name);
	return usage_error("unknown option '%s': expected %s or --help", word, names);
}

static int
check_serve(const struct options *options)
{
	static const struct rte_rdma_addr nobody;

	if (memcmp(&options->serve.peer, &nobody, sizeof(nobody)) == 0 ||
	    options->serve.peer_qp_num == 0)
		return usage_error("--test serve needs --peer ADDR and --peer-qp-num N");
	if (options->nb_sizes > 1 || (options->nb_sizes == 1 && options->sizes[0] == 0))
		return usage_error("--size: serve takes one size, from 1 to 2GiB");
	if (options->verify || options->qps > 1)
		return usage_error("--test serve has one QP and knows no data to expect: it takes "
				   "neither --qps nor --verify");
	if (options->with_frames)
		return usage_error("--with-frames needs this program at both ends, unlike serve");
	return STATUS_OK;
}

int
options_parse(struct options *options, int nb_words, char **words)
{
	const char *serve_option = NULL;

	*options = (struct options){.port = DEFAULT_PORT, .seed = 1};
	for (int i = 0; i < nb_words; i++) {
		const struct option_spec *spec = find_spec(words[i]);
		const char *value = strchr(words[i], '=');

		if (asks_for_help(words[i])) {
			options->mode = MODE_HELP;
			return STATUS_OK;
		}
		if (spec == NULL)
			return unknown_option(words[i]);
		if (value != NULL && spec->value_name == NULL)
			return usage_error("%s takes no value", spec->name);
		if (value != NULL)
			value++;
		else if (spec->value_name != NULL)
			value = ++i < nb_words ? words[i] : "";

		int status = spec->set(options, spec, value);

		if (status != STATUS_OK)
			return status;
		if (spec->offset >= AT(serve))
			serve_option = spec->name;
	}
	if (options->mode == MODE_SERVE)
		return check_serve(options);
	if (serve_option != NULL)
		return usage_error("%s needs --test serve", serve_option);
	return STATUS_OK;
}

void
options_print_help(void)
{
	printf("usage: dpdk-testrdma [EAL options] [-- options]\n\n"
	       "Without --listen or --connect both ends run in this process, on a built-in link\n"
	       "if no --vdev is given.\n\n");
	for (size_t i = 0; i < RTE_DIM(specs); i++)
		printf("  %s %-*s %s\n", specs[i].name, 19 - (int)strlen(specs[i].name),
		       specs[i].value_name != NULL ? specs[i].value_name : "", specs[i].help);
	printf("\nTests: %s, serve\n"
	       "Exit status: 0 success, 1 a failed transfer or a mismatch, 2 a usage error\n",
	       test_names());
}
