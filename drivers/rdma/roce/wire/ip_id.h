/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_WIRE_IP_ID_H
#define ROCE_WIRE_IP_ID_H

/*
 * The ICRC covers the IPv4 ID, which a socket does not show. But a CRC is linear: what a change of
 * the ID does to it depends on the packet's length alone, and can be worked out backwards.
 */

#include <stdint.h>

#include "wire/frame.h"

/* `length` is that of the IP packet without its ICRC: whole words, of a packet that we may take. */

/* The bits of the ICRC that flip when these bits of the ID do. */
uint32_t roce_ip_id_effect(uint16_t id_change, uint32_t length);

/* The bits of the ID that flip these bits of the ICRC, or -1 if none do. */
int32_t roce_ip_id_solve(uint32_t icrc_change, uint32_t length);

#endif /* ROCE_WIRE_IP_ID_H */
