# SPDX-License-Identifier: BSD-3-Clause
"""The manual's links lead somewhere, and the names and the code that it quotes exist."""

import json
import re
import unittest
from pathlib import Path

from printed import blocks
from programs import BUILD, ROOT

README = ROOT / "README.md"
CONTENTS = ROOT / "doc/README.md"
PAGES = [README, *sorted((ROOT / "doc").rglob("*.md"))]


def anchors(page):
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
            for title in re.findall(r"^#+ (.*)", page.read_text(), re.M)}


def links(page):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text()):
        yield (page.parent / path).resolve() if path else page, anchor


def compiled_texts():
    """Each C file that the build compiles, and the headers beside it, without white space."""
    entries = json.loads((BUILD / "compile_commands.json").read_text())
    sources = {Path(entry["directory"], entry["file"]).resolve() for entry in entries}
    sources = {source for source in sources if source.suffix == ".c" and source.exists()}
    headers = {source.parent / name for source in sources
               for name in re.findall(r'#include "(.*)"', source.read_text())}
    return ["".join(file.read_text().split()) for file in sources | headers if file.exists()]


def is_excerpt(snippet, text):
    end = 0
    for part in re.split(r"(?m)^\s*(?:\.\.\.|/\* \.\.\. \*/)$", snippet):
        part = "".join(part.split())
        start = text.find(part, end)
        if start < 0:
            return False
        end = start + len(part)
    return end > 0


class Pages(unittest.TestCase):
    def test_links(self):
        self.assertEqual([(page.name, target.name, anchor)
                          for page in [*PAGES, ROOT / "CHANGELOG.md"]
                          for target, anchor in links(page)
                          if not target.exists() or anchor and anchor not in anchors(target)], [])

    def test_the_readme_leads_to_every_page(self):
        self.assertIn(CONTENTS, dict(links(README)))
        self.assertEqual(set(PAGES) - set(dict(links(CONTENTS))), {README, CONTENTS})

    def test_paths_of_pages_in_the_source(self):
        files = [file for folder in ("app", "devtools", "drivers", "examples", "lib")
                 for file in (ROOT / folder).rglob("*")
                 if file.is_file() and file.suffix != ".pyc"]
        self.assertEqual([(file.name, path) for file in files
                          for path in re.findall(rb"\bdoc/[\w/-]+\.md", file.read_bytes())
                          if not (ROOT / path.decode()).exists()], [])

    def test_c_is_quoted_from_compiled_files(self):
        texts = compiled_texts()
        snippets = [(page.name, snippet) for page in PAGES for snippet in blocks(page, "c")]
        self.assertNotEqual(snippets, [])
        self.assertEqual([(name, snippet) for name, snippet in snippets
                          if not any(is_excerpt(snippet, text) for text in texts)], [])

    def test_c_is_marked_as_c(self):
        """Or it would escape the case above."""
        self.assertEqual([(page.name, line) for page in PAGES
                          for line in re.findall(r"(?m)^.*\brte_\w+\(.*\);$", page.read_text())
                          if line not in "".join(blocks(page, "c"))], [])

    def test_an_excerpt_keeps_the_words_and_their_order(self):
        self.assertTrue(is_excerpt("a();\n\t...\nc( );\n", "a();b();c();"))
        for snippet in "a();\nc();\n", "c();\n...\na();\n", "d();\n", "...\n":
            self.assertFalse(is_excerpt(snippet, "a();b();c();"), snippet)

    def test_names(self):
        pattern = re.compile(r"\b(?:rte_(?:pmd_)?rdma|RTE_RDMA)_\w*[^\W_]\b(?!\.h)")
        known = {name for folder in ("lib", "drivers")
                 for header in (ROOT / folder).rglob("rte_*.h")
                 for name in pattern.findall(header.read_text())}
        self.assertEqual([(page.name, name) for page in PAGES
                          for name in pattern.findall(page.read_text()) if name not in known], [])
