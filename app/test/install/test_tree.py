# SPDX-License-Identifier: BSD-3-Clause
"""The tree that `meson install` makes, in another place than the one it was configured for."""

import os
import re
import shutil
import tempfile
from pathlib import Path

from programs import BUILD, ROOT, require_program
from user import UserTest, pkg_config, run


class Tree(UserTest):
    @classmethod
    def setUpClass(cls):
        # EAL refuses a plug-in below a folder that everyone may write to, such as /tmp.
        stage = Path(cls.enterClassContext(tempfile.TemporaryDirectory(dir=Path.home()))).resolve()
        run("meson", "install", "-C", BUILD, "--no-rebuild", "--destdir", stage)
        [description] = stage.rglob("libdpdk-rdma.pc")
        os.environ["PKG_CONFIG_PATH"] = str(description.parent)
        description.write_text(description.read_text().replace("prefix=", f"prefix={stage}", 1))
        cls.prefix, cls.libdir, cls.plugindir = (
            Path(*pkg_config(f"--variable={name}")) for name in ("prefix", "libdir", "plugindir"))

    def test_testrdma_runs(self):
        self.assert_testrdma_verifies(self.prefix / "bin/dpdk-testrdma")

    def test_the_report_runs_and_names_what_is_not_installed(self):
        report = self.start(self.prefix / "bin/dpdk-rdma-report", f"lo -o {self.folder}/report")
        self.assertRegex(report.expect(0).out,
                         "Doctor: passed\nBenchmark: passed\nConformance: not run: .*packages")

    def test_the_launcher_finds_its_libraries(self):
        self.assert_launcher_preloads_from(self.prefix / "bin/dpdk-rdma-run", self.libdir)

    def test_the_launcher_names_a_library_that_is_missing(self):
        launcher = shutil.copy(self.prefix / "bin/dpdk-rdma-run", self.folder)
        self.assert_one_error(self.start(launcher, "true"), 125, "librte_rdma_preload.so")

    def test_testpmd_loads_the_folder_of_plugins(self):
        self.assert_testpmd_gets_a_port(f"-d {self.plugindir}")

    def test_a_meson_project_finds_it(self):
        project = self.consumer_of(self.prefix / "share/dpdk-rdma/examples/helloworld/main.c")
        run("meson", "setup", "--buildtype=plain", "build", cwd=project)
        run("ninja", "-C", "build", cwd=project)
        self.assert_helloworld_greets(project / "build/helloworld")

    def test_each_public_header_compiles_alone(self):
        headers = sorted(path.name for path in (self.prefix / "include/dpdk-rdma").iterdir())
        self.assertEqual(headers, sorted(
            path.name for part in ("lib", "drivers") for path in (ROOT / part).rglob("rte_*.h")
            if not path.name.startswith("rte_rdmadev_pmd")))
        # DPDK's own headers are not pedantic.
        flags = [re.sub(r"^-I(?!.*/dpdk-rdma$)", "-isystem", flag)
                 for flag in pkg_config("--cflags")]
        for header in headers:
            for compiler in ("cc", "-xc", "-std=gnu11"), ("c++", "-xc++", "-std=c++11"):
                with self.subTest(header=header, compiler=compiler[0]):
                    run(*compiler, *flags, "-fsyntax-only", "-Wall", "-Wextra", "-Wpedantic",
                        "-Werror", "-", input=f"#include <{header}>\nint user;\n")

    def test_each_command_has_a_man_page_with_a_synopsis_and_every_option_of_its_help(self):
        programs = [path.name for path in (self.prefix / "bin").iterdir()]
        self.assertIn("dpdk-testrdma", programs)
        for program in programs:
            help_text = self.start(self.prefix / "bin" / program, "--help").expect(0).out
            options = set(re.findall(r"(?m)^ +(?:-\w, )?(--[\w-]+)", help_text))
            page = run(require_program("man"), "-M", self.prefix / "share/man", "--no-hyphenation",
                       program, env={**os.environ, "LC_ALL": "C", "MANWIDTH": "10000"})
            self.assertRegex(page, rf"\nSYNOPSIS\n +{program} \[.*\n+DESCRIPTION\n")
            self.assertTrue(options, help_text)
            self.assertEqual(options - {"--help"} - set(re.findall(r"--[\w-]+", page)), set())

    def test_the_man_pages_are_well_formed(self):
        pages = list(self.prefix.glob("share/man/man?/*"))
        self.assertIn("dpdk-rdma.7", [page.name for page in pages])
        for page in pages:
            self.assertIn(f'"{page.stem} - ', run(require_program("lexgrog"), page))
            shown = self.start("man", f"--warnings -l {page}").expect(0)
            self.assertEqual(shown.err, "")
            self.assertNotRegex(shown.out, r"\|---|\]\(|(?m:^ *## )")
