/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef MLX5_SIM_H
#define MLX5_SIM_H

/*
 * Controls the simulated ConnectX of the calling process; see doc/contributing/simulator.md.
 * Link with the Meson dependency mlx5_sim, and run under on-simulator. Any thread may call.
 */

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

/* While manual, the NIC moves only in mlx5_sim_step(). on-simulator --manual starts it so. */
void mlx5_sim_set_manual(bool manual);

/* Run the NIC until it has nothing to do but wait. All its data path runs inside this call. */
void mlx5_sim_step(void);

enum mlx5_sim_queue {
	MLX5_SIM_SQ,
	MLX5_SIM_RQ,
	MLX5_SIM_SRQ,
};

struct mlx5_sim_wqe {
	enum mlx5_sim_queue queue;
	uint32_t qp_num;
	uint16_t index; /* The queue's counter, or the slot of an SRQ. */
	const uint8_t *bytes; /* Unwrapped. */
	size_t size; /* Of a send, its 16-byte segments; of a receive, the whole stride. */
};

typedef void (*mlx5_sim_tap_t)(const struct mlx5_sim_wqe *wqe, void *arg);

/*
 * Show each WQE as the NIC takes it, valid or not; flushed ones are left out. NULL ends that.
 * The tap must call neither the simulator nor a verb.
 */
void mlx5_sim_set_tap(mlx5_sim_tap_t tap, void *arg);

enum mlx5_sim_violation {
	/* A sound driver never causes these. They are logged, and fatal with MLX5_SIM_ABORT=1. */
	MLX5_SIM_BAD_DOORBELL,
	MLX5_SIM_BAD_WQE,
	MLX5_SIM_OVERRUN,
	/* An application can cause these through any driver. MLX5_SIM_LOG=1 logs them. */
	MLX5_SIM_BAD_KEY,
	MLX5_SIM_BAD_STATE,
	MLX5_SIM_BAD_REQUEST,
	MLX5_SIM_NB_VIOLATION_KINDS
};

struct mlx5_sim_counters {
	uint64_t doorbells; /* Seen in a UAR, BlueFlame copies included. */
	uint64_t doorbells_assumed; /* Another queue's may have overwritten them. */
	uint64_t blueflame_copies;
	uint64_t cq_arms;
	uint64_t send_wqes;
	uint64_t recv_wqes;
	uint64_t cqes;
	uint64_t scattered_32; /* CQEs that carry their payload. */
	uint64_t scattered_64;
	uint64_t frames_sent;
	uint64_t frames_delivered; /* Each copy counts. */
	uint64_t frames_to_kernel; /* No flow took them for itself. */
	uint64_t failed_commands; /* By mlx5_sim_faults::command. */
	uint64_t violations; /* Of all kinds. */
	uint64_t violations_of[MLX5_SIM_NB_VIOLATION_KINDS];
	char last_violation[160];
};

void mlx5_sim_counters_get(struct mlx5_sim_counters *counters);
void mlx5_sim_counters_reset(void);

/* After `nb_spared` more WQEs, one fails with this MLX5_CQE_SYNDROME_*, unless that is 0. */
struct mlx5_sim_cqe_fault {
	uint8_t syndrome;
	uint32_t nb_spared;
};

/* After `nb_spared` more commands to the kernel that destroy nothing, one fails with this. */
struct mlx5_sim_command_fault {
	int error;
	uint32_t nb_spared;
};

struct mlx5_sim_faults {
	struct mlx5_sim_cqe_fault send;
	struct mlx5_sim_cqe_fault recv;
	int registration_errno; /* Every registration fails with it. */
	bool no_flush; /* A QP in error keeps its WQEs, and reports no last WQE. */
	struct mlx5_sim_command_fault command;
	bool no_write_combining; /* As in some virtual machines: no new UAR has BlueFlame. */
};

/* Replace the faults in force. NULL clears them. */
void mlx5_sim_set_faults(const struct mlx5_sim_faults *faults);

struct mlx5_sim_raw_options {
	bool looped; /* The cable brings raw frames back. on-simulator --looped starts it so. */
	/* As ConnectX-4, for contexts opened later. on-simulator --inline-header starts it so. */
	bool needs_inline_header;
	bool lacks_net_raw; /* The process has no CAP_NET_RAW. */
	bool has_few_priorities; /* Flows have 8, as in older kernels, and not 16. */
};

void mlx5_sim_raw_options_get(struct mlx5_sim_raw_options *options);
void mlx5_sim_raw_options_set(const struct mlx5_sim_raw_options *options);

/* How many objects of all kinds the kernel holds for the process. */
uint32_t mlx5_sim_nb_objects(void);

/* The IBV_ACCESS_* bits with which the region of that key was registered; 0 if there is none. */
uint32_t mlx5_sim_region_access(uint32_t key);

/* A port that is down loses every packet. */
void mlx5_sim_set_link(bool up);

/* Open contexts get a fatal event and stay dead, with nothing flushed. */
void mlx5_sim_remove_device(void);

/* Let a removed device be opened anew. */
void mlx5_sim_restore_device(void);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif

#endif /* MLX5_SIM_H */
