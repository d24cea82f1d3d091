# SPDX-License-Identifier: BSD-3-Clause
"""A dpdk-testrdma listener that stays up, and finding it by name."""

import signal

from namespaces import HostTest
from network import LISTENER_IP, NetworkTest, device
from programs import TESTRDMA, lcores, require_program

SHORT_RUN = "--verify --test send-bw --size 64 --iterations 20"
ENDLESS = "--verify --rate 100M --duration 1000"


class Staying(NetworkTest):
    def listen(self, options, eal=""):
        self.no_ports()
        return self.tool(f"{eal} -- --json --listen {options}").await_text("listening on")

    def connect(self, options):
        return self.tool(f"-- --json --connect 127.0.0.1 {options}")

    def assert_served(self):
        self.assert_verified(self.connect(SHORT_RUN).expect(0).results, ["send-bw"], 20)

    def test_the_limits_hold_and_what_a_client_gives_back_is_free_again(self):
        listener = self.listen("--clients 2 --memory 64M", lcores(2))
        self.assertIn("2 clients at once, in 64 MiB", listener.err)
        large = "--test write-bw --size 1M --qps 2 --depth 16 --burst 1"
        first = self.connect(f"{large} {ENDLESS}").await_text("Mmsg/s")
        self.assertRegex(self.connect(f"{large} --verify -n 1").expect(1).err,
                         "needs 3. MiB; .*--memory is 64 MiB, of which other runs have 3.")
        second = self.connect(f"--test send-bw {ENDLESS}").await_text("Mmsg/s")
        self.assertIn("serving all of its --clients 2", self.connect(SHORT_RUN).expect(1).err)
        self.assert_verified(first.interrupt().expect(0).results, ["write-bw"])
        self.assert_verified(self.connect(f"{large} --verify -n 1").expect(0).results, ["write-bw"])
        self.assertIn("client 127.0.0.1: write-bw with", listener.interrupt().expect(0).err)
        self.assertIn("interrupted", second.expect(1).err)

    def test_a_client_that_hangs_or_dies_holds_up_no_other(self):
        listener = self.listen("--clients 4")
        frozen, doomed = (self.connect(f"--test {test} --duration 1000")
                          for test in ("conn-rate --qps 1", "send-bw -b --rate 100M"))
        doomed.await_text("Mmsg/s")
        frozen.await_text("Mmsg/s")
        self.assertIn("only one client at a time can run conn-rate",
                      self.connect("--test conn-rate").expect(1).err)
        frozen.child.send_signal(signal.SIGSTOP)
        doomed.kill()
        self.assert_served()
        self.assertIsNone(listener.child.poll())

    def test_it_needs_no_m_for_600_mb_of_queues(self):
        listener = self.listen("")
        run = self.connect("--test send-bw --size 64 --qps 750 --depth 8192 --iterations 600")
        self.assertEqual(run.expect(0).results[0]["messages"], 600)
        listener.expect(0)

    def test_memif_is_refused(self):
        run = self.tool(f"{device(self.memif()[0], LISTENER_IP)} -- --clients 2")
        self.assertIn("--clients does not go with memif", run.expect(2).err)


class Names(HostTest):
    """Each program has a hosts file of its own, and no other source of names."""

    def with_names(self, host, arguments):
        (self.folder / "hosts").write_text("2001:db8::1 server\n192.0.2.1 server\n"
                                           "192.0.2.2 client\n127.0.1.1 myself\n")
        (self.folder / "nsswitch.conf").write_text("hosts: files\n")
        (self.folder / "host.conf").write_text("multi on\n")
        mounts = "".join(f"mount --bind {self.folder}/{name} /etc/{name} && "
                         for name in ("hosts", "nsswitch.conf", "host.conf"))
        return self.start(require_program("nsenter"), f"-t {host.pid} -n unshare -m sh -c "
                                                      f"'{mounts} exec {TESTRDMA} {arguments}'")

    def test_a_name_stands_wherever_an_address_does(self):
        server, client = self.two_hosts()
        self.with_names(server, "--clients 4 --iface eth0").await_text("listening on")
        for options, source in ("", "2001:db8::2"), ("--ip client", "192.0.2.2"):
            run = self.with_names(client, f"--json --connect server {options} {SHORT_RUN}")
            self.assertEqual(run.expect(0).results[0]["client"], source)
        serve = self.with_names(client, "--json --test serve --transport uc --peer server "
                                        "--peer-qp-num 5 --duration 1ms")
        self.assertEqual(serve.expect(0).results[0]["ip"], "2001:db8::2")
        script = self.folder / "script"
        script.write_text("create qp q rdma_roce0\nconnect q server 9\n")
        shell = self.with_names(client, f"--ip 192.0.2.2 --cmdline-file {script}")
        self.assertIn("nobody listens on that port", shell.expect(1).err)
        self.assert_one_error(self.with_names(client, "--connect nowhere"), 2,
                              "--connect 'nowhere'", "no IPv4 or IPv6 address is known")

    def test_a_hosts_own_name_as_debian_writes_it(self):
        host, _ = self.two_hosts()
        listener = self.with_names(host, "--listen -p 7").await_text("port 7")
        self.with_names(host, f"--connect myself -p 7 {SHORT_RUN}").expect(0)
        listener.expect(0)
