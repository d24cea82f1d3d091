# SPDX-License-Identifier: BSD-3-Clause
"""The project inside another, which Meson clones from a git URL."""

import os
import shutil

from programs import ROOT, require_program
from user import UserTest, run

WRAP = """\
[wrap-git]
url = {url}
revision = HEAD

[provide]
dependency_names = libdpdk-rdma
"""


class Subproject(UserTest):
    def repository(self):
        """It has the files as they are now, committed or not."""
        folder = self.folder / "dpdk-rdma.git"
        git = [require_program("git"), "-c", "user.name=test", "-c", "user.email=", "-C", folder]
        for part in "config", "drivers", "lib":
            shutil.copytree(ROOT / part, folder / part)
        for file in "meson.build", "meson_options.txt":
            shutil.copy(ROOT / file, folder)
        run(*git, "init")
        run(*git, "add", ".")
        run(*git, "commit", "--no-gpg-sign", "--no-verify", "--message=Copy the checkout")
        return folder

    def test_a_program_builds_and_runs(self):
        project = self.consumer_of(ROOT / "examples/helloworld/main.c")
        (project / "subprojects").mkdir()
        (project / "subprojects/dpdk-rdma.wrap").write_text(
            WRAP.format(url=self.repository().as_uri()))
        run("meson", "setup", "--buildtype=plain", "--force-fallback-for=libdpdk-rdma",
            f"-Ddpdk-rdma:dpdk_source={os.environ.get('DPDK_SOURCE', ROOT / '.deps/dpdk')}",
            "-Ddpdk-rdma:mlx5=disabled", "build", cwd=project)
        run("ninja", "-C", "build", "helloworld", cwd=project)
        self.assertIn("/subprojects/dpdk-rdma/", run("ldd", project / "build/helloworld"))
        self.assert_helloworld_greets(project / "build/helloworld")
