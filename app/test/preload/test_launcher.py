# SPDX-License-Identifier: BSD-3-Clause
"""The launcher's command line, the library's symbols, and DPDK's own users of libibverbs."""

import os
import re
import signal
import subprocess

from hosts import LAUNCHER, NOBODY, PROBE, public_copy
from network import enter_namespace, ip
from programs import BUILD, ROOT, ProgramTest, require, require_program

# Only rdma-core itself calls the first four. With no rsocket, the calls on one take no object.
LEFT_TO_THE_REAL_LIBRARIES = re.compile(
    r"ibv_copy_\w+_kern|ibv_get_sysfs_path|ibv_read_sysfs_file|ibv_register_driver|"
    r"r(?!dma_|socket)[a-z_]+")


def exports(library):
    """Pairs of a version, in brackets unless it is the default, and a name."""
    rows = subprocess.check_output([require_program("objdump"), "-T", library], text=True)
    return {tuple(row.split()[-2:]) for row in rows.splitlines() if " g " in row}


class CommandLine(ProgramTest):
    def test_mistakes_get_one_line(self):
        for arguments, message in {
            "": "no program",
            "--fast true": "unknown option --fast",
            "--ip": "--ip needs a value",
            "--ip 192.0.2.1 true": "prefix length",
            "--ip 192.0.2.1/33 true": "prefix length",
            "--ip ::1/128 --ip ::2/128 true": "twice",
            "--iface eth0 --eal --no-pci true": "exclude",
            "--iface nothing0 true": "no such interface",
            "--eal '--vdev net_null0' true": "needs either --ip",
            "--eal '' true": "empty",
        }.items():
            with self.subTest(arguments):
                self.assert_one_error(self.start(LAUNCHER, arguments), 125, message)

    def test_a_peer_timeout_must_be_a_number_of_milliseconds(self):
        for value in ("5s", "99"):
            process = self.start(LAUNCHER, "true",
                                 env={**os.environ, "DPDK_RDMA_RUN_PEER_TIMEOUT_MS": value})
            self.assert_one_error(process, 125, f"DPDK_RDMA_RUN_PEER_TIMEOUT_MS={value}")

    def test_an_interface_must_have_the_address_or_be_ethernet(self):
        require(enter_namespace(), "root, to make a network namespace")
        ip("link add bare0 type veth")
        self.start(LAUNCHER, "--iface lo ibv_devinfo").expect(0)
        self.assert_one_error(self.start(LAUNCHER, "--iface lo --ip 192.0.2.1/24 true"), 125,
                              "no Ethernet")
        self.assert_one_error(self.start(LAUNCHER, "--iface bare0 true"), 125, "no IP address")

    def test_a_device_that_cannot_start_says_why(self):
        for device, message in {"--ip 224.0.0.1/24": "unicast",
                                "--ip 192.0.2.1/24 --eal '--vdev net_none0'": "net_none0"}.items():
            self.assertRegex(self.start(LAUNCHER, f"{device} ibv_devinfo").expect(1).err,
                             f"dpdk-rdma-run: .*{message}")

    def test_a_program_that_cannot_run_has_the_status_of_a_shell(self):
        self.assert_one_error(self.start(LAUNCHER, "no-such-program"), 127, "no-such-program")
        self.assert_one_error(self.start(LAUNCHER, "/dev/null"), 126, "Permission denied")

    def test_arguments_output_and_status_are_the_programs(self):
        process = self.start(LAUNCHER, "sh -c 'ibv_devinfo >/dev/null && echo $0; exit 42' --ip")
        self.assertEqual((process.expect(42).out, process.err), ("--ip\n", ""))
        idle = self.start(LAUNCHER, f"-- {PROBE} idle").await_text("idle")
        idle.interrupt().expect(-signal.SIGINT)

    def test_the_address_can_be_chosen(self):
        output = self.start(LAUNCHER, "--ip 2001:db8::7/64 ibv_devinfo -v").expect(0).out
        self.assertEqual(re.findall(r"GID\[.*\]:\s+(\S+),", output), ["2001:db8::7"])

    def test_a_user_needs_no_rights_and_no_memory_to_lock(self):
        folder, environment = public_copy()
        launcher, probe = folder / LAUNCHER.name, folder / PROBE.name
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        process = self.start("sh", f"-c 'ulimit -l 0; exec {launcher} {probe} threads'",
                             env=environment, **user).expect(0)
        self.assertEqual((process.out, process.err), ("passed\n", ""))
        self.assert_one_error(self.start(launcher, "--iface lo --ip 192.0.2.1/24 true", **user),
                              125, "CAP_NET_RAW")


class Symbols(ProgramTest):
    def test_every_call_on_an_object_is_ours_in_the_real_version(self):
        paths = re.findall(r"=> (\S+/lib(?:ibverbs|rdmacm)\S+)",
                           subprocess.check_output(["ldd", PROBE], text=True))
        real = exports(paths[0]) | exports(paths[1])
        ours = exports(BUILD / "lib/rdma_preload/librte_rdma_preload.so")
        self.assertEqual({name for version, name in ours if version == "Base"},
                         {"ibv_query_gid_type", "access", "dlopen", "open", "sendto", "setsockopt",
                          "socket", "stat", "__xstat"})
        # Providers alone make the private calls, on their own objects.
        missing = {(version, name) for version, name in real - ours
                   if not LEFT_TO_THE_REAL_LIBRARIES.fullmatch(name) and "PRIVATE" not in version}
        self.assertEqual(missing, set())


class Drivers(ProgramTest):
    """A DPDK port whose driver calls libibverbs, on a simulated ConnectX."""

    def launch(self, ibdev, command):
        drivers = ":".join(str(BUILD / f"drivers/librte_{name}.so")
                           for name in ("rdma_verbs", "net_rdma"))
        eal = f"--vdev rdma_verbs0,ibdev={ibdev} --vdev net_rdma0,rdma=rdma_verbs0"
        return self.start(ROOT / "app/test/mlx5/on-simulator",
                          f"sh -c 'LD_PRELOAD=$LD_PRELOAD:{drivers} exec \"$@\"' sh "
                          f"{LAUNCHER} --ip 192.0.2.1/24 --eal '{eal}' {command}")

    def test_they_get_the_real_device_and_the_program_gets_ours(self):
        output = self.launch("mlx5_0", "ibv_devinfo").expect(0).out
        self.assertEqual(re.findall(r"hca_id:\s+(\S+)", output), ["dpdk0"])
        self.assertRegex(output, "PORT_ACTIVE")

    def test_they_do_not_see_ours(self):
        self.assertRegex(self.launch("dpdk0", "ibv_devinfo").expect(1).err,
                         r"dpdk-rdma-run: there is no Ethernet port: .*dpdk0.*mlx5_0")
