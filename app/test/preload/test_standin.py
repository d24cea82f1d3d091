# SPDX-License-Identifier: BSD-3-Clause
"""However a program comes by the libraries, and whatever else it does, it gets the device."""

import os
import re
import shutil
import subprocess
from pathlib import Path

from hosts import LAUNCHER
from network import enter_namespace, ip
from programs import BUILD, ProgramTest, require

FOLDER = BUILD / "app/test/preload/standin"
WITH_PLUGINS = "--eal '--vdev rdma_roce0,iface=lo'"
REAL_LIBRARY = Path(re.search(r"=> (\S+/libibverbs\S+)",
                              subprocess.check_output(["ldd", FOLDER / "linked"], text=True))[1])


class StandinTest(ProgramTest):
    def prints(self, expected, command, device="", **variables):
        enter_namespace()
        # The pipe stays open for as long as a daemon does.
        process = self.start(LAUNCHER, f"{device} bash -o pipefail -c '{FOLDER}/{command} | cat'",
                             env=os.environ | variables)
        self.assertEqual(process.expect(0).out, expected + "\n", process)
        return process


class Loading(StandinTest):
    def test_any_name_for_the_libraries_leads_to_the_device(self):
        renamed = shutil.copy(REAL_LIBRARY, self.folder / "libibverbs-0123abcd.so.1.14")
        for name in "libibverbs.so", "libibverbs.so.1", "librdmacm.so.1", REAL_LIBRARY, renamed:
            with self.subTest(name):
                self.prints("dpdk0, port active", f"loader {name}")

    def test_a_program_may_bring_its_own_copy(self):
        shutil.copy(REAL_LIBRARY, self.folder)
        process = self.prints("passed", "linked unknown", LD_LIBRARY_PATH=str(self.folder),
                              LD_DEBUG="files")
        self.assertEqual(re.findall(r"calling init: (\S+)/libibverbs.so", process.err),
                         [str(self.folder)])

    def test_the_first_use_may_be_in_a_constructor(self):
        for device in "", WITH_PLUGINS:
            self.prints("constructed", f"loader {FOLDER}/libplugin.so", device)
        # This one runs before those of the launcher's library.
        process = self.start(LAUNCHER, f"sh -c 'LD_PRELOAD=$LD_PRELOAD:{FOLDER}/libplugin.so "
                                       "exec /bin/true'")
        self.assertEqual(process.expect(0).out, "constructed\n")

    def test_no_shared_dpdk_and_none_of_its_drivers_are_loaded(self):
        process = self.prints("passed", "linked recent", LD_DEBUG="files")
        self.assertEqual(set(re.findall(r"calling init: \S+/(librte_\w+)", process.err)),
                         {"librte_rdma_preload", "librte_rdma_preload_core"})


class Runpath(StandinTest):
    """ASan's own dlopen() spoils this."""

    def test_other_libraries_are_looked_for_where_the_caller_says(self):
        self.prints("constructed", "loader libplugin.so")


class Releases(StandinTest):
    def test_recent_calls_work_or_are_refused(self):
        self.prints("passed", "linked recent")

    def test_the_flush_of_a_recent_ucx_needs_no_key(self):
        self.prints("passed", "linked flush")

    def test_calls_that_reach_the_real_library_fail_cleanly(self):
        self.prints("passed", "linked unknown")


class OwnEal(StandinTest):
    def test_before_the_device(self):
        self.prints("passed", "own-eal")

    def test_after_the_device(self):
        self.prints("passed", "own-eal verbs-first")


class Forks(StandinTest):
    def test_children_open_the_device_anew_and_cannot_harm_their_parents(self):
        self.prints("passed", "linked child")

    def test_a_daemon_takes_over(self):
        self.prints("passed", "linked daemon")

    def test_a_daemon_takes_over_an_address_of_the_devices_own(self):
        require(enter_namespace(), "root, to make a network namespace")
        for command in "add own0 type veth peer name own1", "set own0 up", "set own1 up":
            ip(f"link {command}")
        self.prints("passed", "linked daemon", "--iface own0 --ip 192.0.2.1/24")
