/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_FAULTS_SESSIONS_H
#define TEST_FAULTS_SESSIONS_H

#include "model/scenarios.h"

namespace sim {

/* Like the runs of scenarios.h: connections through the CM, while hosts restart and links part. */
void run_sessions(uint64_t seed, Tally &tally);

} // namespace sim

#endif /* TEST_FAULTS_SESSIONS_H */
