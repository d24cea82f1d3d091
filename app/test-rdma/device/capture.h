/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TESTRDMA_DEVICE_CAPTURE_H
#define TESTRDMA_DEVICE_CAPTURE_H

/* Starting and ending a software device's capture, which may stream to another program. */

#include <stdbool.h>
#include <stdint.h>

/* Both wait for the reader of a pipe, until @p gives_up says to stop. Errors name @p asker. */
int capture_start(int16_t dev_id, const char *asker, const char *path, bool (*gives_up)(void));
int capture_stop(int16_t dev_id, bool (*gives_up)(void));

bool capture_is_to_stdout(const char *path);

#endif /* TESTRDMA_DEVICE_CAPTURE_H */
