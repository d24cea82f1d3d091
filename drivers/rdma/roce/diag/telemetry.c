/* SPDX-License-Identifier: BSD-3-Clause */

/* The /rdmadev/roce commands of rte_telemetry. */

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <rte_telemetry.h>

#include "engine/dev.h"
#include "rte_pmd_rdma_roce.h"

static int
answer(const struct rte_rdma_dev *dev, int error, const char *state, struct rte_tel_data *reply)
{
	if (error == -ENOTSUP)
		return rte_rdma_pmd_inspect_refuse(reply, "%s is not a device of rdma_roce",
						   dev->name);
	if (error == -EBUSY)
		return rte_rdma_pmd_inspect_refuse(reply, "a capture is running already");
	if (error == -ENOENT)
		return rte_rdma_pmd_inspect_refuse(reply, "no capture is running");
	if (error == -EAGAIN)
		return rte_rdma_pmd_inspect_refuse(reply, "the reader is behind; ask again");
	if (error == -ENXIO)
		return rte_rdma_pmd_inspect_refuse(reply, "start the FIFO's reader first");
	if (error != 0 && error != -EPIPE)
		return rte_rdma_pmd_inspect_refuse(reply, "the capture failed: %s",
						   strerror(-error));
	rte_tel_data_start_dict(reply);
	return rte_tel_data_add_dict_string(reply, "capture", state);
}

/* The asker's folder is not ours, and a slip must not overwrite a file with our rights. */
static int
start_capture(struct rte_rdma_dev *dev, const char *path, struct rte_tel_data *reply)
{
	struct stat file;
	int fd;
	int ret;

	if (path[0] != '/')
		return rte_rdma_pmd_inspect_refuse(reply, "give DEVICE,PATH with an absolute path");
	if (stat(path, &file) == 0 && S_ISFIFO(file.st_mode))
		return answer(dev, rte_pmd_rdma_roce_capture_start(dev->dev_id, path), "running",
			      reply);
	fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	if (fd < 0)
		return rte_rdma_pmd_inspect_refuse(reply, "cannot create the file: %s",
						   strerror(errno));
	close(fd);
	ret = rte_pmd_rdma_roce_capture_start(dev->dev_id, path);
	if (ret != 0)
		unlink(path);
	return answer(dev, ret, "running", reply);
}

static int
stop_capture(struct rte_rdma_dev *dev, const char *rest __rte_unused, struct rte_tel_data *reply)
{
	return answer(dev, rte_pmd_rdma_roce_capture_stop(dev->dev_id), "stopped", reply);
}

static int
run_start(const char *name __rte_unused, const char *params, struct rte_tel_data *reply)
{
	return rte_rdma_pmd_inspect(params, start_capture, reply);
}

static int
run_stop(const char *name __rte_unused, const char *params, struct rte_tel_data *reply)
{
	return rte_rdma_pmd_inspect(params, stop_capture, reply);
}

RTE_INIT(roce_telemetry_register)
{
	rte_telemetry_register_cmd(
		"/rdmadev/roce/capture_start", run_start,
		"Writes all frames to a new pcapng file. Parameters: device, path");
	rte_telemetry_register_cmd("/rdmadev/roce/capture_stop", run_stop,
				   "Ends the capture. Parameters: device");
}
