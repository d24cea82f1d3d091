/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_FUZZ_FUZZ_H
#define TEST_FUZZ_FUZZ_H

/* What every target has: libFuzzer's entry, its input, and a way to fail. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

#define REQUIRE(condition) \
	do { \
		if (!(condition)) { \
			fprintf(stderr, "%s:%d: broken: %s\n", __FILE__, __LINE__, #condition); \
			abort(); \
		} \
	} while (0)

/* Past its end an input has zeros. */
struct input {
	const uint8_t *next;
	size_t left;
};

static inline void
input_bytes(struct input *input, void *bytes, size_t size)
{
	const size_t count = size < input->left ? size : input->left;

	memset(bytes, 0, size);
	memcpy(bytes, input->next, count);
	input->next += count;
	input->left -= count;
}

static inline uint8_t
input_byte(struct input *input)
{
	uint8_t byte;

	input_bytes(input, &byte, sizeof(byte));
	return byte;
}

static inline uint16_t
input_word(struct input *input)
{
	const uint8_t high = input_byte(input);

	return (uint16_t)(high << 8 | input_byte(input));
}

/* eal.c: start EAL, once, with one lcore and a log that is formatted and thrown away. */
void fuzz_eal_start(void);

#endif /* TEST_FUZZ_FUZZ_H */
