/* SPDX-License-Identifier: BSD-3-Clause */

/* The CPUs, hugepages and limits, as Linux reports them. */

#include <linux/capability.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

#include "base/system.h"
#include "doctor/finding.h"
#include "doctor/machine.h"

#define ENOUGH_HUGEPAGE_MB 512

static void
check_hugepages(void)
{
	unsigned long long free_mb = free_hugepage_bytes(HUGEPAGES) >> 20;

	if (free_mb >= ENOUGH_HUGEPAGE_MB) {
		finding(VERDICT_OK, "hugepages", "%llu MiB free", free_mb);
		return;
	}
	finding(VERDICT_WARN, "hugepages",
		"%llu MiB free; physical ports need them, and virtual ports do not", free_mb);
	cure("as root, dpdk-hugepages.py -p 2M --setup 1G, or sysctl vm.nr_hugepages=512");
}

static bool
may_lock_any_memory(void)
{
	char mask[32], map[64];

	/* Inside a user namespace the capability does not lift the limit. */
	if (read_setting("/proc/self/uid_map", "", map, sizeof(map)) &&
	    strstr(map, "4294967295") == NULL)
		return false;
	return read_setting("/proc/self/status", "CapEff", mask, sizeof(mask)) &&
	       (strtoull(mask, NULL, 16) >> CAP_IPC_LOCK & 1) != 0;
}

static void
check_memlock(void)
{
	struct rlimit limit = {0};

	getrlimit(RLIMIT_MEMLOCK, &limit);
	if (limit.rlim_cur == RLIM_INFINITY || may_lock_any_memory()) {
		finding(VERDICT_OK, "memlock", "%s",
			limit.rlim_cur == RLIM_INFINITY ? "unlimited" :
							  "CAP_IPC_LOCK lifts the limit");
		return;
	}
	finding(VERDICT_WARN, "memlock",
		"%llu KiB; an RDMA NIC pins all DPDK memory for each protection domain",
		(unsigned long long)limit.rlim_cur >> 10);
	cure("ulimit -l unlimited, LimitMEMLOCK=infinity in a unit, or CAP_IPC_LOCK");
}

#if defined(RTE_ARCH_X86) || defined(RTE_ARCH_ARM64)
static bool
has_flag(const char *flags, const char *flag)
{
	size_t length = strlen(flag);

	for (const char *at = strstr(flags, flag); at != NULL; at = strstr(at + 1, flag))
		if ((at == flags || at[-1] == ' ') && (at[length] == ' ' || at[length] == '\0'))
			return true;
	return false;
}

static const struct {
	const char *flags[2];
	const char *use;
} features[] = {
#ifdef RTE_ARCH_X86
#define FLAGS_KEY "flags"
	{{"avx2", "pclmulqdq"}, "the software driver's fast ICRC"},
	{{"constant_tsc", "nonstop_tsc"}, "steady timers and measurements"},
#else
#define FLAGS_KEY "Features"
	{{"crc32", "pmull"}, "the software driver's fast ICRC"},
#endif
};

static void
check_features(void)
{
	char flags[8192] = "";

	read_setting("/proc/cpuinfo", FLAGS_KEY, flags, sizeof(flags));
	for (size_t i = 0; i < RTE_DIM(features); i++) {
		const char *const *both = features[i].flags;

		if (has_flag(flags, both[0]) && has_flag(flags, both[1])) {
			finding(VERDICT_OK, "cpu", "has %s and %s, for %s", both[0], both[1],
				features[i].use);
			continue;
		}
		finding(VERDICT_WARN, "cpu", "lacks %s, for %s", both[has_flag(flags, both[0])],
			features[i].use);
		cure("give a virtual machine the host's CPU (QEMU: -cpu host,+invtsc), or use a "
		     "newer one");
	}
}
#else
static void
check_features(void)
{
}
#endif

static void
check_cpus(void)
{
	char path[96], governor[32];
	cpu_set_t cpus;

	sched_getaffinity(0, sizeof(cpus), &cpus);
	if (CPU_COUNT(&cpus) >= 2) {
		finding(VERDICT_OK, "cpu", "%d CPUs may be used", CPU_COUNT(&cpus));
	} else {
		finding(VERDICT_WARN, "cpu",
			"only 1 CPU may be used, so both ends of a test share it");
		cure("widen the affinity (taskset), or the container's cpuset");
	}
	snprintf(path, sizeof(path), "/sys/devices/system/cpu/cpu%d/cpufreq/scaling_governor",
		 sched_getcpu());
	if (read_setting(path, "", governor, sizeof(governor)) &&
	    strcmp(governor, "performance") != 0) {
		finding(VERDICT_WARN, "cpu", "the governor is '%s', so latencies vary", governor);
		cure("cpupower frequency-set -g performance");
	}
}

void
check_machine(void)
{
	check_cpus();
	check_features();
	check_hugepages();
	check_memlock();
}
