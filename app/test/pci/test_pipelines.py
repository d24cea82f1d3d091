# SPDX-License-Identifier: BSD-3-Clause
"""Applications with ordinary frames: the stock testpmd on net_rdma, and one that lends its port."""

import random
import re
import struct

from frames import Source
from harness.case import for_each
from harness.connection import DEFAULTS
from harness.control import wait_for
from harness.paths import BUILD
from harness.peer import Qp
from machine import JUMBO_MTU, PLAIN_MTU
from nic import MODELS, UIO, VFIO
from pci_case import ADDRESS, TWO_LCORES, PciCase, on_the_nic

LENDER = BUILD / "app/test/pci/port-lender"
LENDER_PORT = 7500
NB_FRAMES = 1100  # More than a NIC's transmit ring holds.


class Pipeline(PciCase):
    def setUp(self):
        super().setUp()
        self.source = Source()
        self.addCleanup(self.source.socket.close)

    def assert_frames_return(self, link_mtu):
        sizes = [60, link_mtu + 14, *random.Random(1).choices(range(60, link_mtu), k=NB_FRAMES)]
        self.assertEqual(self.source.exchange(sizes), [])


@for_each(model=MODELS, binding=(VFIO, UIO))
class Testpmd(Pipeline):
    def test_forwards_jumbo_frames_on_four_queues_and_quits(self):
        # EAL refuses a plug-in below a folder that everyone may write to, such as /tmp.
        self.linux.run(f"[ -p /run/keys ] || {{ mkfifo /run/keys; mount --bind {BUILD} /mnt; }}")
        testpmd = self.start_on_nic(
            f"stdbuf -oL dpdk-testpmd {TWO_LCORES} -d /mnt/drivers "
            f"--vdev net_rdma0,rdma=rdma_roce0 {on_the_nic(f',mtu={JUMBO_MTU}')} -- --portmask=1 "
            "--forward-mode=macswap --rxq=4 --txq=4 --rss-udp --total-num-mbufs=4096 "
            f"--mbuf-size=9216 --max-pkt-len={JUMBO_MTU + 18} --no-mlockall <>/run/keys",
            "Press enter to exit")
        self.source.await_link()
        self.assert_frames_return(JUMBO_MTU)
        self.linux.run("echo >/run/keys")
        output = self.finish_on_nic(testpmd)
        self.assertEqual(len(re.findall(r"Forward Stats for RX Port= 0/Queue", output)), 4,
                         output)
        self.assertIn("Bye", output)
        # As when a port is stopped after EAL has freed its interrupts.
        self.assertNotRegex(output, "unregister intr cb|epoll_ctl")


@for_each(model=MODELS)
class LentPort(Pipeline):
    def await_event(self, kind):
        return wait_for(kind, lambda: self.linux.poll_events() or self.linux.take_event(kind))

    def test_soft_roce_writes_and_reads_beside_the_applications_frames(self):
        data = random.Random(1).randbytes(600_000)
        lender = self.start_on_nic(f"{LENDER} {on_the_nic(',shared=1')}", "listening")
        self.source.await_link()
        [record] = self.linux.call_resolving("connect", type="rc", address=ADDRESS,
                                             port=LENDER_PORT, **DEFAULTS)
        qp = Qp(self.linux, record)
        address, rkey = struct.unpack_from("=2Q", self.await_event("connected").data)
        self.linux.put(0, data + bytes(len(data)))
        qp.post_send(*(dict(opcode=opcode, offset=offset, length=len(data), address=address,
                            rkey=rkey) for opcode, offset in (("write", 0), ("read", len(data)))))
        self.assert_frames_return(PLAIN_MTU)
        self.assertEqual([done.result for done in qp.sends(2)], ["success"] * 2)
        self.assertTrue(self.linux.get(len(data), len(data)) == data)
        qp.call("disconnect")
        self.assertRegex(self.finish_on_nic(lender), "(?m)^0 mbufs are missing")
