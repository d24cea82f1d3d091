# SPDX-License-Identifier: BSD-3-Clause
"""The Debian packages, installed by dpkg on overlays of this system that hide the checkout."""

import ctypes
import os
import shlex
import shutil
import subprocess
import tempfile
from pathlib import Path

from programs import BUILD, ROOT, require, require_program
from user import UserTest, pkg_config, run

CLONE_NEWNS = 0x20000


def build_packages(folder):
    """By debian/rules, but debhelper finds a makefile that installs what is already built."""
    source = folder / "source"
    shutil.copytree(ROOT / "debian", source / "debian")
    run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", folder / "stage")
    [description] = (folder / "stage").rglob("libdpdk-rdma.pc")
    prefix, rest = description.read_text().split("\n", 1)
    description.write_text("prefix=/usr\n" + rest)
    staged = shlex.quote(f"{folder}/stage{prefix.removeprefix('prefix=')}")
    (source / "Makefile").write_text(f"all:\ninstall:\n\tcp -a {staged} $(DESTDIR)/usr\n")
    run(require_program("dpkg-buildpackage"), "--build=binary", "--no-sign", "--no-pre-clean",
        cwd=source,
        env={**os.environ, "DEB_BUILD_OPTIONS": "noautodbgsym", "DPKG_DEB_COMPRESSOR_TYPE": "none"})
    return list(folder.glob("*.deb"))


class Packages(UserTest):
    @classmethod
    def mount(cls, kind, place, options="defaults"):
        run("mount", "-n", "-t", kind, "-o", options, kind, place)
        cls.addClassCleanup(subprocess.run, ["umount", "-n", "--lazy", place], check=True)

    @classmethod
    def setUpClass(cls):
        require(ctypes.CDLL(None).unshare(CLONE_NEWNS) == 0, "root, to make a mount namespace")
        run("mount", "--make-rprivate", "/")
        folder = Path(cls.enterClassContext(tempfile.TemporaryDirectory()))
        cls.mount("tmpfs", folder)
        cls.packages = build_packages(folder)
        os.chdir("/")
        for place in "etc", "usr", "var":
            upper, work = (tempfile.mkdtemp(dir=folder) for _ in range(2))
            os.chmod(upper, 0o755)
            cls.mount("overlay", f"/{place}", f"lowerdir=/{place},upperdir={upper},workdir={work}")
        for place in BUILD, ROOT:
            cls.mount("tmpfs", place)
        # Its own options may leave out the manual, as those of container images do.
        run("dpkg", "--install", "--no-triggers", "--path-include=*", *cls.packages)
        cls.libdir = Path(*pkg_config("--variable=libdir"))

    def test_testrdma_runs(self):
        self.assert_testrdma_verifies("/usr/bin/dpdk-testrdma")

    def test_the_launcher_finds_its_libraries(self):
        self.assert_launcher_preloads_from("/usr/bin/dpdk-rdma-run", self.libdir)

    def test_testpmd_loads_the_drivers_unasked(self):
        self.assert_testpmd_gets_a_port()

    def test_the_examples_build_with_pkg_config_alone(self):
        flags = pkg_config("--cflags", "--libs")
        sources = list(Path("/usr/share/dpdk-rdma/examples").glob("*/main.c"))
        for source in sources:
            run("cc", "-Werror", *source.parent.glob("*.c"), *flags, "-lpcap", "-o",
                self.folder / source.parent.name)
        self.assert_helloworld_greets(self.folder / "helloworld")

    def test_man_finds_the_pages(self):
        for page in "dpdk-rdma", "dpdk-rdma-run", "dpdk-testrdma":
            self.assertRegex(run("man", "-w", page), rf"^/usr/share/man/man./{page}\.")
