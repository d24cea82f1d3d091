/* SPDX-License-Identifier: BSD-3-Clause */

/* dpdk-testrdma --check-pcap. libpcap's buffer hides a read past a frame, so each input is one too.
 */

#include <sys/mman.h>
#include <unistd.h>

#include <rte_pmd_rdma_roce.h>

#include "base/status.h"
#include "fuzz.h"
#include "pcap/check_pcap.h"

int
LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const int fd = memfd_create("capture", 0);
	const size_t room = size % 2 == 0 ? 256 : 1 + size % 64;
	char *text = malloc(room);
	char path[32];

	REQUIRE(fd >= 0 && write(fd, data, size) == (ssize_t)size);
	snprintf(path, sizeof(path), "/proc/self/fd/%d", fd);
	REQUIRE(check_pcap_run(path) != STATUS_USAGE);
	close(fd);
	rte_pmd_rdma_roce_frame_describe(data, size, text, room);
	REQUIRE(strlen(text) < room);
	free(text);
	return 0;
}
