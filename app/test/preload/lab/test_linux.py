# SPDX-License-Identifier: BSD-3-Clause
"""Stock programs on our engine against the same programs on Linux's Soft-RoCE."""

from harness.case import ROLES, for_each
from harness.control import wait_for
from harness.frame import Cm, Op
from harness.network import IPV4, LINUX, OURS
from harness.paths import RDMA_RUN
from harness.programs import ProgramCase
from harness.wire import ip
from preload.readiness import is_listening

NB_ROUNDS = 10
SIZE = 20001
GROUP = "239.1.2.3"
PERFTEST_PORT = 18515


class Stock(ProgramCase):
    def start_our_side(self):
        super().start_our_side()
        ip(f"address replace {IPV4.interface_address(OURS)} dev {OURS}")

    def launch(self, command, device=f"--iface {OURS}"):
        # Its messages would land in the middle of its buffered output.
        with self.log.with_suffix(".errors").open("w") as errors:
            return self.start_logged([RDMA_RUN, *device.split(), *command.split()], errors)

    def converse(self, server, client, tcp_port=None):
        """Both are commands for an address. Returns the client's output and the server's."""
        if self.initiator == LINUX:
            ours = self.launch(server.format(IPV4.address(OURS)))
            wait_for("our server", lambda: is_listening(ours.pid, tcp_port) or ours.poll())
            theirs = self.start_in_guest(client.format(IPV4.address(OURS)))
            return [self.finish_in_guest(theirs), self.finish(ours)]
        theirs = self.start_in_guest(server.format(IPV4.address(LINUX)))
        listing = "ss -ltn" if tcp_port else "rdma resource show cm_id"
        wait_for("the guest's server", lambda: "LISTEN" in self.linux.run(listing))
        ours = self.launch(client.format(IPV4.address(LINUX)))
        return [self.finish(ours), self.finish_in_guest(theirs)]

    def sent(self, **fields):
        """How many such frames the client sent."""
        return len({passage.sent.psn for passage in self.wire.passages()
                    if passage.sender == self.initiator and passage.sent.is_roce
                    and all(getattr(passage.sent, name) == value
                            for name, value in fields.items())})


@for_each(initiator=ROLES)
class Programs(Stock):
    def test_rping(self):
        options = f"-a {{}} -C {NB_ROUNDS} -S {SIZE} -V -v"
        self.assert_rounds(self.converse(f"rping -s {options}", f"rping -c {options}"),
                           NB_ROUNDS, SIZE)

    def write_bw(self, options, tcp_port=None):
        command = f"ib_write_bw -F -s {SIZE} -n {NB_ROUNDS} {options}"
        for output in self.converse(command, command + " {}", tcp_port):
            self.assertRegex(output, rf"(?m)^ {SIZE}\s+{NB_ROUNDS}\s+[\d.]+")
        self.assertEqual(self.sent(op=Op.WRITE_LAST), NB_ROUNDS)

    def test_write_bw(self):
        self.write_bw("", PERFTEST_PORT)

    def test_write_bw_by_cm(self):
        self.write_bw("-R")
        self.assertGreater(self.sent(cm=Cm.RTU), 0)


@for_each(initiator=ROLES)
class Multicast(Stock):
    def mckey(self, device):
        """The receiver ends once it has all the datagrams."""
        sender = f"mckey -m {GROUP} -C {NB_ROUNDS} -S 1000 -s"
        receiver = "stdbuf -oL " + sender.removesuffix(" -s")
        in_guest = f" -b {IPV4.address(LINUX)}"
        if self.initiator == LINUX:
            ours = self.launch(receiver, device)
            wait_for("our join", lambda: "joined" in self.log.read_text() or ours.poll())
            # mckey destroys its QP without waiting, so Soft-RoCE's worker has to run first.
            theirs = self.start_in_guest(f"chrt --idle 0 {sender}{in_guest}")
        else:
            theirs = self.start_in_guest(receiver + in_guest)
            wait_for("the guest's join", lambda: "joined" in theirs.output() or theirs.has_ended())
            ours = self.launch(sender, device)
        for output in self.finish(ours), self.finish_in_guest(theirs):
            self.assertIn("data transfers complete", output)
        self.assertEqual(self.sent(qp=0xFFFFFF), NB_ROUNDS)

    def test_mckey_through_sockets(self):
        self.mckey(f"--iface {OURS}")

    def test_mckey_on_ethernet(self):
        self.mckey(f"--iface {OURS} --ip 192.0.2.101/24")
