# SPDX-License-Identifier: BSD-3-Clause
"""Habits of Linux's transport. Each case shows from the capture that the habit occurred."""

from harness.case import ROLES, LabCase, for_each, needs_rdmadev
from harness.control import wait_for
from harness.faults import Alter, Drop, Watch
from harness.frame import PSN_SPACE, Op, Syndrome
from harness.network import OURS
from harness.peer import RNR_DELAYS_US

PSN = 0x1000
READ_RESPONSES = (Op.READ_FIRST, Op.READ_MIDDLE, Op.READ_LAST, Op.READ_ONLY)


@for_each(initiator=ROLES)
class ResumedRead(LabCase):
    lossy = True

    def resume(self, lost_psn):
        """Lose one of four responses, and return the opcode that the second answer starts with."""
        batch = self.connect(psn=PSN)
        # Until the requester asks for the rest: a timeout may first make it repeat the whole.
        resumed = self.inject(Watch(self.active, op=Op.READ_REQUEST, psn=lost_psn))
        self.inject(Alter(self.passive, lambda frame: frame if resumed.count else None,
                          psn=lost_psn))
        batch.add("read", 4000)
        batch.run()
        return next(passage.sent.op for passage in self.wire.passages()
                    if passage.delivered and passage.sent.op in READ_RESPONSES
                    and passage.sent.psn == lost_psn)

    def test_from_the_middle(self):
        self.assertEqual(self.resume(PSN + 1), self.expected(Op.READ_FIRST, Op.READ_MIDDLE))

    def test_from_the_last_packet(self):
        self.assertEqual(self.resume(PSN + 3), self.expected(Op.READ_ONLY, Op.READ_LAST))

    def expected(self, from_us, from_linux):
        return from_us if self.passive.is_rdmadev else from_linux


@for_each(initiator=ROLES)
class RepeatedReadAndEmptyRequests(LabCase):
    lossy = True

    def lose_the_first_response(self, fault_of_linux, *requests):
        if not self.passive.repeats_reads_beside_empty_requests:
            self.skipTest(f"Linux 6.12: {fault_of_linux}")
        batch = self.connect(psn=PSN)
        last = self.inject(Watch(self.active, psn=PSN + len(requests) - 1))
        repeats = self.inject(Watch(self.active, op=Op.READ_REQUEST, psn=PSN))
        self.inject(Alter(self.passive,
                          lambda frame: frame if last.count and repeats.count > 1 else None,
                          op=Op.READ_ONLY))
        for opcode, size in requests:
            batch.add(opcode, size)
        batch.run()

    def test_read_is_empty(self):
        self.lose_the_first_response("duplicate_request() ignores an empty read that has a key",
                                     ("read", 0))

    def test_empty_write_follows(self):
        self.lose_the_first_response("read_reply() takes the write's length for the read's",
                                     ("read", 100), ("write", 0))


@for_each(initiator=ROLES, psn=(PSN, PSN_SPACE - 1))
class LostResponses(LabCase):
    lossy = True

    def test_later_ack_does_not_complete_a_read(self):
        batch = self.connect(psn=self.psn)
        read_psn, last_psn = (self.psn + 1) % PSN_SPACE, (self.psn + 2) % PSN_SPACE
        acked = self.inject(Watch(self.passive, op=Op.ACK, psn=last_psn))
        self.inject(Alter(self.passive, lambda frame: frame if acked.count else None,
                          op=Op.READ_ONLY))
        for opcode in ("write", "read", "write"):
            batch.add(opcode, 100)
        batch.run()
        self.assertGreaterEqual(len(self.requests(batch, op=Op.READ_REQUEST, psn=read_psn)), 2)

    def test_duplicate_send_is_acknowledged_and_not_delivered(self):
        batch = self.connect(psn=self.psn)
        self.inject(Drop(self.passive, times=1, op=Op.ACK))
        send = batch.add("send", 100)
        batch.post_receives()
        batch.responder.post_recv(batch.receive(send, tag=99))
        batch.post_requests()
        batch.finish()
        self.assertGreaterEqual(len(self.requests(batch, psn=self.psn)), 2)
        self.assertEqual(batch.responder.receives(0), [])

    def test_duplicate_atomic_gets_the_first_answer(self):
        batch = self.connect(psn=self.psn)
        self.inject(Drop(self.passive, times=2, op=Op.ATOMIC_ACK))
        batch.add("fetch_add", operand=5)
        batch.run()
        self.assertGreaterEqual(len(self.requests(batch, op=Op.FETCH_ADD)), 3)


@needs_rdmadev
@for_each(initiator=ROLES)
class DuplicateBeforeAnAtomic(LabCase):
    """Linux answers a duplicate send with a plain ACK of its latest PSN, even an atomic's.

    It also takes such an ACK for the atomic's completion, and leaves the buffer unwritten. So we
    must neither believe one nor send one.
    """

    lossy = True

    def check_answer_is_fetched(self, opcode, answer, **details):
        batch = self.connect(psn=PSN)
        repeats = self.inject(Watch(self.active, op=Op.SEND_ONLY))
        # No answer passes until the send is repeated, and then the one with the data is lost.
        self.inject(Alter(self.passive, lambda frame: frame if repeats.count > 1 else None,
                          is_roce=True))
        self.inject(Drop(self.passive, times=1, op=answer))
        batch.add("send", 100)
        batch.add(opcode, 8, **details)
        batch.run()
        return {frame.psn for frame in self.responses(batch, op=Op.ACK)}

    def test_atomic(self):
        acked = self.check_answer_is_fetched("fetch_add", Op.ATOMIC_ACK, operand=3)
        self.assertEqual(max(acked), PSN if self.passive.is_rdmadev else PSN + 1)

    def test_read(self):
        self.assertEqual(self.check_answer_is_fetched("read", Op.READ_ONLY), {PSN})


@for_each(initiator=ROLES)
class Naks(LabCase):
    def test_send_longer_than_its_receive(self):
        batch = self.connect()
        send = batch.add("send", 200)
        batch.upload()
        batch.responder.post_recv(batch.receive(send, length=100))
        batch.post_requests()
        # The specification asks for an invalid request, which is not what Linux reports.
        syndrome, result, received = (
            (Syndrome.INVALID_REQUEST, "remote_invalid_request", "local_length_error")
            if self.passive.is_rdmadev else
            (Syndrome.OPERATION_ERROR, "remote_operation_error", "local_operation_error"))
        self.assert_results(batch.requester.sends(1), result)
        self.assert_results(batch.responder.receives(1), received)
        self.assertEqual([frame.syndrome for frame in self.responses(batch)], [syndrome])
        batch.remote.adopt(send.remote, 100)
        batch.check_memory()

    def test_gap_draws_one_sequence_nak(self):
        batch = self.connect(psn=PSN, timeout=0)  # With no timeout only the NAK can repair it.
        self.inject(Drop(self.active, times=1, psn=PSN + 2))
        batch.add("write", 8000)
        batch.run()
        naks = self.responses(batch, syndrome=Syndrome.SEQUENCE_ERROR)
        self.assertEqual([nak.psn for nak in naks], [PSN + 2])

    def test_one_receive_after_every_twenty_rnr_naks(self):
        batch = self.connect(psn=PSN, rnr_timer=14)
        sends = [batch.add("send", 50 + index) for index in range(3)]
        batch.post_requests()
        for psn, send in enumerate(sends, PSN):
            wait_for("RNR NAKs", lambda: len(self.responses(batch, is_rnr_nak=True, psn=psn)) >= 20)
            batch.responder.post_recv(batch.receive(send))
        batch.finish()


class LinuxAsResponder(LabCase):
    initiator = OURS

    @needs_rdmadev
    def test_sequence_nak_after_rnr_nak_costs_no_retry_and_keeps_the_pause(self):
        rnr_timer, nb_rounds = 26, 4
        batch = self.connect(psn=PSN, retry_count=0, timeout=0, rnr_timer=rnr_timer)
        send = batch.add("send", 3500)
        batch.post_requests()
        wait_for("RNR NAKs", lambda: len(self.responses(batch, is_rnr_nak=True)) >= nb_rounds)
        batch.responder.post_recv(batch.receive(send))
        batch.finish()
        self.assertEqual([(frame.syndrome, frame.psn) for frame in self.responses(batch)[:2]],
                         [(Syndrome.RNR + rnr_timer, PSN), (Syndrome.SEQUENCE_ERROR, PSN)])
        # A busy machine can only lengthen the pauses.
        passages = self.wire.passages()
        naks = [passage.seconds for passage in passages if passage.sent.is_rnr_nak]
        tries = [passage.seconds for passage in passages if passage.sent.op == Op.SEND_FIRST]
        self.assertEqual(len(tries), len(naks) + 1)
        for nak, retry in zip(naks, tries[1:]):
            self.assertGreaterEqual(retry - nak, RNR_DELAYS_US[rnr_timer] / 1e6)

    def test_acks_without_credits_do_not_stop_sends(self):
        batch = self.connect(timeout=0)
        for _ in range(2):
            for size in range(100):
                batch.add("send", size)
            batch.run()
        self.assertEqual({frame.syndrome for frame in self.responses(batch)},
                         {Syndrome.ACK_NO_CREDITS})


@for_each(initiator=ROLES)
class AckRequestOnUnreliableServices(LabCase):
    def ask_for_acks(self):
        def set_bit(frame):
            return frame.patched(frame.bth + 8, 0x80).resealed()
        self.inject(Alter(self.active, set_bit, is_request=True))

    def check_bit_ignored(self, pair):
        # An acknowledgement would have left before the answers to this.
        self.wire.mend()
        self.connect().run_one_of_each()
        self.assertEqual(self.responses(pair), [])
        if self.active.is_rdmadev:
            self.assertEqual({frame.ack_request for frame in self.requests(pair)}, {False})

    def test_uc(self):
        batch = self.connect("uc")
        self.ask_for_acks()
        batch.add("send", 3000)
        batch.run()
        self.check_bit_ignored(batch)

    def test_ud(self):
        link = self.open_datagrams()
        self.ask_for_acks()
        link.post_receives(1, 100)
        link.check_arrival(link.send(100), self.deliveries(link, 1))
        self.check_bit_ignored(link)
