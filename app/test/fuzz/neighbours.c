/* SPDX-License-Identifier: BSD-3-Clause */

/* ARP, neighbour discovery and echo, with right checksums, while datagrams wait for a neighbour. */

#include "device.h"

#define MOST_DATAGRAMS 8U

enum step {
	FRAME,
	FRAME_AS_IT_IS,
	DATAGRAM,
	TIME,
	NB_STEPS,
};

static void
give_frame(struct input *input, bool mends)
{
	const size_t length = input_word(input) % DEVICE_MAX_FRAME;
	uint8_t frame[DEVICE_MAX_FRAME];

	input_bytes(input, frame, length);
	if (mends)
		device_mend_frame(frame, length);
	device_give_frame(frame, length);
}

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct input input = {data, size};
	struct rte_rdma_completion completions[MOST_DATAGRAMS];
	struct rte_rdma_ah *peers[2];
	struct rte_rdma_qp *qp;
	uint16_t nb_posted = 0;

	device_begin();
	qp = rte_rdma_qp_create(device.worker,
				&(struct rte_rdma_qp_conf){.send_cq = device.cq,
							   .type = RTE_RDMA_QP_UD,
							   .flags = RTE_RDMA_QP_F_SIGNAL_ALL,
							   .send_depth = MOST_DATAGRAMS,
							   .recv_depth = 1});
	REQUIRE(rte_rdma_qp_establish(qp, NULL, NULL) == 0);
	for (int i = 0; i < 2; i++)
		peers[i] = rte_rdma_ah_create(
			device.pd, &(struct rte_rdma_path){.dest = device.flows[i].source});
	while (input.left != 0) {
		const uint8_t choice = input_byte(&input);
		const struct rte_rdma_send_wr wr = {.ah = peers[choice / NB_STEPS % 2],
						    .remote_qp_num = 2};

		if (choice % NB_STEPS <= FRAME_AS_IT_IS)
			give_frame(&input, choice % NB_STEPS == FRAME);
		else if (choice % NB_STEPS == TIME)
			device_pass_time(choice / NB_STEPS);
		else if (nb_posted < MOST_DATAGRAMS)
			nb_posted += rte_rdma_post_send(qp, &wr, 1);
		device_poll();
	}
	/* Whatever was said, each datagram leaves or is given up. */
	for (uint16_t nb_done = 0, nb_waits = 0; nb_done < nb_posted; nb_waits++) {
		REQUIRE(nb_waits < 10 * MOST_DATAGRAMS);
		device_pass_time(30);
		nb_done += rte_rdma_cq_poll(device.cq, completions, MOST_DATAGRAMS);
	}
	REQUIRE(rte_rdma_qp_destroy(qp) == 0 && rte_rdma_ah_destroy(peers[0]) == 0 &&
		rte_rdma_ah_destroy(peers[1]) == 0);
	device_end();
	return 0;
}
