# SPDX-License-Identifier: BSD-3-Clause
"""Finding commands and code in the manual, and running the commands as a reader would."""

import re
import shlex

from network import NetworkTest, ip
from programs import BUILD, ROOT


def blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```$", (ROOT / page).read_text(), re.M | re.S)


def command(page, start):
    """The only indented command of the page that starts so."""
    text = (ROOT / page).read_text().replace("\\\n", "")
    [found] = re.findall(rf"(?m)^ {{4,}}({re.escape(start)}.*)", text)
    return found


class PrintedTest(NetworkTest):
    """The case's folder stands for the top of the checkout."""

    def setUp(self):
        super().setUp()
        (self.folder / "build").symlink_to(BUILD)
        for name in "app", "devtools", "doc", "examples":
            (self.folder / name).symlink_to(ROOT / name)

    def shell(self, line, before="", host=""):
        """Run a line, after others that prepare for it, here or on a second_host()."""
        script = f"{before}\nexec {host} {line}"
        return self.start("bash", f"-ec {shlex.quote(script)}", cwd=self.folder)

    def second_host(self, interface):
        """This host becomes 192.0.2.1 and the other 192.0.2.2, on interfaces of that name."""
        self.no_ports()
        holder = self.start("unshare", "--net sh -c 'echo ready; exec sleep infinity'")
        pid = holder.await_text("ready").child.pid
        host = f"nsenter --net --target {pid}"
        ip(f"link add {interface} type veth peer name {interface} netns {pid}")
        self.addCleanup(ip, f"link delete {interface}")
        for where, address in ("", "192.0.2.1"), (host, "192.0.2.2"):
            for words in (f"address add {address}/24 dev {interface}", f"link set {interface} up",
                          "link set lo up"):
                self.shell(f"ip {words}", host=where).expect(0)
        return host
