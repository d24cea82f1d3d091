# SPDX-License-Identifier: BSD-3-Clause
"""The stock perftest between two network namespaces and in one, with and without librdmacm."""

from hosts import PINGPONG_PORT, HostsTest, OnOneHost

NB_ITERATIONS = 50


class Perftest(HostsTest):
    def measure(self, program, uses_cm):
        size = 8 if "atomic" in program else 5000
        command = f"{program} -F -n {NB_ITERATIONS} {'-R' if uses_cm else ''}"
        if "atomic" not in program:
            command += f" -s {size}"
        for output in self.converse(command, f"{command} {self.server_ip}",
                                    None if uses_cm else PINGPONG_PORT)[1:]:
            self.assertRegex(output, rf"rdma_cm QPs\s+: {'ON' if uses_cm else 'OFF'}")
            self.assertRegex(output, rf"(?m)^ {size}\s+{NB_ITERATIONS}\s+[\d.]+")


class PerftestOnOneHost(OnOneHost, Perftest):
    pass


for operation in ("send", "write", "read", "atomic"):
    for quantity in ("bw", "lat"):
        for suffix in ("", "_by_cm"):
            setattr(Perftest, f"test_{operation}_{quantity}{suffix}",
                    lambda self, program=f"ib_{operation}_{quantity}", uses_cm=bool(suffix):
                    self.measure(program, uses_cm))
