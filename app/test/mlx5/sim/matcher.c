/* SPDX-License-Identifier: BSD-3-Clause */

/* The matchers and flows of mlx5dv, which match in the NIC's format. Only default misses. */

#include <rdma/ib_user_ioctl_cmds.h>
#include <rdma/mlx5_user_ioctl_cmds.h>

#include "flow.h"

#define OUTER_HEADERS_ONLY 1
#define OUTER_HEADERS_SIZE 64

/* Offsets in fte_match_set_lyr_2_4. */
enum {
	AT_SOURCE_MAC = 0,
	AT_ETHER_TYPE = 6,
	AT_DEST_MAC = 8,
	AT_TAG = 14,
	AT_PROTOCOL = 16,
	AT_TAG_KINDS = 18,
	AT_SOURCE_IP = 32,
	AT_DEST_IP = 48,
};

struct matcher {
	struct object base;
	uint16_t priority;
	uint8_t mask[OUTER_HEADERS_SIZE];
};

static struct ib_uverbs_attr *
find(struct ib_uverbs_ioctl_hdr *header, uint16_t id)
{
	for (unsigned int i = 0; i < header->num_attrs; i++)
		if (header->attrs[i].attr_id == id)
			return &header->attrs[i];
	return NULL;
}

/* Returns false if it is missing or too long. A short value lies in the attribute itself. */
static bool
copy_in(struct ib_uverbs_ioctl_hdr *header, uint16_t id, void *to, size_t room)
{
	const struct ib_uverbs_attr *attr = find(header, id);

	if (attr == NULL || attr->len > room)
		return false;
	memcpy(to, attr->len <= sizeof(attr->data) ? &attr->data : pointer_of(attr->data),
	       attr->len);
	return true;
}

static int
create_matcher(struct context *context, struct ib_uverbs_ioctl_hdr *header)
{
	struct matcher given = {0}, *matcher;
	uint8_t criteria = 0;

	if (!copy_in(header, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_MASK, given.mask,
		     sizeof(given.mask)) ||
	    !copy_in(header, MLX5_IB_ATTR_FLOW_MATCHER_FLOW_TYPE, &given.priority,
		     sizeof(given.priority)) ||
	    !copy_in(header, MLX5_IB_ATTR_FLOW_MATCHER_MATCH_CRITERIA, &criteria,
		     sizeof(criteria)) ||
	    criteria != OUTER_HEADERS_ONLY)
		return EINVAL;
	matcher = object_create(context, OBJECT_MATCHER, sizeof(*matcher), NULL);
	if (matcher == NULL)
		return ENOMEM;
	given.base = matcher->base;
	*matcher = given;
	find(header, MLX5_IB_ATTR_FLOW_MATCHER_CREATE_HANDLE)->data = matcher->base.handle;
	return 0;
}

/* The NIC has an IPv4 address in the last four bytes of the field. */
static struct fields
fields_of(const uint8_t *bytes, bool is_ipv4)
{
	const size_t skipped = is_ipv4 ? 12 : 0;
	struct fields fields = {
		.has_customer_tag = bytes[AT_TAG_KINDS] >> 7,
		.protocol = bytes[AT_PROTOCOL],
	};

	memcpy(fields.source_mac, &bytes[AT_SOURCE_MAC], ETH_ALEN);
	memcpy(fields.ether_type, &bytes[AT_ETHER_TYPE], sizeof(fields.ether_type));
	memcpy(fields.dest_mac, &bytes[AT_DEST_MAC], ETH_ALEN);
	memcpy(fields.tag, &bytes[AT_TAG], sizeof(fields.tag));
	memcpy(fields.source, &bytes[AT_SOURCE_IP + skipped], sizeof(fields.source) - skipped);
	memcpy(fields.dest, &bytes[AT_DEST_IP + skipped], sizeof(fields.dest) - skipped);
	return fields;
}

static int
create_flow(struct context *context, struct ib_uverbs_ioctl_hdr *header)
{
	struct matcher *matcher = object_find(context, OBJECT_MATCHER,
					      find(header, MLX5_IB_ATTR_CREATE_FLOW_MATCHER)->data);
	struct flow_request request = {.action = FLOW_PASS};
	uint8_t value[OUTER_HEADERS_SIZE] = {0};
	uint64_t flags = 0;
	uint32_t handle = 0;
	bool is_ipv4;
	int error;

	if (sim.raw.lacks_net_raw)
		return EPERM;
	if (matcher == NULL ||
	    !copy_in(header, MLX5_IB_ATTR_CREATE_FLOW_MATCH_VALUE, value, sizeof(value)))
		return EINVAL;
	if (!copy_in(header, MLX5_IB_ATTR_CREATE_FLOW_FLAGS, &flags, sizeof(flags)) ||
	    flags != MLX5_IB_ATTR_CREATE_FLOW_FLAGS_DEFAULT_MISS)
		return EOPNOTSUPP;
	is_ipv4 = (value[AT_ETHER_TYPE] << 8 | value[AT_ETHER_TYPE + 1]) == ETHERTYPE_IP;
	request.match =
		(struct match){fields_of(value, is_ipv4), fields_of(matcher->mask, is_ipv4)};
	request.priority = matcher->priority;
	request.names_group = (value[AT_DEST_MAC] & matcher->mask[AT_DEST_MAC] & 1) != 0;
	request.used = &matcher->base;
	error = flow_add(context, &request, &handle);
	find(header, MLX5_IB_ATTR_CREATE_FLOW_HANDLE)->data = handle;
	return error;
}

int
matcher_ioctl(struct context *context, struct ib_uverbs_ioctl_hdr *header)
{
	const bool is_matcher = header->object_id == MLX5_IB_OBJECT_FLOW_MATCHER;

	if (is_matcher && header->method_id == MLX5_IB_METHOD_FLOW_MATCHER_DESTROY)
		return object_destroy(context, OBJECT_MATCHER, (uint32_t)header->attrs[0].data,
				      NULL);
	if (!is_matcher && (header->object_id != UVERBS_OBJECT_FLOW ||
			    header->method_id != MLX5_IB_METHOD_CREATE_FLOW))
		return EPROTONOSUPPORT;
	if (context->dead)
		return EIO;
	return is_matcher ? create_matcher(context, header) : create_flow(context, header);
}
