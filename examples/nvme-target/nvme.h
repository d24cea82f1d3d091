/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef NVME_H
#define NVME_H

/* The parts of NVM Express 1.3 and NVMe over Fabrics 1.0 that the target speaks. */

#include <assert.h>
#include <stdint.h>

#include <rte_byteorder.h>

enum {
	NVME_PORT = 4420,
	NVME_VERSION_1_3 = 0x10300,
	NVME_NQN_MAX = 223,
	NVME_ANY_CONTROLLER = 0xffff,
};

#define NVME_ALL_NAMESPACES UINT32_MAX

/* The private data of a connection request, and of its acceptance or rejection. */
struct nvme_rdma_request {
	rte_le16_t recfmt, qid, hrqsize, hsqsize;
};

struct nvme_rdma_answer {
	rte_le16_t recfmt;
	rte_le16_t crqsize_or_status;
};

enum nvme_rdma_status {
	NVME_RDMA_INVALID_RECFMT = 2,
	NVME_RDMA_INVALID_QID = 3,
	NVME_RDMA_INVALID_HSQSIZE = 4,
	NVME_RDMA_NO_RESOURCES = 6,
};

struct nvme_command {
	uint8_t opcode;
	uint8_t flags;
	rte_le16_t id;
	union {
		rte_le32_t nsid;
		uint8_t fctype;
	};
	uint8_t unused[16];
	rte_le64_t sgl_addr;
	rte_le64_t sgl; /* From the lowest byte: three of length, four of key, one of type. */
	rte_le32_t cdw10, cdw11, cdw12, cdw13, cdw14, cdw15;
};

struct nvme_response {
	rte_le64_t result;
	rte_le16_t sq_head, sq_id, id;
	rte_le16_t status; /* An enum nvme_status, shifted left by one. */
};

enum {
	NVME_FUSED = 0x03, /* In the flags. */
	NVME_FROM_HOST = 0x01, /* In an opcode or fctype: the way that its data goes. */
	NVME_SGL_KEYED = 0x40,
	NVME_SGL_KEYED_INVALIDATE = 0x4f,
	NVME_SGL_KEY_SHIFT = 24,
	NVME_SGL_TYPE_SHIFT = 56,
};

enum nvme_opcode {
	NVME_FLUSH = 0x00,
	NVME_WRITE = 0x01,
	NVME_READ = 0x02,

	NVME_GET_LOG_PAGE = 0x02,
	NVME_IDENTIFY = 0x06,
	NVME_ABORT = 0x08,
	NVME_SET_FEATURES = 0x09,
	NVME_GET_FEATURES = 0x0a,
	NVME_ASYNC_EVENT_REQUEST = 0x0c,
	NVME_KEEP_ALIVE = 0x18,

	NVME_FABRICS = 0x7f,
};

enum nvme_fctype {
	NVME_PROPERTY_SET = 0x00,
	NVME_CONNECT = 0x01,
	NVME_PROPERTY_GET = 0x04,
};

enum nvme_property {
	NVME_CAP = 0x00,
	NVME_VS = 0x08,
	NVME_CC = 0x14,
	NVME_CSTS = 0x1c,
};

enum {
	NVME_CC_ENABLE = 1 << 0,
	NVME_CC_SHUTDOWN = 3 << 14,
	NVME_CSTS_READY = 1 << 0,
	NVME_CSTS_SHUT_DOWN = 2 << 2,
};

/* The type of a status is above its low byte. */
enum nvme_status {
	NVME_SUCCESS = 0x000,
	NVME_INVALID_OPCODE = 0x001,
	NVME_INVALID_FIELD = 0x002,
	NVME_INVALID_NAMESPACE = 0x00b,
	NVME_SEQUENCE_ERROR = 0x00c,
	NVME_INVALID_SGL_LENGTH = 0x00f,
	NVME_INVALID_SGL_TYPE = 0x011,
	NVME_LBA_OUT_OF_RANGE = 0x080,
	NVME_CAPACITY_EXCEEDED = 0x081,
	NVME_TOO_MANY_EVENT_REQUESTS = 0x105,
	NVME_INVALID_LOG_PAGE = 0x109,
	NVME_NOT_CHANGEABLE = 0x10e,
	NVME_INCOMPATIBLE_FORMAT = 0x180,
	NVME_CONTROLLER_BUSY = 0x181,
	NVME_INVALID_PARAMETER = 0x182,
	NVME_WRITE_FAULT = 0x280,
	NVME_READ_ERROR = 0x281,
	NVME_DO_NOT_RETRY = 0x4000,
};

struct nvme_connect_data {
	uint8_t hostid[16];
	rte_le16_t cntlid;
	uint8_t unused0[238];
	char subnqn[256];
	char hostnqn[256];
	uint8_t unused1[256];
};

/* The two that Identify gives. Each gap is named for the offset at which it starts. */
struct nvme_controller_identity {
	uint8_t at0[4];
	char sn[20], mn[40], fr[8];
	uint8_t at72[4];
	uint8_t cmic, mdts;
	rte_le16_t cntlid;
	rte_le32_t ver;
	uint8_t at84[176];
	uint8_t frmw;
	uint8_t at261[59];
	rte_le16_t kas;
	uint8_t at322[190];
	uint8_t sqes, cqes;
	rte_le16_t maxcmd;
	rte_le32_t nn;
	uint8_t at520[5];
	uint8_t vwc;
	uint8_t at526[10];
	rte_le32_t sgls;
	uint8_t at540[228];
	char subnqn[256];
	uint8_t at1024[768];
	rte_le32_t ioccsz, iorcsz;
	uint8_t at1800[3];
	uint8_t msdbd;
	uint8_t at1804[2292];
};

struct nvme_namespace_identity {
	rte_le64_t nsze, ncap, nuse;
	uint8_t at24[6];
	uint8_t nmic;
	uint8_t at31[73];
	uint8_t nguid[16];
	uint8_t at120[10];
	uint8_t lbads; /* Of the first format. */
	uint8_t at131[3965];
};

static_assert(sizeof(struct nvme_command) == 64 && sizeof(struct nvme_response) == 16 &&
		      sizeof(struct nvme_connect_data) == 1024 &&
		      sizeof(struct nvme_controller_identity) == 4096 &&
		      sizeof(struct nvme_namespace_identity) == 4096,
	      "the sizes on the wire");

#endif /* NVME_H */
