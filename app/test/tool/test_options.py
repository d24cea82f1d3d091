# SPDX-License-Identifier: BSD-3-Clause
"""What dpdk-testrdma makes of its command line."""

import re

from programs import PATIENCE_S, ROOT, ProgramTest, lcores, require_program

EAL = "--no-huge --no-pci"


class Options(ProgramTest):
    def refuses(self, cases):
        for arguments, *phrases in cases:
            with self.subTest(arguments):
                self.assert_one_error(self.tool(arguments), 2, *phrases)

    def test_a_bad_value_is_named_with_the_valid_ones(self):
        self.refuses([
            ("-- --test wirte-bw", "'wirte-bw'", "write-bw", "conn-rate", "serve"),
            ("-- --size 4q", "--size '4q'", "4KiB"),
            ("-- --size 3G", "--size '3G'", "2GiB"),
            ("-- --size 4k-1k", "--size '4k-1k'"),
            ("-- --size 64,", "--size '64,'"),
            ("-- --size " + ",".join(["1"] * 65), "--size", "up to 64 sizes"),
            ("-- --size", "--size ''"),
            ("-- --qps 0", "--qps '0'", "1 to"),
            ("-- --iterations -1", "--iterations '-1'"),
            ("-- --iterations 99999999999999999999", "--iterations"),
            ("-- --mtu 1500", "--mtu '1500'", "256, 512, 1024, 2048 or 4096"),
            ("-- --loss 5", "--loss '5'", "0 to 1"),
            ("-- --loss nan", "--loss 'nan'"),
            ("-- --duration 0", "--duration '0'"),
            ("-- --port 65536", "--port '65536'", "1 to 65535"),
            ("-- --connect 192.0.2", "--connect '192.0.2'", "IPv4 or IPv6"),
            ("-- --connect node:18515", "--connect 'node:18515'", "host name"),
            ("-- -c xrc", "--transport 'xrc'", "rc, uc or ud"),
            ("-- --inline all", "--inline 'all'"),
            ("-- --listen --memory 512", "--memory '512'", "512M"),
            ("-- --listen --iface", "--iface ''", "such as eth0"),
            ("-- --iface absent0", "--iface absent0", "no such interface"),
            ("-- --ip 192.0.2.1/x", "--ip '192.0.2.1/x'"),
            ("-- --verify=yes", "--verify takes no value"),
            ("-- --size 1.3k", "--size '1.3k'"),
            ("-- --iterations 1.000", "--iterations '1.000'"),
            ("-- --rate 100", "--rate '100'", "500M"),
            ("-- --rate 10MB/s", "--rate '10MB/s'", "bits"),
            ("-- --timeout 5d", "--timeout '5d'"),
            ("-- --pcap", "--pcap ''", "file name"),
            ("-- --sise 64", "'--sise'", "--size"),
        ])

    def test_options_that_do_not_go_together(self):
        self.refuses([
            ("-- --listen --connect 192.0.2.1", "only one of"),
            ("-- --test write-bw --depth 4 --burst 8", "--burst 8", "depth"),
            ("-- --test write-lat --size 0", "--size 0", "write-lat"),
            ("-- --test serve", "--peer ADDR", "--peer-qp-num N"),
            ("-- --rkey 5", "--rkey needs --test serve"),
            ("-- --test read-bw -c uc", "--transport uc does not carry read-bw"),
            ("-- --test write-bw -c ud", "--transport ud does not carry write-bw"),
            ("-- --test send-bw -c ud -s 8k", "--size 8192", "MTU", "4096"),
            ("-- --test send-lat -b", "--bidirectional", "send-lat"),
            ("-- --test send-bw --inline -s 2k", "--size 2048", "at most 1024 bytes inline"),
            ("-- --test read-bw --inline", "--inline needs sends or writes"),
            ("-- --test write-bw --srq", "--srq needs", "--verify"),
            ("-- --test send-lat --cq-mod 4", "--cq-mod needs a bandwidth test"),
            ("-- --test send-bw --cq-mod 9 -t 8", "--cq-mod 9", "depth"),
            ("-- --test send-lat -c ud --lazy-ack", "--lazy-ack needs a latency test on RC"),
            ("-- --test raw-fwd --warmup 1", "--warmup", "raw-fwd"),
            ("-- --json --csv", "only one of"),
            ("-- --port 7", "--port does not go with"),
            ("-- --listen --histogram", "--histogram does not go with --listen"),
            ("-- --test conn-rate --rate 1G", "--rate", "conn-rate"),
            ("--doctor --size 64", "--size does not go with --doctor"),
            ("-i --verify", "--verify", "'start'"),
            (f"{EAL} --vdev net_null0 -- --listen", "no RDMA device", "--vdev"),
            (f"{EAL} --vdev net_null0 -- --iface lo", "--iface", "does not go with --vdev"),
            ("--iface lo --test raw-fwd", "raw-fwd", "lacks a capability"),
            (f"-- --pcap {self.folder}/absent/file", "--pcap", "No such file"),
        ])

    def test_bad_eal_options(self):
        self.refuses([
            ("--bogus", "'--bogus'"),
            ("-l x --", "core list"),
            ("write-bw", "'write-bw'"),
            ("--no-huge --test write-bw", "'--'", "--test"),
        ])

    def test_a_device_that_fails_is_never_replaced_by_the_built_in_link(self):
        good = "--vdev rdma_roce0,ip=192.0.2.1/24"
        self.refuses([
            (f"{EAL} --vdev rdma_roce0,ip=300.1.1.1/24", "rdma_roce0", "300.1.1.1"),
            (f"{EAL} {good},port=net_absent0", "rdma_roce0", "net_absent0"),
            (f"{EAL} {good},colour=red", "rdma_roce0", "colour", "gateway"),
            (f"{EAL} {good},vlan=5000", "vlan", "4094"),
            (f"{EAL} {good} --vdev rdma_roce1,ip=bad", "rdma_roce1", "bad"),
            (f"{EAL} {good} --vdev net_null0,size=x,y", "net_null0"),
            (f"{EAL} --vdev rdma_absent0", "rdma_absent0"),
            (f"{EAL} --vdev net_null0", "no RDMA device"),
            (f"{EAL} {good},mtu=1500 -- --mtu 4096", "--mtu 4096", "at most 1024"),
        ])

    def test_too_little_memory_is_a_failure_that_names_the_cure(self):
        run = self.tool("--no-huge -m 128 -- --test write-bw --size 64 --qps 1000 --depth 2048")
        self.assertIn("give EAL more with -m", run.expect(1).err)

    def test_a_run_that_no_machine_holds_is_refused(self):
        self.refuses([("-- --qps 1M --size 2G", "--qps 1048576", "--size 2147483648", "GiB")])

    def test_perftests_letters_do_not_pass_for_eals(self):
        self.refuses([
            ("-n 1000 -- --test write-bw", "-n 1000", "--iterations"),
            ("-n10", "-n 10", "--iterations"),
            ("-r 512", "-r 512", "--depth"),
            ("-s 2", "-s 2", "--size"),
        ])
        self.tool(f"-n 4 {lcores(1)} -- --test write-bw --iterations 1").expect(0)

    def test_perftests_letters_mean_what_they_do_there(self):
        run = self.tool(f"{lcores(1)} -- --json --test send-bw -bs100 -n 5 -q 3 -t 4 -D 90 -c UC")
        [result] = run.expect(0).results
        keys = "size", "qps", "messages", "cq_mod", "transport"
        self.assertEqual([result[key] for key in keys], [100, 3, 2 * 3 * 5, 2, "uc"])
        for options, longest in ("", 23), ("-c UD", 12), ("-c UD -m 512", 9):
            run = self.tool(f"{lcores(1)} -- --json --test send-lat -a -n 1 {options}")
            self.assertEqual([result["size"] for result in run.expect(0).results],
                             [1 << power for power in range(1, longest + 1)])
        self.refuses([("-- -p 7", "--port does not go with"), ("-- -D 0", "--duration '0'")])

    def test_each_other_letter_of_perftests_gets_advice(self):
        letters = set()
        for test in "send_bw", "send_lat", "read_bw", "write_bw", "atomic_bw":
            usage = self.start(require_program(f"ib_{test}"), "--help")
            usage.child.wait(PATIENCE_S)
            letters |= set(re.findall(r"(?m)^ +-(\w), --", usage.out))
        self.assertGreater(len(letters), 30)
        self.refuses([(f"-- -{letter} 1", f"-{letter} is perftest's; ")
                      for letter in letters - set("snqtmDpbcah")])
        self.refuses([("-- -bF", "-F is perftest's", "not needed"), ("-- -Q 8", "--cq-mod"),
                      ("-- --use-srq", "--srq"), ("-- --report_gbits", "not needed"),
                      ("-- -s 64 192.0.2.1", "'192.0.2.1'", "--connect")])

    def test_sizes_as_people_spell_them(self):
        run = self.tool(f"{lcores(1)} -- --JSON --test=WRITE_BW --Iterations=1 --duration 1min "
                        "--size '4096,4k,4KiB,4KB,0x1000, 4 kB,1M,0-3,64-300,1k:2k,8..16,1.5k'")
        self.assertEqual([result["size"] for result in run.expect(0).results],
                         [4096] * 6 + [1 << 20, 0, 1, 2, 3, 64, 128, 256, 300, 1024, 2048, 8, 16,
                                       1536])

    def test_help_lists_the_options_and_the_tests(self):
        text = self.tool("--help").expect(0).out
        self.assertRegex(text, r"^Examples:\n  dpdk-testrdma ")
        for word in ("--check-pcap FILE", "--churn", "atomic-lat", "serve"):
            self.assertIn(word, text)
        manual = (ROOT / "doc/reference/testrdma.md").read_text()
        for option in re.findall(r"(?m)^  (--\S+)", text):
            self.assertRegex(manual, f"`{option}[` ]")
        self.assertRegex(self.tool("--version").expect(0).out, r"^dpdk-testrdma \d+\.\d+.*DPDK")
