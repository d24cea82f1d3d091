/* SPDX-License-Identifier: BSD-3-Clause */

/* Which device the arguments choose, and what a probe that fails says. */

#include <sys/fsuid.h>

#include <infiniband/verbs.h>
#include <rte_pmd_rdma_verbs.h>

#include "guest.h"

#define NO_MATCH "no RDMA device that rdma_verbs drives matches"

namespace rdma_test {

/* Beside rxe0, with 192.0.2.2 on eth0. */
class Selection : public testing::Test {
protected:
	static void SetUpTestSuite()
	{
		prepare_spare({"198.51.100.1/24", "2001:db8:5::1/64"});
	}

	static std::string chosen_by(const std::string &args)
	{
		const ibv_context *context = MUST(rte_pmd_rdma_verbs_context(plug(VDEV, args)));
		std::string name = ibv_get_device_name(context->device);

		MUST(unplug(VDEV));
		return name;
	}
};

TEST_F(Selection, ByName)
{
	EXPECT_EQ(chosen_by("ibdev=rxe0"), "rxe0");
	EXPECT_EQ(chosen_by("ibdev=spare"), "spare");
	EXPECT_TRUE(contains(refusal_of("ibdev=rxe"), {"ibdev=rxe: " NO_MATCH, "rxe0", "spare"}));
}

TEST_F(Selection, ByInterface)
{
	EXPECT_EQ(chosen_by("iface=eth0"), "rxe0");
	EXPECT_EQ(chosen_by("iface=spare0"), "spare");
	EXPECT_TRUE(contains(refusal_of("iface=lo"), {"iface=lo: " NO_MATCH}));
	EXPECT_TRUE(
		contains(refusal_of("iface=eth9"), {"iface=eth9: expected a network interface"}));
}

TEST_F(Selection, ByAddress)
{
	EXPECT_EQ(chosen_by("ip=192.0.2.2"), "rxe0");
	EXPECT_EQ(chosen_by("ip=198.51.100.1"), "spare");
	EXPECT_EQ(chosen_by("ip=2001:db8:5::1"), "spare");
	EXPECT_TRUE(
		contains(refusal_of("ip=192.0.2.9"), {"expected an IP address of this machine"}));
	EXPECT_TRUE(contains(refusal_of("ip=192.0.2.2/24"), {"with no prefix length"}));
}

/* Soft-RoCE is on no bus, so this gives it the link in sysfs that a NIC has. */
TEST_F(Selection, ByPciAddress)
{
	const Change on_the_bus("mount -t tmpfs nic /sys/class/infiniband/spare/\n"
				"ln -s /sys/bus/pci/devices/0000:00:01.0 "
				"/sys/class/infiniband/spare/device",
				"umount /sys/class/infiniband/spare/");

	EXPECT_EQ(chosen_by("pci=0000:00:01.0"), "spare");
	EXPECT_EQ(chosen_by("pci=00:01.0"), "spare");
	EXPECT_TRUE(contains(refusal_of("pci=0000:00:01.1"), {NO_MATCH}));
	EXPECT_TRUE(contains(refusal_of("pci=nic"), {"pci=nic: expected a PCI address"}));
}

/* The interface of an InfiniBand port shows only in its link address, which lo is given here. */
TEST_F(Selection, ByIpoibInterface)
{
	const Change ipoib("sed -E 's/^/00:00:01:02:/; s/([0-9a-f]{2})([0-9a-f]{2})/\\1:\\2/g' "
			   "/sys/class/infiniband/spare/ports/1/gids/0 >/run/ipoib\n"
			   "mount --bind /run/ipoib /sys/class/net/lo/address",
			   "umount /sys/class/net/lo/address");

	EXPECT_EQ(chosen_by("iface=lo"), "spare");
}

TEST_F(Selection, ByPort)
{
	EXPECT_EQ(chosen_by("ibdev=spare,port=1"), "spare");
	EXPECT_EQ(chosen_by("IBDEV=spare, Iface = spare0, port=0x1"), "spare");
	EXPECT_TRUE(contains(refusal_of("ibdev=spare,port=2"), {"port=2: " NO_MATCH}));
	EXPECT_TRUE(contains(refusal_of("iface=eth0,port=2"), {NO_MATCH}));
	for (const std::string port : {"port=0", "port=256", "port=-1", "port=1x"})
		EXPECT_TRUE(
			contains(refusal_of(port), {port + ": expected a number from 1 to 255"}));
}

TEST_F(Selection, AllArgumentsMustMatch)
{
	EXPECT_EQ(chosen_by("ibdev=spare,iface=spare0,port=1"), "spare");
	EXPECT_TRUE(contains(refusal_of("ibdev=spare,iface=eth0"), {NO_MATCH}));
}

TEST_F(Selection, RefusesMalformedArguments)
{
	EXPECT_TRUE(contains(refusal_of("dev=rxe0"),
			     {"dev: unknown argument", "ibdev, pci, iface, ip and port"}));
	EXPECT_TRUE(contains(refusal_of("ibdev=rxe0,ibdev=spare"), {"expected it once"}));
	EXPECT_TRUE(contains(refusal_of("iface=eth0,ip=192.0.2.2"), {"only one of iface and ip"}));
	EXPECT_TRUE(contains(refusal_of("ibdev"), {"expected a device name"}));
}

TEST_F(Selection, WithNoArgumentsAPortThatIsUpComesFirst)
{
	{
		const Change down("ip link set spare0 down", "ip link set spare0 up");

		EXPECT_EQ(chosen_by(""), "rxe0");
	}

	const Change down("ip link set eth0 down", "ip link set eth0 up");

	EXPECT_EQ(chosen_by(""), "spare");
}

TEST_F(Selection, PortThatIsDownIsTakenWithAWarning)
{
	const Change down("ip link set spare0 down", "ip link set spare0 up");
	CapturedLog log;

	EXPECT_EQ(chosen_by("ibdev=spare"), "spare");
	EXPECT_TRUE(contains(log.take(), {"port 1 is down", "bring up its interface"}));
}

TEST_F(Selection, NoDeviceNamesTheCures)
{
	const Change hidden("mount -t tmpfs empty /dev/infiniband", "umount /dev/infiniband");

	EXPECT_TRUE(contains(refusal_of(""), {"has no RDMA device", "ib_uverbs", "/dev/infiniband",
					      "ibverbs-providers", "rdma_roce"}));
}

TEST_F(Selection, NoPermissionNamesTheFile)
{
	constexpr uid_t NOBODY = 65534;
	const Change closed("chmod 600 /dev/infiniband/uverbs0",
			    "chmod 666 /dev/infiniband/uverbs0");

	setfsuid(NOBODY);

	const std::string log = refusal_of("ibdev=rxe0");

	setfsuid(0);
	EXPECT_TRUE(contains(log, {"cannot open rxe0", "permission", "/dev/infiniband/uverbs0"}));
}

TEST_F(Selection, WithoutTheKernelsCmOnlyThatCapabilityIsMissing)
{
	const Change hidden("mv /dev/infiniband/rdma_cm /dev/infiniband/hidden",
			    "mv /dev/infiniband/hidden /dev/infiniband/rdma_cm");
	CapturedLog log;
	const Side side = open_side(plug(VDEV, "ibdev=rxe0"));

	EXPECT_TRUE(contains(log.take(), {"cannot connect by address", "rdma_ucm"}));
	EXPECT_EQ(ERRNO_OF(rte_rdma_listen(side.worker, nullptr)), ENOTSUP);

	const Side other = with_own_cq(side);

	EXPECT_TRUE(carries(establish({make_qp(side), make_qp(other)}), side.cq, other.cq));
	forget_all();
	MUST(unplug(VDEV));
}

} // namespace rdma_test
