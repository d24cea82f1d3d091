/* SPDX-License-Identifier: BSD-3-Clause */

/*
 * What scripts ask the kernel about a device: `rdma dev`, `rdma link` and fixed facts in sysfs.
 * The answers need no core.
 */

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <unistd.h>

#include <infiniband/verbs.h>
#include <linux/netlink.h>
#include <rdma/rdma_netlink.h>

#include "engine/env.h"
#include "front/front.h"

#define SYSFS "/sys/class/infiniband/" PRELOAD_DEVICE_NAME "/"
#define PHYS_DISABLED 3
#define PHYS_LINK_UP 5

/* Under other names, as the C library declares them with attributes and unions of its own. */
int preload_open(const char *path, int flags, ...) __asm__("open");
int preload_socket(int domain, int type, int protocol) __asm__("socket");
ssize_t preload_sendto(int fd, const void *data, size_t size, int flags, const struct sockaddr *to,
		       socklen_t to_size) __asm__("sendto");

static struct {
	__typeof__(preload_open) *open;
	__typeof__(preload_socket) *socket;
	__typeof__(preload_sendto) *sendto;
} next;

/* Not only when they are needed, as a signal handler may be the first to call one. */
__attribute__((constructor)) static void
find_next(void)
{
	next.open = dlsym(RTLD_NEXT, "open");
	next.socket = dlsym(RTLD_NEXT, "socket");
	next.sendto = dlsym(RTLD_NEXT, "sendto");
}

#define NEXT(call) (next.call != NULL ? next.call : (find_next(), next.call))

static const char *
text_of(const char *path)
{
	static const char *const files[][2] = {
		{SYSFS "node_type", "1: CA\n"},
		{SYSFS "ports/1/link_layer", "Ethernet\n"},
		{SYSFS "ports/1/pkeys/0", "0xffff\n"},
	};

	for (size_t i = 0; path != NULL && i < sizeof(files) / sizeof(files[0]); i++)
		if (strcmp(path, files[i][0]) == 0)
			return files[i][1];
	return NULL;
}

int
preload_open(const char *path, int flags, ...)
{
	const char *text = (flags & O_ACCMODE) == O_RDONLY ? text_of(path) : NULL;
	unsigned int mode = 0;
	va_list args;
	int fd;

	va_start(args, flags);
	if ((flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE)
		mode = va_arg(args, unsigned int);
	va_end(args);
	if (text == NULL)
		return NEXT(open)(path, flags, mode);
	fd = memfd_create(PRELOAD_DEVICE_NAME, (flags & O_CLOEXEC) != 0 ? MFD_CLOEXEC : 0);
	if (fd < 0 || pwrite(fd, text, strlen(text), 0) >= 0)
		return fd;
	close(fd);
	return -1;
}

/* Libraries and DPDK's drivers use the same protocol for the machine's own devices. */
static bool
is_rdma_tool(void)
{
	return strcmp(program_invocation_short_name, "rdma") == 0;
}

/* Every kernel has this protocol, and lets a socket of it write to itself. */
int
preload_socket(int domain, int type, int protocol)
{
	const bool is_ours = domain == AF_NETLINK && protocol == NETLINK_RDMA && is_rdma_tool();

	return NEXT(socket)(domain, type, is_ours ? NETLINK_USERSOCK : protocol);
}

/* A message, and the one that ends the answer. */
struct answer {
	_Alignas(struct nlmsghdr) char bytes[512];
	struct nlmsghdr *last;
};

static void *
extend(struct answer *answer, size_t size)
{
	void *end = (char *)answer->last + answer->last->nlmsg_len;

	answer->last->nlmsg_len += NLMSG_ALIGN(size);
	return end;
}

static void
begin(struct answer *answer, uint16_t type, const struct nlmsghdr *request)
{
	answer->last = answer->last != NULL ? extend(answer, 0) : (void *)answer->bytes;
	*answer->last = (struct nlmsghdr){NLMSG_HDRLEN, type, .nlmsg_seq = request->nlmsg_seq};
}

static void
add(struct answer *answer, uint16_t type, const void *value, size_t size)
{
	struct nlattr *attribute = extend(answer, NLA_HDRLEN + size);

	*attribute = (struct nlattr){(uint16_t)(NLA_HDRLEN + size), type};
	memcpy(attribute + 1, value, size);
}

#define ADD(answer, name, type, value) \
	add(answer, RDMA_NLDEV_ATTR_##name, &(type){value}, sizeof(type))

static const char *
interface_name(void)
{
	const char *device = getenv(PRELOAD_ENV_DEVICE);
	const bool is_default = device != NULL ? strcmp(device, PRELOAD_LOOPBACK_DEVICE) == 0 :
						 getenv(PRELOAD_ENV_EAL) == NULL;

	return is_default ? "lo" : getenv(PRELOAD_ENV_IFACE);
}

/* Only a core would know the state of a device that is on no interface. */
static void
describe_port(struct answer *answer, int fd)
{
	const char *name = interface_name();
	struct ifreq link = {0};
	bool is_up;

	if (name == NULL || strlen(name) >= sizeof(link.ifr_name))
		return;
	memcpy(link.ifr_name, name, strlen(name));
	is_up = ioctl(fd, SIOCGIFFLAGS, &link) == 0 && (link.ifr_flags & IFF_RUNNING) != 0;
	ADD(answer, PORT_STATE, uint8_t, is_up ? IBV_PORT_ACTIVE : IBV_PORT_DOWN);
	ADD(answer, PORT_PHYS_STATE, uint8_t, is_up ? PHYS_LINK_UP : PHYS_DISABLED);
	ADD(answer, NDEV_INDEX, uint32_t, if_nametoindex(name));
	add(answer, RDMA_NLDEV_ATTR_NDEV_NAME, name, strlen(name) + 1);
}

static bool
reply(int fd, const struct nlmsghdr *request)
{
	const uint16_t type = request->nlmsg_type;
	const bool on_port = type == RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_PORT_GET);
	const bool is_known =
		on_port || type == RDMA_NL_GET_TYPE(RDMA_NL_NLDEV, RDMA_NLDEV_CMD_GET);
	struct answer answer = {0};
	struct sockaddr_nl self;
	socklen_t size = sizeof(self);

	if (is_known) {
		begin(&answer, type, request);
		ADD(&answer, DEV_INDEX, uint32_t, 0);
		add(&answer, RDMA_NLDEV_ATTR_DEV_NAME, PRELOAD_DEVICE_NAME,
		    sizeof(PRELOAD_DEVICE_NAME));
		/* For a device, that is how many it has. */
		ADD(&answer, PORT_INDEX, uint32_t, 1);
		if (on_port)
			describe_port(&answer, fd);
		else
			ADD(&answer, DEV_NODE_TYPE, uint8_t, IBV_NODE_CA);
	}
	begin(&answer, NLMSG_ERROR, request);
	*(struct nlmsgerr *)extend(&answer, sizeof(struct nlmsgerr)) =
		(struct nlmsgerr){is_known ? 0 : -EOPNOTSUPP, *request};
	answer.last->nlmsg_flags = NLM_F_CAPPED;
	return getsockname(fd, (struct sockaddr *)&self, &size) == 0 &&
	       NEXT(sendto)(fd, answer.bytes, (char *)extend(&answer, 0) - answer.bytes, 0,
			    (struct sockaddr *)&self, size) >= 0;
}

ssize_t
preload_sendto(int fd, const void *data, size_t size, int flags, const struct sockaddr *to,
	       socklen_t to_size)
{
	socklen_t option_size = sizeof(int);
	int protocol;

	if (to == NULL || to_size != sizeof(struct sockaddr_nl) || size < NLMSG_HDRLEN ||
	    to->sa_family != AF_NETLINK || !is_rdma_tool() ||
	    getsockopt(fd, SOL_SOCKET, SO_PROTOCOL, &protocol, &option_size) != 0 ||
	    protocol != NETLINK_USERSOCK)
		return NEXT(sendto)(fd, data, size, flags, to, to_size);
	return reply(fd, data) ? (ssize_t)size : -1;
}
