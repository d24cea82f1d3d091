/* SPDX-License-Identifier: BSD-3-Clause */

/* What sysfs says of a NIC, and what is known to go wrong on its kind. */

#include <glob.h>
#include <libgen.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <rte_pci.h>

#include "base/system.h"
#include "doctor/finding.h"
#include "doctor/nics.h"

#define PCI_DEVICES "/sys/bus/pci/devices"
#define RDMA_DEVICES "/sys/class/infiniband"
#define DEFAULT_MAX_MAP_COUNT 65530
#define DEVLINK_ROCE \
	"devlink dev param set pci/%s name enable_roce value %s cmode driverinit && " \
	"devlink dev reload pci/%s"

enum vendor {
	AMAZON = 0x1d0f,
	BROADCOM = 0x14e4,
	GOOGLE = 0x1ae0,
	INTEL = 0x8086,
	MELLANOX = 0x15b3,
	MICROSOFT = 0x1414,
};

struct nic {
	const char *name;
	char folder[PATH_MAX / 2]; /* Of its PCI function. */
	char address[NAME_MAX + 1];
	char driver[NAME_MAX + 1];
	unsigned int vendor, model;
};

/* What no setting changes. */
static const struct trap {
	enum vendor vendor;
	const char *what;
	const char *cure;
} port_traps[] =
	{
		{AMAZON,
		 "ena receives only for its own MAC address, and asks for a reset only from "
		 "rte_timer",
		 "give no mac=, and have the program call rte_timer_manage() on the lcore of the "
		 "probe"},
		{GOOGLE,
		 "gve receives only for its own MAC address, and its MTU is the VPC's, often 1460",
		 "give no mac=, and raise the VPC's MTU for path MTUs above 1024"},
		{MICROSOFT, "mana receives only for its own MAC address", "give no mac="},
},
  rdma_traps[] = {
	  {AMAZON, "EFA has no RC or UC queue pairs",
	   "use the software driver on the instance's ENA"},
	  {BROADCOM, "a QP cannot deny remote reads or writes, and the provider has no windows",
	   "put the rights on the regions"},
	  {INTEL, "a QP cannot deny remote reads or writes", "put the rights on the regions"},
	  {MICROSOFT, "MANA sends no inline data", "send from registered memory"},
};

static bool
exists(const char *folder, const char *pattern)
{
	char path[PATH_MAX];
	glob_t found;

	snprintf(path, sizeof(path), "%s/%s", folder, pattern);
	if (glob(path, 0, NULL, &found) != 0)
		return false;
	globfree(&found);
	return true;
}

static bool
says(const char *folder, const char *file, const char *word)
{
	char path[PATH_MAX], text[64];

	snprintf(path, sizeof(path), "%s/%s", folder, file);
	return read_setting(path, "", text, sizeof(text)) && strstr(text, word) != NULL;
}

static unsigned int
number_in(const char *folder, const char *file)
{
	char path[PATH_MAX], text[32] = "0";

	snprintf(path, sizeof(path), "%s/%s", folder, file);
	read_setting(path, "", text, sizeof(text));
	return (unsigned int)strtoul(text, NULL, 0);
}

static void
name_link(const char *folder, const char *link, char name[NAME_MAX + 1])
{
	char path[PATH_MAX], target[PATH_MAX];

	snprintf(path, sizeof(path), "%s/%s", folder, link);
	snprintf(name, NAME_MAX + 1, "%s", realpath(path, target) != NULL ? basename(target) : "");
}

/* Returns false if its folder is not a PCI function's. */
static bool
identify(struct nic *nic)
{
	nic->vendor = number_in(nic->folder, "vendor");
	nic->model = number_in(nic->folder, "device");
	name_link(nic->folder, ".", nic->address);
	name_link(nic->folder, "driver", nic->driver);
	if (nic->vendor != 0)
		finding(VERDICT_OK, "nic", "%s: is %04x:%04x%s, under %s", nic->name, nic->vendor,
			nic->model, exists(nic->folder, "physfn") ? ", a VF" : "",
			nic->driver[0] != '\0' ? nic->driver : "no driver");
	return nic->vendor != 0;
}

static void
check_traps(const struct nic *nic, const struct trap *traps, size_t nb_traps)
{
	for (size_t i = 0; i < nb_traps; i++) {
		if (traps[i].vendor != nic->vendor)
			continue;
		finding(VERDICT_WARN, "nic", "%s: %s", nic->name, traps[i].what);
		cure("%s", traps[i].cure);
	}
	if (!exists(nic->folder, "physfn"))
		return;
	finding(VERDICT_WARN, "nic",
		"%s: a VF gets frames for other MAC addresses only if its host trusts it",
		nic->name);
	cure("for mac= or promiscuous raw frames, on the host: ip link set PF vf N trust on "
	     "spoofchk off");
}

static void
check_binding(const struct nic *nic)
{
	const bool has_uio = strstr(nic->driver, "uio") != NULL;
	const bool is_bound = has_uio || strcmp(nic->driver, "vfio-pci") == 0;

	/* DPDK runs these through the kernel's driver. */
	if (nic->vendor == MELLANOX || nic->vendor == MICROSOFT) {
		if (exists(nic->folder, "infiniband/*"))
			return;
		finding(VERDICT_FAIL, "nic", "%s: DPDK needs its RDMA device, and it has none",
			nic->name);
		cure("leave it bound to the kernel's driver, and modprobe ib_uverbs and %s",
		     nic->vendor == MELLANOX ? "mlx5_ib" : "mana_ib");
	} else if (!is_bound) {
		finding(VERDICT_FAIL, "nic", "%s: is not bound to a driver that DPDK can use",
			nic->name);
		cure("dpdk-devbind.py -b vfio-pci %s, which takes its interface from the kernel",
		     nic->address);
	} else if (has_uio) {
		finding(VERDICT_WARN, "nic",
			"%s: uio gives no receive interrupts, so sleeping workers poll", nic->name);
		cure("with an IOMMU, dpdk-devbind.py -b vfio-pci %s", nic->address);
	}
}

void
check_pci_port(const char *port)
{
	char name[PCI_PRI_STR_SIZE];
	struct nic nic = {.name = name};
	struct rte_pci_addr address;

	if (port == NULL || rte_pci_addr_parse(port, &address) != 0)
		return;
	rte_pci_device_name(&address, name, sizeof(name));
	snprintf(nic.folder, sizeof(nic.folder), PCI_DEVICES "/%s", name);
	if (!identify(&nic)) {
		finding(VERDICT_FAIL, "nic", "%s: no PCI device has that address", name);
		cure("dpdk-devbind.py -s lists the NICs");
		return;
	}
	check_binding(&nic);
	/* It has a GID table only while RoCE is on. */
	if (nic.vendor == MELLANOX && exists(nic.folder, "infiniband/*/ports/*/gids/0")) {
		finding(VERDICT_FAIL, "nic",
			"%s: its own RoCE is on, and keeps UDP port 4791 from the software driver",
			name);
		cure("use it with --vdev rdma_verbs0,pci=%s; or " DEVLINK_ROCE, name, name, "false",
		     name);
	}
	check_traps(&nic, port_traps, RTE_DIM(port_traps));
}

static void
check_connectx(const struct nic *nic, const char *folder)
{
	const unsigned int nb_mappings = number_in("/proc/sys/vm", "max_map_count");

	if (!exists(folder, "ports/*/gids/0")) {
		finding(VERDICT_FAIL, "nic",
			"%s: its RoCE is off, or it is in switchdev mode; it has only raw frames",
			nic->name);
		cure(DEVLINK_ROCE "; in switchdev mode, use a VF or an SF", nic->address, "true",
		     nic->address);
	}
	if (nb_mappings != 0 && nb_mappings <= DEFAULT_MAX_MAP_COUNT) {
		finding(VERDICT_WARN, "nic",
			"%s: a QP takes memory mappings, and vm.max_map_count allows %u", nic->name,
			nb_mappings);
		cure("for more than 10,000 QPs, as root, sysctl vm.max_map_count=1048576");
	}
}

static void
check_rdma_folder(const char *folder)
{
	struct nic nic = {.name = strrchr(folder, '/') + 1};

	snprintf(nic.folder, sizeof(nic.folder), "%s/device", folder);
	if (!identify(&nic))
		return;
	if (nic.vendor == MELLANOX)
		check_connectx(&nic, folder);
	if (nic.vendor == INTEL && says(folder, "node_type", "RNIC")) {
		finding(VERDICT_WARN, "nic", "%s: it speaks iWARP, and reaches no RoCE peer",
			nic.name);
		cure("with devlink dev param set pci/%s, set enable_iwarp to false and then "
		     "enable_roce to true",
		     nic.address);
	}
	check_traps(&nic, rdma_traps, RTE_DIM(rdma_traps));
}

void
check_rdma_nic(const char *name)
{
	char pattern[PATH_MAX / 4];
	glob_t found;

	snprintf(pattern, sizeof(pattern), RDMA_DEVICES "/%s", name != NULL ? name : "*");
	if (glob(pattern, 0, NULL, &found) != 0)
		return;
	for (size_t i = 0; i < found.gl_pathc; i++)
		check_rdma_folder(found.gl_pathv[i]);
	globfree(&found);
}
