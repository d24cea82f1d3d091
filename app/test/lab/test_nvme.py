# SPDX-License-Identifier: BSD-3-Clause
"""The kernel's NVMe initiator and the stock tools against dpdk-nvme-target."""

import hashlib
import json
import os
import random
import re
import shutil
import signal
import subprocess
from types import SimpleNamespace

from harness.case import for_each, needs_rdmadev
from harness.control import PATIENCE_S, wait_for
from harness.dpdk_peer import eal_arguments
from harness.faults import Alter, Loss, Watch
from harness.frame import Cm, Op
from harness.network import IPV4, OURS
from harness.paths import NVME_TARGET, OUTPUT
from harness.programs import ProgramCase

NQN = "nqn.2026-01.org.dpdk:rdma"
HOST_NQN = "nqn.2014-08.org.nvmexpress:uuid:5d0c6f0e-7a51-4c5e-9d55-0123456789ab"
TARGET = SimpleNamespace(end=OURS)
KIB, MIB, BLOCK = 1 << 10, 1 << 20, 512
DISK_SIZE = 4 * MIB
NB_BLOCKS = DISK_SIZE // BLOCK
FLUSH, WRITE, READ, IDENTIFY, GET_LOG_PAGE = 0x00, 0x01, 0x02, 0x06, 0x02
ASYNC_EVENT_REQUEST = 0x0c
FORCE_UNIT_ACCESS = 1 << 30
DO_NOT_RETRY = 0x4000


class LightLoss(Loss):
    """The initiator's ACK timeout cannot be set, so each lost last packet costs it two seconds."""

    FRACTION = 0.02


class LossButOfCommands(LightLoss):
    """Soft-RoCE fails its QP when it resends a command that has a registration behind it."""

    def __call__(self, sender, frame):
        spared = Op.ACK if sender == OURS else Op.SEND_ONLY
        return frame if frame.is_roce and frame.op == spared else super().__call__(sender, frame)


def sbin(name):
    return shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin:/sbin") or name


class NvmeCase(ProgramCase):
    register_always = "Y"  # The initiator's default.

    def setUp(self):
        super().setUp()
        self.file = OUTPUT / f"{self.id()}.disk"
        self.file.write_bytes(random.Random(1).randbytes(DISK_SIZE))
        self.addCleanup(self.file.unlink)
        self.linux.run(f"grep -qsx {self.register_always} "
                       "/sys/module/nvme_rdma/parameters/register_always || "
                       "{ rmmod nvme-rdma || :; "
                       f"modprobe nvme-rdma register_always={self.register_always}; }}")

    def start_target(self, *wrapper):
        lcores, *eal = eal_arguments(f"ip={IPV4.interface_address(OURS)}")
        self.target = self.start_logged([*wrapper, NVME_TARGET, lcores.replace("=0@", "=(0-2)@"),
                                         *eal, "--", self.file])
        wait_for("the target", lambda: "listening" in self.log.read_text() or self.target.poll())
        # Without a target, the host would take a minute over it.
        self.addCleanup(self.detach)

    def connect_command(self, nqn=NQN):
        # The guest has one CPU, so a second I/O queue has to be one for writes.
        return (f"nvme connect -t rdma -a {IPV4.address(OURS)} -s 4420 -n {nqn} -q {HOST_NQN} "
                "--nr-write-queues 1 --reconnect-delay 1")

    def attach(self):
        self.linux.run(self.connect_command())
        self.controller = self.linux.run("ls /sys/class/nvme").strip()
        self.disk = wait_for("the disk", lambda: self.linux.run(
            "for disk in /dev/nvme*n1; do [ ! -b $disk ] || echo $disk; done").strip())

    def detach(self):
        self.wire.mend()
        self.linux.run("for each in /sys/class/nvme/*/delete_controller; do "
                       "[ ! -e $each ] || echo 1 >$each; done")

    def state(self):
        return self.linux.run(f"cat /sys/class/nvme/{self.controller}/state").strip()

    def assert_reads_as_the_file(self, length):
        found = self.linux.run(f"dd if={self.disk} bs={length} count=1 iflag=direct status=none | "
                               "md5sum")
        self.assertEqual(found.split()[0], hashlib.md5(self.file.read_bytes()[:length]).hexdigest())

    def check_fio(self, length, sizes):
        before = self.file.read_bytes()
        report = self.linux.run(
            f"fio --name=verify --filename={self.disk} --size={length} --direct=1 "
            f"--ioengine=libaio --iodepth=32 --rw=randwrite --bssplit={sizes} "
            "--verify=crc32c --verify_fatal=1 --verify_state_save=0 --thread --alloc-size=1024 "
            "--clocksource=clock_gettime --output-format=json", 3 * PATIENCE_S)
        [job] = json.loads(report[report.index("{"):])["jobs"]
        self.assertEqual((job["error"], job["read"]["io_bytes"]), (0, job["write"]["io_bytes"]))
        self.assertGreater(job["write"]["io_bytes"], length // 2)
        after = self.file.read_bytes()
        self.assertTrue(after[:length] != before[:length] and after[length:] == before[length:])

    def passthru(self, kind, opcode, options=""):
        """A script that prints the command's status in hex, and nothing else."""
        return (f"nvme {kind}-passthru {self.disk} --opcode={opcode} {options} 2>&1 >/dev/null | "
                r"sed -n 's/^NVMe status: .*(\(0x[0-9a-f]*\))$/\1/p; s/.* is Success.*/0x0/p'")

    def statuses(self, *commands):
        return [int(word, 16) for word in self.linux.run("\n".join(commands)).split()]


@needs_rdmadev
@for_each(network=(IPV4,), lossy=(False, True))
class NvmeDisk(NvmeCase):
    def stop_target(self):
        """Without loss the target says goodbye; with loss the host has to find it dead."""
        self.target.send_signal(signal.SIGKILL if self.lossy else signal.SIGINT)
        self.finish(self.target, -signal.SIGKILL if self.lossy else 0)
        if not self.lossy:
            self.assertTrue(self.frames(TARGET, cm=Cm.DREQ))

    def check_filesystem_across_a_restart(self):
        def fill(name):
            return (f"seq 20000 | sed 's/^/{name}/' | "
                    f"dd of=/run/nvme/{name} bs=1M iflag=fullblock conv=fsync status=none")

        self.linux.run(f"mkfs.ext4 -qF -O ^has_journal -N 64 {self.disk}; mkdir -p /run/nvme; "
                       f"mount {self.disk} /run/nvme; {fill('before')}", 3 * PATIENCE_S)
        self.addCleanup(self.linux.run, "umount -l /run/nvme 2>/dev/null || :")
        self.stop_target()
        writer = self.start_in_guest(fill("during"))
        self.start_target()
        self.finish_in_guest(writer, 3 * PATIENCE_S)
        self.assertEqual(self.state(), "live")
        self.linux.run("umount /run/nvme", 3 * PATIENCE_S)
        subprocess.run([sbin("e2fsck"), "-fn", self.file], check=True, capture_output=True)
        for name in ("before", "during"):
            text = subprocess.run([sbin("debugfs"), "-R", f"cat {name}", self.file], check=True,
                                  capture_output=True, text=True).stdout
            self.assertTrue(text.split() == [f"{name}{line + 1}" for line in range(20000)], name)

    def test_fio_and_a_filesystem_that_outlives_a_restart_of_the_target(self):
        self.start_target()
        if self.lossy:
            self.inject(LossButOfCommands(TARGET, self.id(), certain=5))
            self.inject(LossButOfCommands(self.linux, self.id() + " back", certain=9))
        self.attach()
        self.check_fio(768 * KIB, "512/20:4k/60:24k/15:96k/5")
        self.assert_reads_as_the_file(256 * KIB)
        self.check_filesystem_across_a_restart()
        self.assertTrue(self.frames(TARGET, op=Op.SEND_ONLY_INVALIDATE))
        self.detach()
        self.target.terminate()
        self.assertEqual(len(re.findall(r"lcore \d: ", self.finish(self.target))), 3)


@needs_rdmadev
class NvmeWithoutRegistration(NvmeCase):
    """The initiator then has one key for all requests of one page, and commands can be lost too."""

    register_always = "N"

    def test_fio_while_any_frame_may_be_lost(self):
        self.start_target()
        self.attach()
        commands = self.inject(Watch(self.linux, op=Op.SEND_ONLY))
        self.inject(Alter(self.linux, lambda frame: None if commands.count == 20 else frame,
                          op=Op.SEND_ONLY))
        self.inject(LightLoss(TARGET, self.id(), certain=20))
        self.inject(LightLoss(self.linux, self.id() + " back", certain=9))
        self.check_fio(256 * KIB, "4k/100")


@needs_rdmadev
class NvmeCommands(NvmeCase):
    def test_bad_commands_get_their_statuses_and_harm_nothing(self):
        self.start_target()
        before = self.file.read_bytes()
        self.assertNotEqual(self.linux.start(self.connect_command(NQN + "x")).finish().exit, 0)
        self.assertIn(f'Connect Invalid Data Parameter, subsysnqn "{NQN}x"',
                      self.linux.run("dmesg | tail -n 20"))
        self.attach()
        write = "-n 1 -w -l 1024 -i /dev/zero"
        cases = [
            (0x000, "io", READ, f"-n 1 -r -l 512 --cdw10={NB_BLOCKS - 1}"),
            (0x080, "io", WRITE, f"{write} --cdw10={NB_BLOCKS - 1} --cdw12=1"),
            (0x080, "io", READ, "-n 1 -r -l 1024 --cdw10=0xffffffff --cdw11=0xffffffff --cdw12=1"),
            (0x00f, "io", WRITE, f"{write} --cdw12=2"),
            (0x001, "io", 0x80, "-n 1"),
            (0x001, "admin", 0xc0, ""),
            (0x00b, "admin", IDENTIFY, "-n 2 -r -l 4096"),
            (0x002, "admin", IDENTIFY, "-r -l 4096 --cdw10=0x7f"),
            (0x109, "admin", GET_LOG_PAGE, "-r -l 4 --cdw10=0x7f"),
            (0x000, "admin", GET_LOG_PAGE, "-r -l 512 --cdw10=0x7f0002"),
            (0x00f, "admin", GET_LOG_PAGE, "-r -l 512 --cdw10=0x2"),
            (0x002, "admin", GET_LOG_PAGE, "-r -l 4 --cdw10=0x2 --cdw12=4"),
        ]
        self.assertEqual(self.statuses(*(self.passthru(*case[1:]) for case in cases)),
                         [case[0] and case[0] | DO_NOT_RETRY for case in cases])
        self.assertTrue(self.file.read_bytes() == before)
        # One of the two is held until the reset.
        request = self.passthru("admin", ASYNC_EVENT_REQUEST)
        self.assertEqual(self.statuses(f"{{ {request} & {request} & }} | head -n 1"),
                         [0x105 | DO_NOT_RETRY])
        self.linux.run(f"echo 1 >/sys/class/nvme/{self.controller}/reset_controller")
        self.assert_reads_as_the_file(4 * KIB)
        os.truncate(self.file, BLOCK)
        self.assertEqual(self.statuses(self.passthru("io", READ, "-n 1 -r -l 1024 --cdw12=1")),
                         [0x281 | DO_NOT_RETRY])

    def test_a_flush_answers_for_the_files_sync(self):
        # The third sync fails, and what it lost stays lost though the fourth succeeds.
        trace = OUTPUT / f"{self.id()}.strace"
        self.start_target("strace", "-DDfy", "--seccomp-bpf", "-o", trace, "-e", "signal=none",
                          "-e", "trace=fdatasync,pwrite64", "-s", "0",
                          "-e", "inject=fdatasync:error=EIO:when=3")
        self.attach()
        write = "-n 1 -w -l 512 -i /dev/zero"
        flush = self.passthru("io", FLUSH, "-n 1")
        self.assertEqual(
            self.statuses(self.passthru("io", WRITE, write), flush,
                          self.passthru("io", WRITE, f"{write} --cdw12={FORCE_UNIT_ACCESS}"),
                          flush, flush),
            [0, 0, 0, 0x280 | DO_NOT_RETRY, 0x280 | DO_NOT_RETRY])
        self.assertEqual(re.findall(rf"(\w+)\(\d+<{re.escape(str(self.file))}>", trace.read_text()),
                         ["pwrite64", "fdatasync", "pwrite64", *["fdatasync"] * 3])
        self.assertEqual(self.file.read_bytes()[:BLOCK], bytes(BLOCK))
