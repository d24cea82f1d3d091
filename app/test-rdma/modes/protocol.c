/* SPDX-License-Identifier: BSD-3-Clause */

/* Encoding and decoding the messages on the channel. */

#include <ctype.h>
#include <inttypes.h>
#include <string.h>

#include <rte_byteorder.h>

#include "modes/protocol.h"
#include "tests/table.h"

/* A message is its type and then its fields, all as big-endian 64-bit words. */
#define MESSAGE_WORDS (CHANNEL_MESSAGE_SIZE / sizeof(rte_be64_t))
#define MAX_REFUSAL_LENGTH (CHANNEL_MESSAGE_SIZE - sizeof(rte_be64_t) - 1)
#define ENDPOINT_WORDS 4
#define ENDPOINTS_PER_MESSAGE ((uint32_t)(MESSAGE_WORDS - 1) / ENDPOINT_WORDS)

enum message_type {
	MESSAGE_REFUSAL = 1,
	MESSAGE_PLAN,
	MESSAGE_OFFER,
	MESSAGE_ENDPOINTS,
	MESSAGE_RESULT,
};

struct message {
	rte_be64_t words[MESSAGE_WORDS];
	uint32_t nb_words;
	uint32_t nb_taken;
	bool malformed; /* A field was missing or too large. */
};

static void
put(struct message *message, uint64_t value)
{
	message->words[message->nb_words++] = rte_cpu_to_be_64(value);
}

static uint64_t
take(struct message *message, uint64_t max)
{
	if (message->nb_taken < message->nb_words) {
		uint64_t value = rte_be_to_cpu_64(message->words[message->nb_taken++]);

		if (value <= max)
			return value;
	}
	message->malformed = true;
	return 0;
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
	if (plan->rate_kbps != 0)
		put(&message, plan->rate_kbps);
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
	if (message.nb_taken < message.nb_words)
		plan->rate_kbps = take32(&message);
	return check_taken(&message);
}

int
protocol_send_side(struct channel *channel, const struct side *side)
{
	struct message message = new_message(MESSAGE_OFFER);

	put(&message, side->offer.pattern_addr);
	put(&message, side->offer.slots_addr);
	put(&message, side->offer.nb_slots);
	put(&message, side->offer.rkey);
	put(&message, side->offer.port);
	put_mac(&message, &side->offer.mac);

	int status = send_message(channel, &message);

	for (uint32_t index = 0; index < side->nb_endpoints && status == STATUS_OK;) {
		uint32_t end = RTE_MIN(index + ENDPOINTS_PER_MESSAGE, side->nb_endpoints);

		message = new_message(MESSAGE_ENDPOINTS);
		for (; index < end; index++) {
			struct rte_rdma_endpoint endpoint = side_endpoint(side, index);

			put(&message, endpoint.qp_num);
			put(&message, endpoint.psn);
			put(&message, endpoint.mtu);
			put(&message, endpoint.max_rd_atomic);
		}
		status = send_message(channel, &message);
	}
	return status;
}

/* Connect the QPs that one message describes, from *index on. */
static int
receive_endpoints(struct channel *channel, struct side *side, uint32_t *index)
{
	uint32_t end = RTE_MIN(*index + ENDPOINTS_PER_MESSAGE, side->nb_endpoints);
	struct message message;
	int status = receive_message(channel, &message, MESSAGE_ENDPOINTS);

	for (; *index < end && status == STATUS_OK; ++*index) {
		struct rte_rdma_endpoint endpoint = {.addr = channel->peer_addr};

		endpoint.qp_num = take32(&message);
		endpoint.psn = take32(&message);
		endpoint.mtu = take32(&message);
		endpoint.max_rd_atomic = (uint8_t)take(&message, UINT8_MAX);
		if (message.malformed)
			break;
		status = side_connect(side, *index, &endpoint);
	}
	return status == STATUS_OK ? check_taken(&message) : status;
}

int
protocol_receive_side(struct channel *channel, struct side *side)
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
	if (status == STATUS_OK)
		status = side_take_offer(side, &offer);
	for (uint32_t index = 0; index < side->nb_endpoints && status == STATUS_OK;)
		status = receive_endpoints(channel, side, &index);
	return status;
}

int
protocol_swap_results(struct channel *channel, const struct result *own, struct result *peer)
{
	struct message message = new_message(MESSAGE_RESULT);

	put(&message, own->messages);
	put(&message, own->elapsed_ns);
	put(&message, own->verified);
	put(&message, own->errors);
	put(&message, own->retransmits);
	put(&message, own->frames);
	for (unsigned int i = 0; i < NB_LATENCIES; i++)
		put(&message, own->latency_ns[i]);
	/* If this fails, a message that came before may still say why. */
	channel_send(channel, message.words, message.nb_words * sizeof(rte_be64_t));
	if (receive_message(channel, &message, MESSAGE_RESULT) != STATUS_OK)
		return STATUS_FAILED;
	peer->messages = take64(&message);
	peer->elapsed_ns = take64(&message);
	peer->verified = take64(&message);
	peer->errors = take(&message, INT64_MAX);
	peer->retransmits = take64(&message);
	peer->frames = take64(&message);
	for (unsigned int i = 0; i < NB_LATENCIES; i++)
		peer->latency_ns[i] = take64(&message);
	return check_taken(&message);
}
