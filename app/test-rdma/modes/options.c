/* SPDX-License-Identifier: BSD-3-Clause */

/* The table of options, and reading a command line by it. */

#include <ctype.h>
#include <inttypes.h>
#include <netdb.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <strings.h>

#include <rte_string_fns.h>

#include "base/parse.h"
#include "base/status.h"
#include "modes/options.h"
#include "modes/perftest.h"
#include "tests/table.h"

#define DEFAULT_PORT 18515
#define PERFTEST_SIZES "2-8M"
#define MIN_LISTENER_MEMORY (4 << 20)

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
	return addresses_of(spec->name, value, &options->peer);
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
	char name[NI_MAXHOST], text[RTE_RDMA_ADDR_STRLEN];
	struct addresses found;
	uint64_t prefix_len;

	if (*slash != '\0' && !parse_number(slash + 1, 0, 128, &prefix_len))
		return bad_value(spec, value, "an address such as 192.0.2.1 or 2001:db8::1/64");
	if (options->second_ip != NULL)
		return usage_error("--ip %s: give it once, or once for each of two ports", value);
	snprintf(name, sizeof(name), "%.*s", (int)(slash - value), value);
	if (addresses_of(spec->name, name, &found) != STATUS_OK)
		return STATUS_USAGE;
	/* Of a name's two addresses, the prefix length says which is meant. */
	if (*slash != '\0' && rte_rdma_addr_is_ipv4(&found.best) != (prefix_len <= 32))
		found.best = found.other;

	char *ip = options->ip_texts[options->ip != NULL];

	snprintf(ip, sizeof(options->ip_texts[0]), "%s%s",
		 rte_rdma_addr_format(&found.best, text, sizeof(text)), slash);
	if (options->ip != NULL) {
		options->second_ip = ip;
		return STATUS_OK;
	}
	options->ip = ip;
	options->ip_addr = found.best;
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
	options->all_sizes = false;
	options->nb_sizes = parse_sizes(value, MAX_MESSAGE_SIZE, options->sizes, MAX_SIZES);
	if (options->nb_sizes == 0)
		return bad_value(spec, value,
				 "up to 64 sizes from 0 to 2GiB, such as 4096, 4k, 4KiB, the list "
				 "64,1k or the range 64-64k");
	return STATUS_OK;
}

static int
set_transport(struct options *options, const struct option_spec *spec, const char *value)
{
	for (options->transport = 0; options->transport < NB_TRANSPORTS; options->transport++)
		if (strcasecmp(value, transport_names[options->transport]) == 0)
			return STATUS_OK;
	return bad_value(spec, value, "rc, uc or ud");
}

static int
set_inline(struct options *options, const struct option_spec *spec, const char *value)
{
	options->has_inline = true;
	options->max_inline = MAX_MESSAGE_SIZE;
	return value != NULL ? set_number(options, spec, value) : STATUS_OK;
}

static int
set_iterations(struct options *options, const struct option_spec *spec, const char *value)
{
	options->iterations_are_per_qp = false;
	return set_number(options, spec, value);
}

static int
set_memory(struct options *options, const struct option_spec *spec, const char *value)
{
	if (!parse_number(value, MIN_LISTENER_MEMORY, INT64_MAX, &options->memory))
		return bad_value(spec, value, "4M or more bytes, such as 512M or 8G");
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
	{"--clients", "N", "listen and stay up, for up to N clients at once", IN(LISTEN),
	 set_number, AT(nb_clients), 1, MAX_CLIENTS},
	{"--memory", "BYTES", "listen, with this limit on all runs (--clients: default 2G)",
	 IN(LISTEN), set_memory},
	{"--connect", "ADDR", "be the client of the listener at an address or host name",
	 IN(CONNECT), set_address},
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
	{"--burst", "N", "messages a post", MEASURING, set_number, AT(burst), 1, MAX_BURST},
	{"--cq-mod", "N", "messages a completion (default: a burst)", MEASURING, set_number,
	 AT(cq_mod), 1, MAX_DEPTH},
	{"--transport", "TYPE", "rc, uc or ud (default rc)", MEASURING | IN(SERVE), set_transport},
	{"--bidirectional", NULL, "both ends send at once", MEASURING, set_flag, AT(bidirectional)},
	{"--inline", "[BYTES]", "post messages inline: all, or those of up to BYTES", MEASURING,
	 set_inline, AT(max_inline), 0, MAX_MESSAGE_SIZE},
	{"--srq", NULL, "an lcore's queue pairs share one receive queue", MEASURING, set_flag,
	 AT(srq)},
	{"--lazy-ack", NULL, "latency on RC: let acknowledgements wait for the answer", MEASURING,
	 set_flag, AT(lazy_ack)},
	{"--mtu", "BYTES", "path MTU (default: the largest that both ends take)", RUNNING, set_mtu},
	{"--rate", "RATE", "most bits a second of each queue pair: 500M, 2.5G",
	 MEASURING | IN(FPGA), set_rate},
	{"--iterations", "N", "messages of a run, over all queue pairs", RUNNING, set_iterations,
	 AT(iterations), 1, INT64_MAX},
	{"--duration", "TIME", "length of a run: 10, 200ms, 5min (default 1s)", RUNNING,
	 set_duration, AT(duration_ns)},
	{"--warmup", "TIME", "run this long before measuring", MEASURING, set_duration,
	 AT(warmup_ns)},
	{"--cpu", NULL, "report each end's CPU time for a message", MEASURING, set_flag,
	 AT(times_cpu)},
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
	{"--peer", "ADDR", "serve, fpga: the peer's address", BY_HAND, set_address},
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
	const char *advice = perftest_advice(word);
	char names[ERROR_TEXT_SIZE] = "";

	if (advice != NULL)
		return usage_error("%s is perftest's; %s", word, advice);
	if (word[0] != '-')
		return usage_error("unexpected '%s': a listener's address follows --connect, and a "
				   "test's name --test",
				   word);
	for (size_t i = 0; i < RTE_DIM(specs); i++)
		append_word(names, sizeof(names), specs[i].name);
	return usage_error("unknown option '%s': expected one of %s", word, names);
}

static int
check_by_hand(const struct options *options)
{
	static const struct rte_rdma_addr nobody;
	const char *mode = mode_names[options->mode];

	if (memcmp(&options->peer.best, &nobody, sizeof(nobody)) == 0 ||
	    options->serve.peer_qp_num == 0)
		return usage_error("%s needs --peer ADDR and --peer-qp-num N", mode);
	if (options->transport == RTE_RDMA_QP_UD)
		return usage_error("--transport ud does not go with %s", mode);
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

struct reader {
	struct options *options;
	char **words;
	char **end;
	bool given[RTE_DIM(specs)];
};

/* @p value is what the option's own word has of it, or NULL. */
static int
read_option(struct reader *reader, const struct option_spec *spec, const char *value)
{
	const char *next = reader->words < reader->end ? *reader->words : NULL;

	if (value != NULL && spec->value_name == NULL)
		return usage_error("%s takes no value", spec->name);
	if (value == NULL && spec->value_name != NULL) {
		bool is_optional = spec->value_name[0] == '[';

		if (next != NULL && (!is_optional || next[0] != '-'))
			value = *reader->words++;
		else if (!is_optional)
			value = "";
	}
	reader->given[spec - specs] = true;
	return apply(reader->options, spec, value);
}

/* As getopt reads them: -b -s 64 may be written -bs64. */
static int
read_letters(struct reader *reader, const char *letters)
{
	struct options *options = reader->options;
	int status = STATUS_OK;

	for (const char *at = letters; *at != '\0' && status == STATUS_OK; at++) {
		const char *ours = perftest_letter(*at);

		if (ours == NULL)
			return unknown_option((const char[]){'-', *at, '\0'});

		const struct option_spec *spec = find_spec(ours);

		if (*at == 'a') {
			status = read_option(reader, spec, PERFTEST_SIZES);
			options->all_sizes = true;
		} else if (spec->value_name == NULL) {
			status = read_option(reader, spec, NULL);
		} else {
			status = read_option(reader, spec, at[1] != '\0' ? at + 1 : NULL);
			options->iterations_are_per_qp |= *at == 'n';
			break;
		}
	}
	return status;
}

static int
read_word(struct reader *reader)
{
	const char *word = *reader->words++, *equals = strchr(word, '=');
	const struct option_spec *spec = find_spec(word);

	/* perftest's -i has a number. */
	if (strcmp(word, "-i") == 0 && reader->words < reader->end &&
	    isdigit((unsigned char)**reader->words))
		return unknown_option(word);
	if (spec != NULL && (spec->modes == IN(HELP) || spec->modes == IN(VERSION))) {
		reader->options->mode = spec->modes == IN(HELP) ? MODE_HELP : MODE_VERSION;
		return STATUS_OK;
	}
	if (spec != NULL)
		return read_option(reader, spec, equals != NULL ? equals + 1 : NULL);
	if (word[0] == '-' && isalpha((unsigned char)word[1]))
		return read_letters(reader, word + 1);
	return unknown_option(word);
}

int
options_parse(struct options *options, int nb_words, char **words)
{
	struct reader reader = {.options = options, .words = words, .end = words + nb_words};

	*options = (struct options){.port = DEFAULT_PORT, .seed = 1};
	while (reader.words < reader.end) {
		int status = read_word(&reader);

		if (status != STATUS_OK || options->mode == MODE_HELP ||
		    options->mode == MODE_VERSION)
			return status;
	}
	if (options->nb_clients != 0 && options->memory == 0)
		options->memory = DEFAULT_LISTENER_MEMORY;
	options->serve.unreliable |= options->transport == RTE_RDMA_QP_UC;
	return check_together(options, reader.given);
}

static const char examples[] =
	"Examples:\n"
	"  dpdk-testrdma                                  a short verified table, with no set-up\n"
	"  dpdk-testrdma -- --test write-bw --size 64-64k the rate at each size\n"
	"  dpdk-testrdma -- --test send-lat -c ud -n 1000 the latency of datagrams\n"
	"  dpdk-testrdma -- --listen --iface eth0         serve one client, and on another host:\n"
	"  dpdk-testrdma -- --connect HOST --test read-bw -b -q 4 -D 10\n"
	"  dpdk-testrdma -- --listen --clients 8          stay up, for eight clients at once\n"
	"  dpdk-testrdma -- --doctor                      check this machine\n";

void
options_print_help(void)
{
	printf("%s\nusage: dpdk-testrdma [EAL options] [-- options]\n\n"
	       "Without --listen or --connect both ends run in this process, on a built-in link\n"
	       "if no device is given. A listener serves this host only, unless it has "
	       "--iface.\n\n",
	       examples);
	for (size_t i = 0; i < RTE_DIM(specs); i++)
		printf("  %s %-*s %s\n", specs[i].name, 19 - (int)strlen(specs[i].name),
		       specs[i].value_name != NULL ? specs[i].value_name : "", specs[i].help);
	printf("\nAs in perftest: -s size, -n messages of each queue pair, -q queue pairs, -t "
	       "depth,\n"
	       "-m MTU, -D duration, -p port, -b bidirectional, -c transport, -a all sizes\n"
	       "Tests: %s, serve, fpga\n"
	       "Exit status: 0 success, 1 a failed transfer or a mismatch, 2 a usage error\n",
	       test_names());
}
