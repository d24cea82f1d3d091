# SPDX-License-Identifier: BSD-3-Clause
"""RC requests that must fail: with the right NAK and status, and with no byte changed."""

from harness.case import ROLES, LabCase, for_each, needs_rdmadev
from harness.faults import Alter, Drop
from harness.frame import BTH_SIZE, PSN_SPACE, Op, Syndrome
from harness.network import IPV4, IPV6, VLAN

RIGHTS_BUT = {"write": "ra", "read": "wa", "fetch_add": "rw"}


class Refusal(LabCase):
    def prepare(self, opcode, length=2000):
        """A write that works, the request that will fail, and a write that will be flushed."""
        batch = self.connect(psn=PSN_SPACE - 1)
        if self.lossy:
            # Only a request: a responder in the error state need not repeat a lost NAK.
            self.inject(Drop(self.active, times=1, is_request=True, psn=0))
        batch.add("write", 8)
        bad = batch.add(opcode, operand=1) if opcode == "fetch_add" else batch.add(opcode, length)
        batch.add("write", 8)
        batch.upload()
        return batch, bad

    def check_refusal(self, batch, result, syndrome, **changes):
        good, bad, flushed = batch.operations
        batch.requester.post_send(batch.request(good), batch.request(bad, **changes),
                                  batch.request(flushed))
        self.assert_results(batch.requester.sends(3), "success", result, "flushed")
        self.assertEqual({nak.psn for nak in self.responses(batch, syndrome=syndrome)}, {0})
        self.wait_state(batch.requester, "error")
        self.wait_state(batch.responder, "error")
        batch.apply(good)
        batch.check_memory()


@for_each(initiator=ROLES, network=(IPV4, IPV6, VLAN), lossy=(False, True))
class AccessErrors(Refusal):
    def check_denied(self, batch, **changes):
        self.check_refusal(batch, "remote_access_error", Syndrome.ACCESS_ERROR, **changes)
        self.wire.mend()

    def test_wrong_key(self):
        for opcode in RIGHTS_BUT:
            batch, _ = self.prepare(opcode)
            self.check_denied(batch, rkey=batch.region.rkey ^ 1)

    def test_missing_right(self):
        for opcode, rights in RIGHTS_BUT.items():
            batch, _ = self.prepare(opcode)
            self.check_denied(batch, rkey=self.passive.expose(rights=rights).rkey)

    def test_last_byte_outside_the_region(self):
        for opcode in RIGHTS_BUT:
            batch, bad = self.prepare(opcode)
            self.check_denied(batch, rkey=self.passive.expose(bad.remote, bad.length - 1).rkey)

    def test_revoked_key(self):
        batch, _ = self.prepare("write")
        rkey = self.passive.expose().rkey
        self.passive.call("revoke", rkey=rkey)
        self.check_denied(batch, rkey=rkey)


@for_each(initiator=ROLES)
class InvalidRequests(Refusal):
    def test_misaligned_atomic(self):
        def misalign(frame):
            low_byte = frame.bth + BTH_SIZE + 7
            return frame.patched(low_byte, frame.data[low_byte] | 4).resealed()
        batch, _ = self.prepare("fetch_add")
        # Linux's library refuses to post one, so the wire has to make it.
        self.inject(Alter(self.active, misalign, op=Op.FETCH_ADD))
        self.check_refusal(batch, "remote_invalid_request", Syndrome.INVALID_REQUEST)


@for_each(initiator=ROLES, network=(IPV4, IPV6, VLAN))
class GivingUp(LabCase):
    def test_rnr_retries_run_out(self):
        batch = self.connect(rnr_retry=2)
        for _ in range(3):
            batch.add("send", 100)
        batch.post_requests()
        self.assert_results(batch.requester.sends(3), "rnr_retry_exceeded", "flushed", "flushed")
        self.assertEqual(len(self.responses(batch, is_rnr_nak=True)), 1 + 2)
        batch.check_memory()

    def test_peer_goes_silent(self):
        # Once the neighbours are known, no retry is spent on waiting for one.
        self.connect().run_one_of_each()
        batch = self.connect(timeout=14, retry_count=2)
        self.inject(Drop(self.passive, is_roce=True))
        batch.add("read", 100)
        batch.add("read", 200)
        batch.post_requests()
        self.assert_results(batch.requester.sends(2), "retry_exceeded", "flushed")
        self.deliveries(batch, 2 * (1 + 2))
        self.assertEqual(len(self.requests(batch, psn=self.settings(self.active).psn)), 1 + 2)
        batch.check_memory()


@needs_rdmadev
@for_each(mtu=(1024, 4096))
class MtuForcedByHand(LabCase):
    """Linux's QP has the other path MTU. The error and a counter name the cause."""

    def connect_unequal(self, requester_peer, responder_peer):
        qps = requester_peer.create_qp("rc"), responder_peer.create_qp("rc")
        for qp, other in (qps, reversed(qps)):
            mtu = self.mtu if qp.peer is self.ours else {1024: 4096, 4096: 1024}[self.mtu]
            self.establish(qp, other, self.settings(qp.peer, mtu=mtu))
        return self.batch(*qps)

    def check_named(self, batch):
        self.assertEqual(self.wait_event(self.ours, "qp_fatal").result, "mtu_mismatch")
        self.assert_counted("mtu_mismatches")
        batch.check_memory()

    def test_send_from_linux(self):
        batch = self.connect_unequal(self.linux, self.ours)
        batch.add("send", 9000)
        batch.post_receives()
        batch.post_requests()
        self.assert_results(batch.requester.sends(1), "remote_invalid_request")
        self.assert_results(batch.responder.receives(1), "flushed")
        self.check_named(batch)

    def test_read_from_linux(self):
        batch = self.connect_unequal(self.ours, self.linux)
        batch.add("read", 9000)
        batch.post_requests()
        self.assert_results(batch.requester.sends(1), "mtu_mismatch")
        self.check_named(batch)
