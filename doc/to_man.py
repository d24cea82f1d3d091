# SPDX-License-Identifier: BSD-3-Clause
"""Print a page of the manual as a man page.

usage: to_man.py LOWDOWN FILE.md NAME.SECTION SUMMARY VERSION [TITLE]

With TITLE, only the section of that title is printed.
"""

import posixpath
import re
import subprocess
import sys
from pathlib import Path

TABLE = re.compile(r"(?m)^\|.*\|\n\|[-:| ]+\|\n(?:\|.*\|\n)+")


def cells(row: str) -> list[str]:
    return [cell.strip().replace(r"\|", "|") for cell in re.split(r"(?<!\\)\|", row)[1:-1]]


def as_definitions(table: re.Match[str]) -> str:
    """The columns of a table do not fit side by side on a terminal."""
    heads, _, *rows = map(cells, table[0].splitlines())
    entries, term = [], ""
    for first, *values in rows:
        term = first or term
        lines = [value if head in ("", "Meaning") or len(values) == 1 else f"{head}: {value}"
                 for head, value in zip(heads[1:], values) if value]
        entries.append(f"{term}\n: " + ("  \n  ".join(lines) or "-") + "\n")
    return "\n".join(entries)


def as_plain_text(link: re.Match[str], folder: str) -> str:
    text, file = link[1], link[2]
    return f"{text} ({posixpath.normpath(f'{folder}/{file}')})" if file else text


def take_section(markdown: str, title: str) -> str:
    section = re.search(rf"(?ms)^## {re.escape(title)}\n.*?(?=^## |\Z)", markdown)
    if section is None:
        sys.exit(f"the page has no section '{title}'")
    return section[0]


def take_synopsis(body: str, name: str) -> tuple[str, str]:
    """A command's page has its usage as a block of one line. Returns the section, and the rest."""
    usage = re.search(rf"(?m)^    {name} (\[.*)\n\n", body)
    if usage is None:
        sys.exit(f"the page of {name} has no line of usage")
    return f"# SYNOPSIS\n\n**{name}** {usage[1]}\n\n", body.replace(usage[0], "", 1)


def rearrange(markdown: str, folder: str, name: str, section: str, summary: str) -> str:
    body = markdown.split("\n", 1)[1].replace("build/app/dpdk-", "dpdk-")
    synopsis, body = take_synopsis(body, name) if section == "1" else ("", body)
    body = re.sub(r"!?\[([^\]]+)\]\(([^)#\s]*)[^)\s]*\)",
                  lambda link: as_plain_text(link, folder), body)
    body = TABLE.sub(as_definitions, body)
    body = re.sub(r"(?m)^## (.*)", lambda title: "# " + title[1].upper(), body)
    body = re.sub(r"(?m)^#(##+ )", r"\1", body)
    return (f"# NAME\n\n{name} - {summary}\n\n{synopsis}# DESCRIPTION\n{body}\n# SEE ALSO\n\n"
            "The `.md` files named here are installed in `share/doc/dpdk-rdma`.\n")


def main() -> None:
    if len(sys.argv) not in (6, 7):
        sys.exit(__doc__)
    lowdown, source, page, summary, version, *titles = sys.argv[1:]
    markdown = Path(source).read_text("utf-8")
    if titles:
        markdown = take_section(markdown, titles[0])
    name, section = page.rsplit(".", 1)
    # Smart punctuation would turn the two hyphens of an option into a dash.
    roff = subprocess.check_output(
        [lowdown, "-s", "-Tman", "--out-no-smarty", "--parse-no-super", "--parse-no-autolink",
         f"-Mtitle={name.upper()}", f"-Msection={section}", f"-Msource=dpdk-rdma {version}"],
        input=rearrange(markdown, Path(source).parent.name, name, section, summary).encode())
    # A terminal has no constant-width font; man pages put literal text in bold.
    sys.stdout.buffer.write(re.sub(rb"\\f(C|\(C[RB]|\[C[RB]?\])", rb"\\fB", roff))


if __name__ == "__main__":
    main()
