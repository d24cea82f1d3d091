/* SPDX-License-Identifier: BSD-3-Clause */

/* Encoding and decoding the messages on the channel. */

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include <rte_byteorder.h>
#include <rte_cycles.h>

#include "modes/protocol.h"
#include "tests/table.h"

/* A message is its type and then its fields, all as big-endian 64-bit words. Absent ones are 0. */
#define MESSAGE_WORDS (CHANNEL_MESSAGE_SIZE / sizeof(rte_be64_t))
#define MAX_REFUSAL_LENGTH (CHANNEL_MESSAGE_SIZE - sizeof(rte_be64_t) - 1)
#define ENDPOINT_WORDS 4
#define ENDPOINTS_PER_MESSAGE ((uint32_t)(MESSAGE_WORDS - 1) / ENDPOINT_WORDS)

/*
 * memif can crash a process that is polling the port when its peer leaves. So each end stays a
 * moment after its last poll, which gives the other time to make its own.
 */
#define PARTING_US 200000

enum message_type {
	MESSAGE_REFUSAL = 1,
	MESSAGE_PLAN,
	MESSAGE_OFFER,
	MESSAGE_ENDPOINTS,
	MESSAGE_RESULT,
	MESSAGE_READY,
	MESSAGE_FINISHED,
};

struct message {
	rte_be64_t words[MESSAGE_WORDS];
	uint32_t nb_words;
	uint32_t nb_taken;
	bool malformed; /* A field was too large. */
};

static void
put(struct message *message, uint64_t value)
{
	message->words[message->nb_words++] = rte_cpu_to_be_64(value);
}

static uint64_t
take(struct message *message, uint64_t max)
{
	if (message->nb_taken == message->nb_words)
		return 0;

	uint64_t value = rte_be_to_cpu_64(message->words[message->nb_taken++]);

	message->malformed |= value > max;
	return value <= max ? value : 0;
}

static uint32_t
take32(struct message *message)
{
	return (uint32_t)take(message, UINT32_MAX);
}

static uint64_t
take64(struct message *message)
{
	return take(message, UINT64_MAX);
}

static void
put_mac(struct message *message, const struct rte_ether_addr *mac)
{
	rte_be64_t word = 0;

	memcpy(&word, mac, sizeof(*mac));
	put(message, rte_be_to_cpu_64(word));
}

static void
take_mac(struct message *message, struct rte_ether_addr *mac)
{
	rte_be64_t word = rte_cpu_to_be_64(take64(message));

	memcpy(mac, &word, sizeof(*mac));
}

static struct message
new_message(enum message_type type)
{
	return (struct message){.words = {rte_cpu_to_be_64(type)}, .nb_words = 1};
}

static int
check_taken(const struct message *message)
{
	if (message->malformed || message->nb_taken != message->nb_words)
		return failure("the peer sent a malformed message");
	return STATUS_OK;
}

static int
print_refusal(struct message *message)
{
	char *text = (char *)&message->words[1];

	text[MAX_REFUSAL_LENGTH] = '\0';
	for (char *at = text; *at != '\0'; at++)
		if (!isprint((unsigned char)*at))
			*at = '?';
	return failure("the peer gave up: %s", text);
}

static bool
fetch_message(struct channel *channel, struct message *message)
{
	uint32_t length = 0;

	*message = (struct message){0};

	bool arrived = channel_receive(channel, message->words, &length);

	message->nb_words = length / sizeof(rte_be64_t);
	return arrived;
}

static int
send_message(struct channel *channel, const struct message *message)
{
	struct message answer;

	if (channel_send(channel, message->words, message->nb_words * sizeof(rte_be64_t)))
		return STATUS_OK;
	/* The peer may have said why it left. */
	if (fetch_message(channel, &answer) && take64(&answer) == MESSAGE_REFUSAL)
		return print_refusal(&answer);
	return channel_failure(channel);
}

static int
check_type(struct message *message, enum message_type expected)
{
	uint64_t type = take64(message);

	if (type == MESSAGE_REFUSAL)
		return print_refusal(message);
	if (type != expected)
		return failure("the peer sent a message of type %" PRIu64 ", not %d", type,
			       expected);
	return STATUS_OK;
}

static int
receive_message(struct channel *channel, struct message *message, enum message_type expected)
{
	return fetch_message(channel, message) ? check_type(message, expected) :
						 channel_failure(channel);
}

void
protocol_refuse(struct channel *channel, const char *reason)
{
	struct message message = new_message(MESSAGE_REFUSAL);
	size_t length = strnlen(reason, MAX_REFUSAL_LENGTH);

	memcpy(&message.words[1], reason, length);
	channel_send(channel, message.words, (uint32_t)(sizeof(rte_be64_t) + length));
}

int
protocol_send_plan(struct channel *channel, const struct plan *plan)
{
	struct message message = new_message(MESSAGE_PLAN);

	put(&message, (uint64_t)(plan->test - all_tests));
	put(&message, plan->size);
	put(&message, plan->qps);
	put(&message, plan->depth);
	put(&message, plan->burst);
	put(&message, plan->mtu);
	put(&message, plan->verify);
	put(&message, plan->with_frames);
	put(&message, plan->seed);
	put(&message, plan->rate_kbps);
	put(&message, plan->transport);
	put(&message, plan->inlining);
	put(&message, plan->cq_mod);
	put(&message, plan->bidirectional);
	put(&message, plan->srq);
	put(&message, plan->times_cpu);
	put(&message, plan->iterations);
	put(&message, plan->duration_ns);
	put(&message, plan->warmup_ns);
	put(&message, plan->timeout_ns);
	put(&message, plan->lazy_ack);
	return send_message(channel, &message);
}

int
protocol_receive_plan(struct channel *channel, struct plan *plan)
{
	struct message message;

	*plan = (struct plan){0};
	if (!fetch_message(channel, &message))
		return channel->state == CHANNEL_CLOSED ? STATUS_OK : channel_failure(channel);
	if (check_type(&message, MESSAGE_PLAN) != STATUS_OK)
		return STATUS_FAILED;
	plan->test = &all_tests[take(&message, nb_all_tests - 1)];
	plan->size = take32(&message);
	plan->qps = take32(&message);
	plan->depth = take32(&message);
	plan->burst = take32(&message);
	plan->mtu = take32(&message);
	plan->verify = take(&message, 1) != 0;
	plan->with_frames = take(&message, 1) != 0;
	plan->seed = take64(&message);
	plan->rate_kbps = take32(&message);
	plan->transport = (enum rte_rdma_qp_type)take(&message, NB_TRANSPORTS - 1);
	plan->inlining = (enum inlining)take(&message, INLINE_ALWAYS);
	plan->cq_mod = take32(&message);
	plan->bidirectional = take(&message, 1) != 0;
	plan->srq = take(&message, 1) != 0;
	plan->times_cpu = take(&message, 1) != 0;
	plan->iterations = take(&message, INT64_MAX);
	plan->duration_ns = take(&message, MAX_TIME_NS);
	plan->warmup_ns = take(&message, MAX_TIME_NS);
	plan->timeout_ns = take(&message, MAX_TIME_NS);
	plan->lazy_ack = take(&message, 1) != 0;
	return check_taken(&message);
}

uint32_t
protocol_side_parts(const struct side *side)
{
	return 1 + (side->nb_endpoints + ENDPOINTS_PER_MESSAGE - 1) / ENDPOINTS_PER_MESSAGE;
}

static int
send_offer(struct channel *channel, const struct offer *offer)
{
	struct message message = new_message(MESSAGE_OFFER);

	put(&message, offer->pattern_addr);
	put(&message, offer->slots_addr);
	put(&message, offer->nb_slots);
	put(&message, offer->rkey);
	put(&message, offer->port);
	put_mac(&message, &offer->mac);
	return send_message(channel, &message);
}

static int
receive_offer(struct channel *channel, struct side *side)
{
	struct offer offer = {.addr = channel->peer_addr};
	struct message message;
	int status = receive_message(channel, &message, MESSAGE_OFFER);

	if (status != STATUS_OK)
		return status;
	offer.pattern_addr = take64(&message);
	offer.slots_addr = take64(&message);
	offer.nb_slots = take32(&message);
	offer.rkey = take32(&message);
	offer.port = (uint16_t)take(&message, UINT16_MAX);
	take_mac(&message, &offer.mac);
	status = check_taken(&message);
	return status == STATUS_OK ? side_take_offer(side, &offer) : status;
}

static int
send_endpoints(struct channel *channel, const struct side *side, uint32_t first)
{
	uint32_t end = RTE_MIN(first + ENDPOINTS_PER_MESSAGE, side->nb_endpoints);
	struct message message = new_message(MESSAGE_ENDPOINTS);

	for (uint32_t index = first; index < end; index++) {
		struct rte_rdma_endpoint endpoint = side_endpoint(side, index);

		put(&message, endpoint.qp_num);
		put(&message, endpoint.psn);
		put(&message, endpoint.mtu);
		put(&message, endpoint.max_rd_atomic);
	}
	return send_message(channel, &message);
}

static int
receive_endpoints(struct channel *channel, struct side *side, uint32_t first)
{
	uint32_t end = RTE_MIN(first + ENDPOINTS_PER_MESSAGE, side->nb_endpoints);
	struct message message;
	int status = receive_message(channel, &message, MESSAGE_ENDPOINTS);

	for (uint32_t index = first; index < end && status == STATUS_OK; index++) {
		struct rte_rdma_endpoint endpoint = {.addr = channel->peer_addr};

		endpoint.qp_num = take32(&message);
		endpoint.psn = take32(&message);
		endpoint.mtu = take32(&message);
		endpoint.max_rd_atomic = (uint8_t)take(&message, UINT8_MAX);
		message.malformed |= endpoint.qp_num == 0;
		if (message.malformed)
			break;
		status = side_connect(side, index, &endpoint);
	}
	return status == STATUS_OK ? check_taken(&message) : status;
}

int
protocol_send_side(struct channel *channel, const struct side *side, uint32_t part)
{
	return part == 0 ? send_offer(channel, &side->offer) :
			   send_endpoints(channel, side, (part - 1) * ENDPOINTS_PER_MESSAGE);
}

int
protocol_receive_side(struct channel *channel, struct side *side, uint32_t part)
{
	return part == 0 ? receive_offer(channel, side) :
			   receive_endpoints(channel, side, (part - 1) * ENDPOINTS_PER_MESSAGE);
}

int
protocol_send_ready(struct channel *channel)
{
	const struct message message = new_message(MESSAGE_READY);

	return send_message(channel, &message);
}

int
protocol_receive_ready(struct channel *channel)
{
	struct message message;
	int status = receive_message(channel, &message, MESSAGE_READY);

	return status == STATUS_OK ? check_taken(&message) : status;
}

void
protocol_send_finished(struct channel *channel, bool stop)
{
	struct message message = new_message(MESSAGE_FINISHED);

	put(&message, stop);
	channel_send(channel, message.words, message.nb_words * sizeof(rte_be64_t));
}

void
protocol_send_result(struct channel *channel, const struct result *result)
{
	struct message message = new_message(MESSAGE_RESULT);

	put(&message, result->messages);
	put(&message, result->elapsed_ns);
	put(&message, result->verified);
	put(&message, result->errors);
	put(&message, result->retransmits);
	put(&message, result->frames);
	for (unsigned int i = 0; i < NB_LATENCIES; i++)
		put(&message, result->latency_ns[i]);
	put(&message, result->warm_messages);
	put(&message, result->arrived);
	for (unsigned int i = 0; i < NB_ENDS; i++)
		put(&message, result->busy_ns[i]);
	put(&message, result->inlined);
	channel_send(channel, message.words, message.nb_words * sizeof(rte_be64_t));
}

static void
take_result(struct message *message, struct result *result)
{
	*result = (struct result){0};
	result->messages = take64(message);
	result->elapsed_ns = take64(message);
	result->verified = take64(message);
	result->errors = take(message, INT64_MAX);
	result->retransmits = take64(message);
	result->frames = take64(message);
	for (unsigned int i = 0; i < NB_LATENCIES; i++)
		result->latency_ns[i] = take64(message);
	result->warm_messages = take64(message);
	result->arrived = take64(message);
	for (unsigned int i = 0; i < NB_ENDS; i++)
		result->busy_ns[i] = take64(message);
	result->inlined = take(message, 1) != 0;
}

int
protocol_receive_news(struct channel *channel, enum news *news, struct result *result)
{
	struct message message;

	if (!fetch_message(channel, &message))
		return channel_failure(channel);

	bool is_finished = rte_be_to_cpu_64(message.words[0]) == MESSAGE_FINISHED;

	if (check_type(&message, is_finished ? MESSAGE_FINISHED : MESSAGE_RESULT) != STATUS_OK)
		return STATUS_FAILED;
	if (is_finished) {
		*news = take(&message, 1) != 0 ? NEWS_STOP : NEWS_FINISHED;
	} else {
		*news = NEWS_RESULT;
		take_result(&message, result);
	}
	return check_taken(&message);
}

void
protocol_part(void)
{
	rte_delay_us_sleep(PARTING_US);
}
