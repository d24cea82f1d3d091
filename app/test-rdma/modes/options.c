/* SPDX-License-Identifier: BSD-3-Clause */

/* The table of options, and reading a command line by it. */

#include <inttypes.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <rte_string_fns.h>

#include "base/parse.h"
#include "base/status.h"
#include "modes/options.h"
#include "tests/table.h"

#define DEFAULT_PORT 18515

/* Sets of modes. A listener takes the client's options, and learns from them how much memory it
 * needs. */
#define IN(mode) (1U << MODE_##mode)
#define INITIATING (IN(LOCAL) | IN(CONNECT))
#define MEASURING (INITIATING | IN(LISTEN))
#define BY_HAND (IN(SERVE) | IN(FPGA))
#define RUNNING (MEASURING | BY_HAND)
#define WITH_DEVICES (RUNNING | IN(DOCTOR) | IN(SHELL))

static const char *const mode_names[] = {
	[MODE_LOCAL] = "a run in one process",
	[MODE_LISTEN] = "--listen",
	[MODE_CONNECT] = "--connect",
	[MODE_SERVE] = "--test serve",
	[MODE_FPGA] = "--test fpga",
	[MODE_CHECK_PCAP] = "--check-pcap",
	[MODE_DOCTOR] = "--doctor",
	[MODE_SHELL] = "the shell",
};

struct option_spec;

/* @p value is NULL for an option that takes none. */
typedef int (*option_setter_t)(struct options *options, const struct option_spec *spec,
			       const char *value);

struct option_spec {
	const char *name;
	const char *value_name;
	const char *help;
	unsigned int modes;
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
		return usage_error("give only one of %s and %s", mode_names[options->mode],
				   mode_names[mode]);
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
	if (value[0] == '\0')
		return bad_value(spec, value, "a file name");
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
set_remote_addr(struct options *options, const struct option_spec *spec, const char *value)
{
	options->serve.has_remote_addr = true;
	return set_number(options, spec, value);
}

static int
set_address(struct options *options, const struct option_spec *spec, const char *value)
{
	if (rte_rdma_addr_parse(value, field_of(options, spec)) != 0)
		return bad_value(spec, value, "an IPv4 or IPv6 address");
	return STATUS_OK;
}

static int
set_iface(struct options *options, const struct option_spec *spec, const char *value)
{
	if (value[0] == '\0' || value[0] == '-')
		return bad_value(spec, value, "the name of a network interface, such as eth0");
	options->iface = value;
	return STATUS_OK;
}

static int
set_ip(struct options *options, const struct option_spec *spec, const char *value)
{
	const char *slash = strchrnul(value, '/');
	char text[RTE_RDMA_ADDR_STRLEN + 1];
	struct rte_rdma_addr addr;
	uint64_t prefix_len;

	snprintf(text, sizeof(text), "%.*s", (int)(slash - value), value);
	if (rte_rdma_addr_parse(text, &addr) != 0 ||
	    (*slash != '\0' && !parse_number(slash + 1, 0, 128, &prefix_len)))
		return bad_value(spec, value, "an address such as 192.0.2.1 or 2001:db8::1/64");
	if (options->second_ip != NULL)
		return usage_error("--ip %s: give it once, or once for each of two ports", value);
	if (options->ip != NULL) {
		options->second_ip = value;
		return STATUS_OK;
	}
	options->ip = value;
	options->ip_addr = addr;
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
	if (strcasecmp(value, "fpga") == 0)
		return choose_mode(options, MODE_FPGA);
	strlcpy(list, value, sizeof(list));
	for (options->nb_tests = 0; rest != NULL; options->nb_tests++) {
		const struct test *test = test_find(strsep(&rest, ","));

		if (rest != NULL)
			rest += strspn(rest, " ");

		if (test == NULL || options->nb_tests == MAX_TESTS)
			return usage_error(
				"%s '%s': expected serve, fpga, or a list of up to %d of %s",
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
	if (!parse_duration(value, field_of(options, spec)))
		return bad_value(spec, value, DURATION_EXAMPLES);
	return STATUS_OK;
}

static int
set_rate(struct options *options, const struct option_spec *spec, const char *value)
{
	if (!parse_rate(value, &options->rate_kbps))
		return bad_value(spec, value,
				 "bits a second from 1k to 4000G, such as 500M or 2.5Gb/s");
	return STATUS_OK;
}

static int
set_loss(struct options *options, const struct option_spec *spec, const char *value)
{
	if (!parse_fraction(value, &options->loss))
		return bad_value(spec, value, "a fraction from 0 to 1, such as 0.05 or 5%");
	return STATUS_OK;
}

#define AT(field) offsetof(struct options, field)

/* An option that belongs to one mode alone chooses it, unless --test does. */
static const struct option_spec specs[] = {
	{"--test", "NAME,...", "what to run (default: a short verified table)", RUNNING, set_tests},
	{"--listen", NULL, "be the target for one client, which gives the parameters", IN(LISTEN)},
	{"--connect", "ADDR", "be the client of the listener at ADDR", IN(CONNECT), set_address,
	 AT(listener_addr)},
	{"--port", "N", "the listener's port (default 18515)", IN(LISTEN) | IN(CONNECT), set_number,
	 AT(port), 1, UINT16_MAX},
	{"--iface", "NAME", "use this network interface (default: lo, or the route's)",
	 WITH_DEVICES, set_iface},
	{"--ip", "ADDR[/LEN]", "the address on the port of -a, or one of an interface's",
	 WITH_DEVICES, set_ip},
	{"--size", "SIZES", "bytes a message: 4096, 4k, a list 64,1k or a range 64-64k", RUNNING,
	 set_sizes},
	{"--qps", "N", "queue pairs (default: one for each lcore of an end)", MEASURING, set_number,
	 AT(qps), 1, MAX_QPS},
	{"--depth", "N", "messages in flight on a queue pair", MEASURING, set_number, AT(depth), 1,
	 MAX_DEPTH},
	{"--burst", "N", "messages a post, and a completion", MEASURING, set_number, AT(burst), 1,
	 MAX_BURST},
	{"--mtu", "BYTES", "path MTU (default: the largest that both ends take)", RUNNING, set_mtu},
	{"--rate", "RATE", "most bits a second of each queue pair: 500M, 2.5G",
	 MEASURING | IN(FPGA), set_rate},
	{"--iterations", "N", "messages of a run, over all queue pairs", RUNNING, set_number,
	 AT(iterations), 1, INT64_MAX},
	{"--duration", "TIME", "length of a run: 10, 200ms, 5min (default 1s)", RUNNING,
	 set_duration, AT(duration_ns)},
	{"--timeout", "TIME", "give up after this long with no progress (default 60s)", MEASURING,
	 set_duration, AT(timeout_ns)},
	{"--verify", NULL, "compare every byte that arrives", MEASURING, set_flag, AT(verify)},
	{"--loss", "FRACTION", "drop this share of the frames sent", RUNNING, set_loss},
	{"--seed", "N", "seed of the losses and the data", RUNNING, set_number, AT(seed), 0,
	 UINT64_MAX},
	{"--with-frames", NULL, "carry verified UDP frames on the same ports meanwhile", MEASURING,
	 set_flag, AT(with_frames)},
	{"--churn", NULL, "allocate and free DPDK memory meanwhile", RUNNING, set_flag, AT(churn)},
	{"--pcap", "FILE", "capture the frames; - is standard output", RUNNING, set_path, AT(pcap)},
	{"--json", NULL, "print one JSON object a result", RUNNING, set_flag, AT(json)},
	{"--csv", NULL, "print a heading and one CSV row a result", MEASURING, set_flag, AT(csv)},
	{"--histogram", NULL, "print how the latencies are distributed", INITIATING, set_flag,
	 AT(histogram)},
	{"--peer", "ADDR", "serve, fpga: the peer's address", BY_HAND, set_address, AT(serve.peer)},
	{"--peer-qp-num", "N", "serve, fpga: its QP number", BY_HAND, set_number,
	 AT(serve.peer_qp_num), 2, MAX_QP_NUM},
	{"--peer-psn", "N", "serve: its first PSN (default 0)", IN(SERVE), set_number,
	 AT(serve.peer_psn), 0, MAX_PSN},
	{"--peer-mac", "MAC", "serve, fpga: its MAC (default: resolved)", BY_HAND, set_mac,
	 AT(serve.peer_mac)},
	{"--qp-num", "N", "serve, fpga: our QP number", BY_HAND, set_number, AT(serve.qp_num), 2,
	 MAX_QP_NUM},
	{"--rkey", "N", "serve, fpga: the region's key", BY_HAND, set_number, AT(serve.rkey), 1,
	 UINT32_MAX},
	{"--remote-addr", "N", "serve, fpga: the address of the region's first byte", BY_HAND,
	 set_remote_addr, AT(serve.remote_addr), 0, UINT64_MAX},
	{"--blocks", "N", "fpga: blocks of --size bytes in the region (default 256)", IN(FPGA),
	 set_number, AT(serve.nb_blocks), 1, UINT32_MAX},
	{"--write-size", "BYTES", "fpga: bytes a write (default: a whole block)", IN(FPGA),
	 set_number, AT(serve.write_size), 8, MAX_MESSAGE_SIZE},
	{"--psn", "N", "fpga: our first PSN (default 0)", IN(FPGA), set_number, AT(serve.psn), 0,
	 MAX_PSN},
	{"--uc", NULL, "serve: an unreliable connection", IN(SERVE), set_flag,
	 AT(serve.unreliable)},
	{"--skip-icrc", NULL, "serve: accept any ICRC", IN(SERVE), set_flag, AT(serve.skip_icrc)},
	{"--interactive", NULL, "(or -i) take commands at a prompt", IN(SHELL), set_flag,
	 AT(interactive)},
	{"--cmdline-file", "FILE", "take commands from a file; with -i, then at the prompt",
	 IN(SHELL), set_path, AT(cmdline_file)},
	{"--check-pcap", "FILE", "decode a capture and check its ICRCs", IN(CHECK_PCAP), set_path,
	 AT(check_pcap)},
	{"--doctor", NULL, "check this machine and the devices, and name the cures", IN(DOCTOR)},
	{"--version", NULL, "print the version", IN(VERSION)},
	{"--help", NULL, "(or -h) print this", IN(HELP)},
};

static const struct option_spec *
find_spec(const char *word)
{
	if (strcmp(word, "-i") == 0)
		word = "--interactive";
	else if (strcmp(word, "-h") == 0)
		word = "--help";
	for (size_t i = 0; i < RTE_DIM(specs); i++)
		if (is_spelling_of(word, strcspn(word, "="), specs[i].name))
			return &specs[i];
	return NULL;
}

bool
options_include(const char *word)
{
	return find_spec(word) != NULL;
}

bool
options_of_runs(unsigned int index, const char **name, const char **help)
{
	for (const struct option_spec *spec = specs; spec < specs + RTE_DIM(specs); spec++) {
		if ((spec->modes & RUNNING) != 0 && spec->modes != WITH_DEVICES && index-- == 0) {
			*name = spec->name;
			*help = spec->help;
			return true;
		}
	}
	return false;
}

static int
unknown_option(const char *word)
{
	char names[ERROR_TEXT_SIZE] = "";

	for (size_t i = 0; i < RTE_DIM(specs); i++)
		append_word(names, sizeof(names), specs[i].name);
	return usage_error("unknown option '%s': expected one of %s", word, names);
}

static int
check_by_hand(const struct options *options)
{
	static const struct rte_rdma_addr nobody;
	const char *mode = mode_names[options->mode];

	if (memcmp(&options->serve.peer, &nobody, sizeof(nobody)) == 0 ||
	    options->serve.peer_qp_num == 0)
		return usage_error("%s needs --peer ADDR and --peer-qp-num N", mode);
	if (options->mode == MODE_FPGA && options->serve.rkey == 0)
		return usage_error("%s needs --rkey N, the key of the peer's region", mode);
	if (options->nb_sizes > 1 || (options->nb_sizes == 1 && options->sizes[0] == 0))
		return usage_error("--size: %s takes one size, from 1 to 2GiB", mode);
	return STATUS_OK;
}

static int
check_mode(const struct options *options, const struct option_spec *spec)
{
	if ((spec->modes & 1U << options->mode) != 0)
		return STATUS_OK;
	if (spec->modes == BY_HAND)
		return usage_error("%s needs --test serve or --test fpga", spec->name);
	if (spec->modes == IN(SERVE) || spec->modes == IN(FPGA))
		return usage_error("%s needs %s", spec->name,
				   mode_names[__builtin_ctz(spec->modes)]);
	return usage_error("%s does not go with %s%s", spec->name, mode_names[options->mode],
			   options->mode == MODE_SHELL ? "; give it to the command 'start'" : "");
}

static int
check_together(const struct options *options, const bool *given)
{
	for (size_t i = 0; i < RTE_DIM(specs); i++)
		if (given[i] && check_mode(options, &specs[i]) != STATUS_OK)
			return STATUS_USAGE;
	if (options->json && options->csv)
		return usage_error("give only one of --json and --csv");
	return mode_is_by_hand(options->mode) ? check_by_hand(options) : STATUS_OK;
}

static int
apply(struct options *options, const struct option_spec *spec, const char *value)
{
	enum mode mode = (enum mode)__builtin_ctz(spec->modes);
	int status = spec->set != NULL ? spec->set(options, spec, value) : STATUS_OK;

	if (status != STATUS_OK || spec->modes != 1U << mode || mode_is_by_hand(mode))
		return status;
	return choose_mode(options, mode);
}

int
options_parse(struct options *options, int nb_words, char **words)
{
	bool given[RTE_DIM(specs)] = {false};

	*options = (struct options){.port = DEFAULT_PORT, .seed = 1};
	for (int i = 0; i < nb_words; i++) {
		const struct option_spec *spec = find_spec(words[i]);
		const char *value = strchr(words[i], '=');

		if (spec == NULL)
			return unknown_option(words[i]);
		if (spec->modes == IN(HELP) || spec->modes == IN(VERSION)) {
			options->mode = spec->modes == IN(HELP) ? MODE_HELP : MODE_VERSION;
			return STATUS_OK;
		}
		if (value != NULL && spec->value_name == NULL)
			return usage_error("%s takes no value", spec->name);
		if (value != NULL)
			value++;
		else if (spec->value_name != NULL)
			value = ++i < nb_words ? words[i] : "";

		int status = apply(options, spec, value);

		if (status != STATUS_OK)
			return status;
		given[spec - specs] = true;
	}
	return check_together(options, given);
}

void
options_print_help(void)
{
	printf("usage: dpdk-testrdma [EAL options] [-- options]\n\n"
	       "Without --listen or --connect both ends run in this process, on a built-in link\n"
	       "if no device is given. A listener serves this host only, unless it has "
	       "--iface.\n\n");
	for (size_t i = 0; i < RTE_DIM(specs); i++)
		printf("  %s %-*s %s\n", specs[i].name, 19 - (int)strlen(specs[i].name),
		       specs[i].value_name != NULL ? specs[i].value_name : "", specs[i].help);
	printf("\nTests: %s, serve, fpga\n"
	       "Exit status: 0 success, 1 a failed transfer or a mismatch, 2 a usage error\n",
	       test_names());
}
