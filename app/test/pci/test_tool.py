# SPDX-License-Identifier: BSD-3-Clause
"""dpdk-testrdma listens on the NIC, and another on the host verifies transfers with it."""

import json
import re
import signal
import time

from harness.case import for_each
from harness.control import wait_for
from harness.dpdk_peer import common_arguments
from harness.paths import TESTRDMA
from machine import HOST_IFACE, JUMBO_MTU, PCI_ADDRESS, PLAIN_MTU
from nic import E1000E, MODELS, UIO, VFIO, VIRTIO
from pci_case import ADDRESS, EAL_OPTIONS, INTERFACE_ADDRESS, TWO_LCORES, PciCase, on_the_nic

# Its two rings are locked in memory, of which a user may lock 8 MiB.
HOST_PORT = f"net_af_packet0,iface={HOST_IFACE},framesz=10240,blocksz=20480,framecnt=384"
HOST_ADDRESS = "192.0.2.3/24"
RDMA_TESTS = ["write-bw", "read-bw", "send-bw", "atomic-bw"]
NB_MESSAGES = 96
SIZE = 20001


def results_in(output):
    return [json.loads(line) for line in output.splitlines() if line.startswith("{")]


class Tool(PciCase):
    def listen(self, options=f"{EAL_OPTIONS} -- --ip {INTERFACE_ADDRESS}"):
        return self.start_on_nic(f"{TESTRDMA} {options} --listen --json", "listening")

    def connect(self, options, link_mtu=PLAIN_MTU):
        return self.start_logged([
            TESTRDMA, *common_arguments(), "--vdev", HOST_PORT, "--vdev",
            f"rdma_roce0,port=net_af_packet0,ip={HOST_ADDRESS},mtu={link_mtu}", "--",
            *f"--connect {ADDRESS} --verify --json {options}".split()])

    def finish_both(self, listener, client, tests):
        """Return the client's results."""
        outputs = [self.finish(client), self.finish_on_nic(listener)]
        for output in outputs:
            self.assertEqual([(result["test"], result["verified"], result["errors"])
                              for result in results_in(output)],
                             [(test, True, 0) for test in tests], output)
        self.assertEqual({result["port"] for result in results_in(outputs[1])}, {PCI_ADDRESS})
        return results_in(outputs[0])

    def transfer(self, listener, options, link_mtu=PLAIN_MTU):
        client = self.connect(f"--test {','.join(RDMA_TESTS)} --size {SIZE} --duration 10min "
                              f"--iterations {NB_MESSAGES} {options}", link_mtu)
        results = self.finish_both(listener, client, RDMA_TESTS)
        self.assertEqual({result["messages"] for result in results}, {NB_MESSAGES})
        return results

    def start_endless_reads(self):
        client = self.connect(f"--test read-bw --size {SIZE} --depth 8 --duration 10min")
        self.await_traffic()
        return client

    def await_traffic(self):
        """More frames than connecting takes."""
        before = self.nic.nb_frames_sent()
        wait_for("traffic", lambda: self.nic.nb_frames_sent() > before + 200)


@for_each(model=MODELS)
class Doctor(PciCase):
    def test_waits_for_the_link_of_a_healthy_nic(self):
        doctor = self.start_on_nic(f"{TESTRDMA} {EAL_OPTIONS} -- --ip {INTERFACE_ADDRESS} --doctor")
        output = self.finish_on_nic(doctor)
        self.assertRegex(output, rf"(?m)^ok +device .*{PCI_ADDRESS}, link up$")
        if self.model is E1000E:  # The others' drivers do not describe their queues.
            self.assertRegex(output, r"(?m)^ok +port .*MTUs up to 9216$")


@for_each(model=MODELS, binding=(VFIO, UIO))
class Transfers(Tool):
    def test_with_no_vdev_and_beside_raw_frames(self):
        results = self.transfer(self.listen(), "--with-frames")
        self.assertGreater(sum(result["frames"] for result in results), 0)

    def test_jumbo_frames_on_several_queues(self):
        device = on_the_nic(f",mtu={JUMBO_MTU},queues={self.model.nb_queues}")
        listener = self.listen(f"{TWO_LCORES} {device} --")
        self.transfer(listener, "--mtu 4096 --qps 16", JUMBO_MTU)


@for_each(model=(VIRTIO,))
class FullRings(Tool):
    """The NIC offers QEMU's software RSS, under which a ring that overflows can stall a queue."""

    def test_each_worker_goes_on_receiving_on_its_own_queue(self):
        listener = self.listen(f"{TWO_LCORES} {on_the_nic(',queues=4,rxd=64')} --")
        client = self.connect(f"--test write-bw --size {SIZE} --qps 16 --depth 4 --duration 10min")
        wait_for("many rounds of two rings",
                 lambda: min(self.nic.nb_frames_by_virtio_queue()[:2]) > 2000 or client.poll())
        client.send_signal(signal.SIGINT)
        self.finish_both(listener, client, ["write-bw"])


@for_each(model=MODELS)
class LinkFlap(Tool):
    def test_transfer_goes_on(self):
        listener = self.listen()
        client = self.start_endless_reads()
        self.nic.set_link(False)
        nb_sent, nb_offered = self.nic.nb_frames_sent(), self.nic.nb_frames_offered()
        time.sleep(0.5)
        wait_for("a request to be lost", lambda: self.nic.nb_frames_offered() > nb_offered)
        self.assertEqual(self.nic.nb_frames_sent(), nb_sent)
        self.nic.set_link(True)
        self.await_traffic()
        client.send_signal(signal.SIGINT)
        [result] = self.finish_both(listener, client, ["read-bw"])
        self.assertGreater(result["retransmits"], 0)


@for_each(model=MODELS, binding=(VFIO, UIO))
class Unplugging(Tool):
    def test_listener_lets_go_and_says_why(self):
        listener = self.listen()
        client = self.start_endless_reads()
        self.nic.start_unplugging()
        self.nic.await_unplugged()
        client.kill()
        wait_for("its error", lambda: re.search("dpdk-testrdma: .*\n", listener.output()))
        self.assertRegex(listener.output(), "(?s)port 0 has been removed.*: the link is down")
        # DPDK's e1000 driver takes most of a minute to stop a NIC that has gone, in testpmd too.
        if (self.model, self.binding) != (E1000E, UIO):
            self.finish_on_nic(listener, 1)
