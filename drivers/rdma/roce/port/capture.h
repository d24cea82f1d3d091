/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef ROCE_PORT_CAPTURE_H
#define ROCE_PORT_CAPTURE_H

/* Writing a device's frames as pcapng, to a file or a pipe. */

#include "roce_dev.h"

/* As a worker. It loads dev->capture itself, and does nothing if the capture has ended. */
void roce_capture_write(struct roce_dev *dev, struct rte_mbuf *const *frames, uint16_t nb_frames,
			bool outgoing);

static inline void
roce_capture(struct roce_dev *dev, struct rte_mbuf *const *frames, uint16_t nb_frames,
	     bool outgoing)
{
	if (unlikely(__atomic_load_n(&dev->capture, __ATOMIC_RELAXED) != NULL))
		roce_capture_write(dev, frames, nb_frames, outgoing);
}

/* End the capture, if one runs, of a device that has no workers left. */
void roce_capture_close(struct roce_dev *dev);

#endif /* ROCE_PORT_CAPTURE_H */
