# SPDX-License-Identifier: BSD-3-Clause
"""The manual's links lead somewhere, and the names that it uses exist."""

import re
import unittest

from programs import ROOT

README = ROOT / "README.md"
PAGES = [README, *sorted((ROOT / "doc").glob("*.md"))]


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / path).resolve() if path else page, anchor


class Pages(unittest.TestCase):
    def test_links(self):
        self.assertEqual([(page.name, target.name, anchor)
                          for page in PAGES for target, anchor in links(page)
                          if not target.exists() or anchor and anchor not in anchors(target)], [])

    def test_readme_lists_every_page(self):
        self.assertEqual(set(PAGES) - {target for target, _ in links(README)}, {README})

    def test_names(self):
        pattern = re.compile(r"\b(?:rte_(?:pmd_)?rdma|RTE_RDMA)_\w*[^\W_]\b(?!\.h)")
        known = {name for folder in ("lib", "drivers")
                 for header in (ROOT / folder).rglob("rte_*.h")
                 for name in pattern.findall(header.read_text())}
        self.assertEqual([(page.name, name) for page in PAGES
                          for name in pattern.findall(page.read_text()) if name not in known], [])
