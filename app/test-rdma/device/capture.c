/* SPDX-License-Identifier: BSD-3-Clause */

/* Starting and ending a capture, and waiting for a pipe's reader. */

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_cycles.h>
#include <rte_errno.h>
#include <rte_pmd_rdma_roce.h>

#include "base/status.h"
#include "device/capture.h"
#include "device/carrier.h"

#define LOOK_FOR_READER_US 20000

bool
capture_is_to_stdout(const char *path)
{
	return strcmp(path, "-") == 0 || strcmp(path, "/dev/stdout") == 0;
}

/* Opening a FIFO that has no reader would block, and go on blocking after a signal. */
static int
open_when_read(const char *path, bool (*gives_up)(void))
{
	for (bool has_told = false;; has_told = true) {
		int fd = open(path, O_WRONLY | O_CREAT | O_NONBLOCK | O_CLOEXEC, 0666);
		int error = errno;
		struct stat file;

		if (fd >= 0)
			return fd;
		if (error != ENXIO || stat(path, &file) != 0 || !S_ISFIFO(file.st_mode))
			return -error;
		if (gives_up())
			return -EINTR;
		if (!has_told)
			print_error("waiting for a program to read '%s'", path);
		rte_delay_us_sleep(LOOK_FOR_READER_US);
	}
}

static int
start_on_stdout(int16_t dev_id)
{
	if (isatty(STDOUT_FILENO))
		return usage_error(
			"--pcap -: standard output is a terminal; pipe it into a reader, "
			"such as wireshark -k -i -");
	if (rte_pmd_rdma_roce_capture_start(dev_id, "-") != 0)
		return STATUS_FAILED;
	/* The results must stay out of the capture. */
	dup2(STDERR_FILENO, STDOUT_FILENO);
	return STATUS_OK;
}

int
capture_start(int16_t dev_id, const char *asker, const char *path, bool (*gives_up)(void))
{
	struct rte_rdma_info info = {0};

	rte_rdma_info_get(dev_id, &info);
	if (!is_software_device(&info))
		return usage_error("%s needs an rdma_roce device, not %s", asker, info.name);
	if (capture_is_to_stdout(path))
		return start_on_stdout(dev_id);

	int fd = open_when_read(path, gives_up);

	if (fd == -EINTR)
		return failure("interrupted before anything read '%s'", path);
	if (fd < 0)
		return usage_error("%s '%s': %s", asker, path, rte_strerror(-fd));

	int error = rte_pmd_rdma_roce_capture_start(dev_id, path);

	/* Not before, or a FIFO's reader would see its end. */
	close(fd);
	if (error != 0)
		return failure("cannot start the capture: %s", rte_strerror(-error));
	return STATUS_OK;
}

int
capture_stop(int16_t dev_id, bool (*gives_up)(void))
{
	int error = rte_pmd_rdma_roce_capture_stop(dev_id);

	if (error == -EAGAIN && !gives_up())
		print_error("waiting for the capture's reader to take the rest");
	while (error == -EAGAIN && !gives_up())
		error = rte_pmd_rdma_roce_capture_stop(dev_id);
	/* A reader may leave, or be left, at any time. The driver logs what it has missed. */
	if (error != 0 && error != -EAGAIN && error != -EPIPE)
		return failure("cannot write the capture: %s", rte_strerror(-error));
	return STATUS_OK;
}
