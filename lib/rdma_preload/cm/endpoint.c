/* SPDX-License-Identifier: BSD-3-Clause */

/* The short way to an ID: look a name up, and make an endpoint from the result. */

#include <netdb.h>

#include "cm/cm.h"

#define RESOLVE_TIMEOUT_MS 2000

static bool
keep(const struct sockaddr *addr, socklen_t size, struct sockaddr **copy, socklen_t *copy_size)
{
	if (size == 0 || *copy != NULL)
		return true;
	*copy = malloc(size);
	if (*copy == NULL)
		return false;
	memcpy(*copy, addr, size);
	*copy_size = size;
	return true;
}

/* Returns 0, -1, or an error of getaddrinfo(). */
static int
look_up(const char *node, const char *service, struct rdma_addrinfo *result)
{
	const bool is_passive = (result->ai_flags & RAI_PASSIVE) != 0;
	const bool is_ud = result->ai_qp_type == IBV_QPT_UD || result->ai_port_space == RDMA_PS_UDP;
	const struct addrinfo hints = {
		.ai_flags = (is_passive ? AI_PASSIVE : 0) |
			    ((result->ai_flags & RAI_NUMERICHOST) != 0 ? AI_NUMERICHOST : 0),
		.ai_family = result->ai_family,
		.ai_socktype = is_ud ? SOCK_DGRAM : SOCK_STREAM,
	};
	struct addrinfo *found;
	int ret = getaddrinfo(node, service, &hints, &found);

	if (ret != 0)
		return ret;
	result->ai_family = found->ai_family;
	if (result->ai_qp_type == 0)
		result->ai_qp_type = is_ud ? IBV_QPT_UD : IBV_QPT_RC;
	if (result->ai_port_space == 0)
		result->ai_port_space = is_ud ? RDMA_PS_UDP : RDMA_PS_TCP;
	if (!keep(found->ai_addr, found->ai_addrlen,
		  is_passive ? &result->ai_src_addr : &result->ai_dst_addr,
		  is_passive ? &result->ai_src_len : &result->ai_dst_len))
		ret = -1;
	freeaddrinfo(found);
	return ret;
}

int
rdma_getaddrinfo(const char *node, const char *service, const struct rdma_addrinfo *hints,
		 struct rdma_addrinfo **res)
{
	static const struct rdma_addrinfo no_hints;
	const bool has_name = node != NULL || service != NULL;
	struct rdma_addrinfo *result;
	int ret = 0;

	if (!has_name && hints == NULL)
		return preload_result(EINVAL);
	hints = hints != NULL ? hints : &no_hints;
	if (hints->ai_family == AF_IB)
		return preload_result(EOPNOTSUPP);
	result = malloc(sizeof(*result));
	if (result == NULL)
		return -1;
	*result = (struct rdma_addrinfo){hints->ai_flags, hints->ai_family, hints->ai_qp_type,
					 hints->ai_port_space};
	if (has_name)
		ret = look_up(node, service, result);
	else if (!keep(hints->ai_dst_addr, hints->ai_dst_len, &result->ai_dst_addr,
		       &result->ai_dst_len))
		ret = -1;
	if (ret == 0 &&
	    !keep(hints->ai_src_addr, hints->ai_src_len, &result->ai_src_addr, &result->ai_src_len))
		ret = -1;
	if (ret == 0)
		*res = result;
	else
		rdma_freeaddrinfo(result);
	return ret;
}

/* Programs chain results, and add their own routes and data. */
void
rdma_freeaddrinfo(struct rdma_addrinfo *res)
{
	for (struct rdma_addrinfo *next; res != NULL; res = next) {
		next = res->ai_next;
		free(res->ai_src_addr);
		free(res->ai_dst_addr);
		free(res->ai_src_canonname);
		free(res->ai_dst_canonname);
		free(res->ai_route);
		free(res->ai_connect);
		free(res);
	}
}

static int
prepare(struct rdma_cm_id *id, const struct rdma_addrinfo *res, struct ibv_pd *pd,
	struct ibv_qp_init_attr *attr)
{
	if (res->ai_qp_type != 0 && res->ai_qp_type != (int)id->qp_type)
		return preload_result(EOPNOTSUPP);
	if (attr != NULL)
		attr->qp_type = id->qp_type;
	if ((res->ai_flags & RAI_PASSIVE) != 0) {
		id->pd = pd;
		PRELOAD_OF(id, id)->makes_qps = attr != NULL;
		if (attr != NULL)
			PRELOAD_OF(id, id)->qp_attr = *attr;
		return rdma_bind_addr(id, res->ai_src_addr);
	}
	if (rdma_resolve_addr(id, res->ai_src_addr, res->ai_dst_addr, RESOLVE_TIMEOUT_MS) != 0 ||
	    rdma_resolve_route(id, RESOLVE_TIMEOUT_MS) != 0)
		return -1;
	return attr != NULL ? rdma_create_qp(id, pd, attr) : 0;
}

int
rdma_create_ep(struct rdma_cm_id **id, struct rdma_addrinfo *res, struct ibv_pd *pd,
	       struct ibv_qp_init_attr *qp_init_attr)
{
	struct rdma_cm_id *made = NULL;
	int error;

	if (rdma_create_id(NULL, &made, NULL, (enum rdma_port_space)res->ai_port_space) != 0)
		return -1;
	if (prepare(made, res, pd, qp_init_attr) == 0) {
		*id = made;
		return 0;
	}
	error = errno;
	rdma_destroy_ep(made);
	return preload_result(error);
}

int
rdma_get_request(struct rdma_cm_id *listen, struct rdma_cm_id **id)
{
	struct preload_id *listener = PRELOAD_OF(id, listen);
	struct ibv_qp_init_attr attr = listener->qp_attr;
	struct rdma_cm_id *made;

	if (!listener->is_synchronous || listener->state != PRELOAD_ID_LISTENING)
		return preload_result(EINVAL);
	if (preload_id_conclude(listener, 0) != 0)
		return -1;
	made = listen->event->id;
	made->event = listen->event;
	listen->event = NULL;
	if (listener->makes_qps && rdma_create_qp(made, listen->pd, &attr) != 0) {
		const int error = errno;

		rdma_destroy_id(made);
		return preload_result(error);
	}
	*id = made;
	return 0;
}

void
rdma_destroy_ep(struct rdma_cm_id *id)
{
	if (id->qp != NULL)
		rdma_destroy_qp(id);
	rdma_destroy_srq(id);
	rdma_destroy_id(id);
}
