/* SPDX-License-Identifier: BSD-3-Clause */

/* The options of perftest 4.5's tools. */

#include <string.h>

#include <rte_common.h>

#include "base/parse.h"
#include "modes/perftest.h"

#define NOT_NEEDED "it is not needed: "
#define LACKING "there is none like it: "

/* A row that names our option is one whose letter we take. */
static const struct {
	char letter;
	const char *name;
	const char *ours;
	const char *advice;
} options[] = {
	{'a', "--all", "--size", "give -a"},
	{'b', "--bidirectional", "--bidirectional", "give -b"},
	{'c', "--connection", "--transport", "give -c or --transport"},
	{'D', "--duration", "--duration", "give -D"},
	{'m', "--mtu", "--mtu", "give -m"},
	{'n', "--iters", "--iterations", "give -n, or --iterations over all QPs"},
	{'p', "--port", "--port", "give -p"},
	{'q', "--qp", "--qps", "give -q or --qps"},
	{'s', "--size", "--size", "give -s"},
	{'t', "--tx-depth", "--depth", "give -t or --depth"},

	{'A', "--atomic-type", NULL, LACKING "the atomic tests are fetch-adds"},
	{'C', "--report-cycles", NULL, LACKING "times are in microseconds"},
	{'d', "--ib-dev", NULL, "give --vdev rdma_verbs0,ibdev=NAME before '--', or --iface NAME"},
	{'e', "--events", NULL, LACKING "every lcore polls"},
	{'F', "--cpu-freq", NULL, NOT_NEEDED "the clock does not depend on the CPU's frequency"},
	{'f', "--margin", NULL, "give --warmup TIME"},
	{'g', "--mcg", NULL, LACKING "there is no multicast"},
	{'H', "--report-histogram", NULL, "give --histogram"},
	{'I', "--inline-size", NULL, "give --inline BYTES"},
	{'i', "--ib-port", NULL, "name the port in the device's --vdev, before '--'"},
	{'L', "--hop-limit", NULL, LACKING "the hop limit is the device's default"},
	{'l', "--post-list", NULL, "give --burst N"},
	{'M', "--mgid", NULL, LACKING "there is no multicast"},
	{'N', "--nopeak", NULL, NOT_NEEDED "no peak is computed"},
	{'O', "--dualport", NULL, LACKING "run a process for each port"},
	{'o', "--outs", NULL, "give --depth N, which limits reads and atomics too"},
	{'Q', "--cq-mod", NULL, "give --cq-mod N"},
	{'R', "--rdma-cm", NULL, NOT_NEEDED "the two ends always meet through the CM"},
	{'r', "--rx-depth", NULL, NOT_NEEDED "the receives follow --depth"},
	{'S', "--sl", NULL, LACKING "the priority is the device's default"},
	{'T', "--tos", NULL, LACKING "the traffic class is the device's default"},
	{'U', "--report-unsorted", NULL, "give --histogram"},
	{'u', "--qp-timeout", NULL, NOT_NEEDED "the QPs have the library's timeouts"},
	{'V', "--version", NULL, "give --version"},
	{'W', "--report-counters", NULL, "give 'show xstats' in the shell, which -i starts"},
	{'w', "--limit-bw", NULL, "give --json, and compare gbit_per_s"},
	{'X', "--vector", NULL, NOT_NEEDED "every lcore polls"},
	{'x', "--gid-index", NULL, NOT_NEEDED "the peer's address chooses the GID"},
	{'y', "--limit-msgrate", NULL, "give --json, and compare mmsg_per_s"},
	{'z', "--com-rdma-cm", NULL, NOT_NEEDED "the two ends always meet through the CM"},

	{0, "--cpu-util", NULL, "give --cpu"},
	{0, "--out-json", NULL, "give --json"},
	{0, "--perform-warm-up", NULL, "give --warmup TIME"},
	{0, "--rate-limit", NULL, "give --rate RATE"},
	{0, "--report-gbits", NULL, NOT_NEEDED "rates are in Gb/s"},
	{0, "--run-infinitely", NULL, "give a long --duration"},
	{0, "--use-hugepages", NULL, "give --in-memory before '--'"},
	{0, "--use-srq", NULL, "give --srq"},
};

const char *
perftest_letter(char letter)
{
	for (size_t i = 0; i < RTE_DIM(options); i++)
		if (options[i].letter == letter)
			return options[i].ours;
	return NULL;
}

const char *
perftest_advice(const char *word)
{
	for (size_t i = 0; i < RTE_DIM(options) && word[0] == '-' && word[1] != '\0'; i++)
		if (word[1] == options[i].letter ||
		    is_spelling_of(word, strcspn(word, "="), options[i].name))
			return options[i].advice;
	return NULL;
}
