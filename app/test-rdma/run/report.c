/* SPDX-License-Identifier: BSD-3-Clause */

/* Printing results as a table, JSON or CSV. */

#include <inttypes.h>
#include <stdio.h>

#include <rte_eal.h>
#include <rte_lcore.h>

#include "base/console.h"
#include "run/report.h"

static double
mmsg_per_s(uint64_t messages, double seconds)
{
	return seconds > 0 ? (double)messages / seconds / 1e6 : 0;
}

static double
gbit_per_s(const struct plan *plan, uint64_t messages, double seconds)
{
	return mmsg_per_s(messages, seconds) * plan->size * 8 / 1e3;
}

static bool
is_verified(const struct plan *plan, const struct result *result)
{
	return plan->verify && result->errors == 0 && result->messages != 0;
}

static bool
has_latency(const struct plan *plan, const struct result *result)
{
	enum test_kind kind = plan->test->kind;

	return (kind == TEST_LATENCY || kind == TEST_CONNECTIONS) && result->messages != 0;
}

/* Nanoseconds of an end's lcores for each message that was sent; negative if that is unknown. */
static double
cpu_ns(const struct plan *plan, const struct result *result, enum end end)
{
	double sent =
		(double)result->messages + (double)result->lost + (double)result->warm_messages;

	if (!plan->times_cpu || sent == 0 || result->busy_ns[end] == BUSY_UNKNOWN ||
	    (result->nb_ends != NB_ENDS && result->busy_ns[end] == 0))
		return -1;
	return (double)result->busy_ns[end] / sent;
}

static const char *
truth(bool value)
{
	return value ? "true" : "false";
}

/* What JSON and CSV both end with. A value that the run lacks is "". */
enum {
	NB_DETAILS = 11,
	DETAIL_SIZE = RTE_RDMA_ADDR_STRLEN
};

static const struct {
	const char *key;
	bool is_text;
} details[NB_DETAILS] = {
	{"transport", true}, {"bidirectional"}, {"inline"},	     {"srq"},
	{"cq_mod"},	     {"lost"},		{"warmup_messages"}, {"initiator_cpu_ns"},
	{"target_cpu_ns"},   {"client", true},	{"lazy_ack"},
};

static void
format_details(const struct report *report, const struct plan *plan, const struct result *result,
	       char (*value)[DETAIL_SIZE])
{
#define ADD(is_known, ...) snprintf(*value++, (is_known) ? DETAIL_SIZE : 1, __VA_ARGS__)
	ADD(plan->test->kind != TEST_FRAMES, "%s", transport_names[plan->transport]);
	ADD(true, "%s", truth(plan->bidirectional));
	ADD(true, "%s", truth(result->inlined));
	ADD(true, "%s", truth(plan->srq));
	ADD(plan->test->kind == TEST_BANDWIDTH, "%u", plan_cq_mod(plan));
	ADD(result->knows_loss, "%" PRIu64, result->lost);
	ADD(true, "%" PRIu64, result->warm_messages);
	for (enum end end = 0; end < NB_ENDS; end++)
		ADD(cpu_ns(plan, result, end) >= 0, "%.1f", cpu_ns(plan, result, end));
	ADD(true, "%s", report->client);
	ADD(true, "%s", truth(plan->lazy_ack));
#undef ADD
}

/* The bins from the first that counts something to the last; none without --histogram. */
struct bin_range {
	unsigned int first;
	unsigned int end;
};

static struct bin_range
bins_to_print(const struct report *report, const struct plan *plan, const struct result *result)
{
	struct bin_range range = {
		0, report->histogram && has_latency(plan, result) ? NB_LATENCY_BINS : 0};

	while (range.first < range.end && result->latency_bins[range.first] == 0)
		range.first++;
	while (range.first < range.end && result->latency_bins[range.end - 1] == 0)
		range.end--;
	return range;
}

static double
bin_top_us(unsigned int bin)
{
	return (double)latency_bin_top_ns(bin) / 1e3;
}

static void
print_json_bins(struct bin_range bins, const struct result *result)
{
	printf(", \"histogram\": [");
	for (unsigned int i = bins.first; i < bins.end; i++)
		printf("%s{\"up_to_us\": %.10g, \"count\": %" PRIu64 "}",
		       i == bins.first ? "" : ", ", bin_top_us(i), result->latency_bins[i]);
	printf("]");
}

static void
print_json_name(const char *key, const char *name)
{
	if (name == NULL || name[0] == '\0')
		printf(", \"%s\": null", key);
	else
		printf(", \"%s\": \"%s\"", key, name);
}

static void
print_json_link(const struct carrier *carrier)
{
	print_json_name("device", carrier->device);
	print_json_name("link", carrier_link_name(carrier));
	print_json_name("port", carrier->port);
}

void
report_json_carrier(const struct carrier *carrier)
{
	print_json_link(carrier);
	print_json_name("iface", carrier->iface);
}

static void
print_json_details(const struct report *report, const struct plan *plan,
		   const struct result *result)
{
	char values[NB_DETAILS][DETAIL_SIZE];

	format_details(report, plan, result, values);
	for (unsigned int i = 0; i < NB_DETAILS; i++) {
		if (details[i].is_text || values[i][0] == '\0')
			print_json_name(details[i].key, values[i]);
		else
			printf(", \"%s\": %s", details[i].key, values[i]);
	}
}

static void
print_json(const struct report *report, const struct plan *plan, const struct result *result)
{
	static const char *const names[NB_LATENCIES] = {"p50", "p99", "p999", "max"};
	double seconds = (double)result->elapsed_ns / 1e9;

	printf("{\"test\": \"%s\", \"driver\": \"%s\", \"size\": %u, \"qps\": %u, "
	       "\"messages\": %" PRIu64 ", \"seconds\": %.9f, \"mmsg_per_s\": %.6g, "
	       "\"gbit_per_s\": %.6g, \"latency_us\": ",
	       plan->test->name, report->driver, plan->size, plan->qps, result->messages, seconds,
	       mmsg_per_s(result->messages, seconds), gbit_per_s(plan, result->messages, seconds));
	if (has_latency(plan, result)) {
		for (unsigned int i = 0; i < NB_LATENCIES; i++)
			printf("%s\"%s\": %.3f", i == 0 ? "{" : ", ", names[i],
			       (double)result->latency_ns[i] / 1e3);
		printf("}");
	} else {
		printf("null");
	}
	if (report->histogram)
		print_json_bins(bins_to_print(report, plan, result), result);
	if (plan->with_frames)
		printf(", \"frames\": %" PRIu64, result->frames);
	printf(", \"verified\": %s, \"errors\": %" PRIu64 ", \"retransmits\": %" PRIu64,
	       truth(is_verified(plan, result)), result->errors, result->retransmits);
	print_json_link(&report->carrier);
	print_json_name("peer_device", report->peer_device);
	print_json_name("iface", report->carrier.iface);
	print_json_details(report, plan, result);
	printf("}\n");
}

static void
print_csv_fields(const struct report *report, const struct plan *plan, const struct result *result)
{
	double seconds = (double)result->elapsed_ns / 1e9;

	printf("%s,%s,%u,%u,%" PRIu64 ",%.9f,%.6g,%.6g,", plan->test->name, report->driver,
	       plan->size, plan->qps, result->messages, seconds,
	       mmsg_per_s(result->messages, seconds), gbit_per_s(plan, result->messages, seconds));
	for (unsigned int i = 0; i < NB_LATENCIES; i++) {
		if (has_latency(plan, result))
			printf("%.3f", (double)result->latency_ns[i] / 1e3);
		printf(",");
	}
	if (plan->with_frames)
		printf("%" PRIu64, result->frames);
	printf(",%s,%" PRIu64 ",%" PRIu64, truth(is_verified(plan, result)), result->errors,
	       result->retransmits);
}

static void
end_csv_row(const struct report *report, const struct plan *plan, const struct result *result)
{
	char values[NB_DETAILS][DETAIL_SIZE];

	printf(",%s,%s,%s,%s,%s", report->carrier.device, carrier_link_name(&report->carrier),
	       report->carrier.port, report->peer_device != NULL ? report->peer_device : "",
	       report->carrier.iface);
	format_details(report, plan, result, values);
	for (unsigned int i = 0; i < NB_DETAILS; i++)
		printf(",%s", values[i]);
	printf("\n");
}

static void
print_csv_heading(const struct report *report)
{
	printf("test,driver,size,qps,messages,seconds,mmsg_per_s,gbit_per_s,latency_us_p50,"
	       "latency_us_p99,latency_us_p999,latency_us_max,frames,verified,errors,"
	       "retransmits%s,device,link,port,peer_device,iface",
	       report->histogram ? ",histogram_up_to_us,histogram_count" : "");
	for (unsigned int i = 0; i < NB_DETAILS; i++)
		printf(",%s", details[i].key);
	printf("\n");
}

/* With a histogram there is a row for each bin, which is the shape that plotting tools take. */
static void
print_csv(const struct report *report, const struct plan *plan, const struct result *result)
{
	struct bin_range bins = bins_to_print(report, plan, result);

	if (!report->has_heading)
		print_csv_heading(report);
	for (unsigned int i = bins.first; i < bins.end; i++) {
		print_csv_fields(report, plan, result);
		printf(",%.10g,%" PRIu64, bin_top_us(i), result->latency_bins[i]);
		end_csv_row(report, plan, result);
	}
	if (bins.first == bins.end) {
		print_csv_fields(report, plan, result);
		printf("%s", report->histogram ? ",," : "");
		end_csv_row(report, plan, result);
	}
}

static void
print_bars(struct bin_range bins, const struct result *result)
{
	static const char bar[] = "########################################";
	uint64_t total = 0, seen = 0;

	for (unsigned int i = bins.first; i < bins.end; i++)
		total += result->latency_bins[i];
	for (unsigned int i = bins.first; i < bins.end; i++) {
		uint64_t count = result->latency_bins[i];
		/* A bin that counts anything shows. */
		int length = count == 0 ?
				     0 :
				     1 + (int)((double)count / (double)total * (sizeof(bar) - 2));

		seen += count;
		printf("  up to %9.10g us %15" PRIu64 " %7.3f%%%s%.*s\n", bin_top_us(i), count,
		       100 * (double)seen / (double)total, count == 0 ? "" : "  ", length, bar);
	}
}

static void
print_heading(const struct report *report)
{
	char link[CARRIER_TEXT_SIZE];

	printf("%s %s %s over %s, %u lcore%s, %s\n\n", report->carrier.device,
	       report->peer_device != NULL ? "to" : "and", report->peer,
	       carrier_describe(&report->carrier, link, sizeof(link)), rte_lcore_count(),
	       rte_lcore_count() == 1 ? "" : "s",
	       rte_eal_has_hugepages() != 0 ? "hugepages" : "no hugepages");
	printf("%-10s %8s %5s %10s %8s %7s %8s %8s %8s %8s %7s  %s\n", "test", "bytes", "qps",
	       "messages", "Mmsg/s", "Gb/s", "p50 us", "p99 us", "p99.9 us", "max us", "resent",
	       "result");
}

static void
print_cpu(const struct plan *plan, const struct result *result)
{
	static const char *const names[NB_ENDS] = {"initiator", "target"};

	for (enum end end = 0; end < NB_ENDS; end++)
		if (cpu_ns(plan, result, end) >= 0)
			printf(", %s %.1f CPU ns/msg", names[end], cpu_ns(plan, result, end));
}

/* Only what the options made different. */
static void
print_remarks(const struct report *report, const struct plan *plan, const struct result *result)
{
	double sent = (double)result->messages + (double)result->lost;

	if (plan->bidirectional)
		printf(", both ways");
	if (plan->inlining == INLINE_ALWAYS)
		printf(", inline");
	if (plan->srq)
		printf(", SRQ");
	if (plan->lazy_ack)
		printf(", lazy ACKs");
	if (result->knows_loss)
		printf(", %s lost %" PRIu64 " (%.3g%%)",
		       plan->transport == RTE_RDMA_QP_UD ? "UD" : "UC", result->lost,
		       sent == 0 ? 0 : 100 * (double)result->lost / sent);
	if (plan->with_frames)
		printf(", with %" PRIu64 " frames", result->frames);
	print_cpu(plan, result);
	if (report->has_many_clients)
		printf(", client %s", report->client);
}

static void
print_row(const struct report *report, const struct plan *plan, const struct result *result)
{
	double seconds = (double)result->elapsed_ns / 1e9;

	printf("%-10s %8u %5u %10" PRIu64 " %8.3f %7.2f", plan->test->name, plan->size, plan->qps,
	       result->messages, mmsg_per_s(result->messages, seconds),
	       gbit_per_s(plan, result->messages, seconds));
	for (unsigned int i = 0; i < NB_LATENCIES; i++) {
		if (has_latency(plan, result))
			printf(" %8.2f", (double)result->latency_ns[i] / 1e3);
		else
			printf(" %8s", "-");
	}
	printf(" %7" PRIu64 "  ", result->retransmits);
	if (result->errors != 0)
		printf("FAILED (errors: %" PRIu64 ")", result->errors);
	else
		printf("%s", is_verified(plan, result) ? "verified" : "ok");
	print_remarks(report, plan, result);
	printf("\n");
}

void
report_result(struct report *report, const struct plan *plan, const struct result *result)
{
	console_begin();
	if (report->json) {
		print_json(report, plan, result);
	} else if (report->csv) {
		print_csv(report, plan, result);
	} else {
		if (!report->has_heading)
			print_heading(report);
		print_row(report, plan, result);
		print_bars(bins_to_print(report, plan, result), result);
	}
	report->has_heading = true;
	console_end();
}

void
report_progress(const struct plan *plan, double elapsed, uint64_t messages, double interval)
{
	if (console_has_prompt())
		return;
	fprintf(stderr, "%5.0f s  %s, %u bytes: %.3f Mmsg/s, %.2f Gb/s\n", elapsed,
		plan->test->name, plan->size, mmsg_per_s(messages, interval),
		gbit_per_s(plan, messages, interval));
}
