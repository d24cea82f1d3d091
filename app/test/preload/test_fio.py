# SPDX-License-Identifier: BSD-3-Clause
"""fio's rdma engine, whose jobs are forked children."""

import json

from hosts import HostsTest, OnOneHost

SIZE = 16 << 20
JOB = f"fio --name=job --ioengine=rdma --port=8998 --bs=64k --size={SIZE} --iodepth=4"


class Fio(HostsTest):
    def transfer(self, verb):
        """A client writes as far as fio knows, whichever way the data goes."""
        server = self.server.launch(f"stdbuf -oL {JOB} --rw=read")
        server.await_text("waiting for connection")
        client = self.client.launch(f"{JOB} --rw=write --hostname={self.server_ip} --verb={verb} "
                                    "--output-format=json")
        [job] = json.loads(client.expect(0).out)["jobs"]
        self.assertEqual((job["error"], job["write"]["io_bytes"], client.err), (0, SIZE, ""))
        self.assertIn("err= 0", server.expect(0).out)

    def test_write(self):
        self.transfer("write")

    def test_read(self):
        self.transfer("read")


class FioOnOneHost(OnOneHost, Fio):
    pass
