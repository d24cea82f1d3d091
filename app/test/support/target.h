/* SPDX-License-Identifier: BSD-3-Clause */

#ifndef TEST_SUPPORT_TARGET_H
#define TEST_SUPPORT_TARGET_H

/* The pairs of devices that a parameterised suite runs on. */

#include <cstdint>
#include <ostream>
#include <string>
#include <vector>

namespace rdma_test {

struct DeviceSpec {
	std::string name;
	std::string args;
};

/* Two devices that reach each other, or one that plays both ends. */
struct Target {
	std::string name;
	std::vector<DeviceSpec> devices;
	/* If not 0, the devices' arguments name the ports of a link called TARGET_LINK. */
	uint16_t link_queues;

	/* The devices are the software driver's, on interfaces of the kernel. */
	bool has_iface() const
	{
		return devices[0].args.find("iface=") != std::string::npos &&
		       devices[0].name.rfind("rdma_roce", 0) == 0;
	}
};

constexpr char TARGET_LINK[] = "target";

/*
 * Take the one or two RDMA devices that EAL probed from the command line as the only target, and
 * unplug them so that each case can start afresh. With none, use the built-in targets.
 */
bool choose_targets();

const std::vector<Target> &targets();

std::ostream &operator<<(std::ostream &out, const Target &target);

} // namespace rdma_test

#endif /* TEST_SUPPORT_TARGET_H */
