# SPDX-License-Identifier: BSD-3-Clause
"""Holds the sources to their layers: check_layers.py [ROOT_OF_THE_TREE]

Prints one line for each fault, and exits with 1 if there is any.
doc/contributing/architecture.md says what each layer is for.
"""

import os
import re
import sys
from collections import Counter
from pathlib import Path
from typing import Iterator

TREES = ("lib", "drivers", "app/test-rdma")
MAX_SOURCES_IN_FOLDER = 28  # Headers count too. The aim is about 25.

# Each component's layers, lowest first. A layer is a folder without its subfolders, or one file.
# Layers that share a string stand side by side, and neither includes the other.
LAYERS = {
    "lib/common": ["."],
    "lib/rdmadev": ["include", "pmd", "base", "core", "worker", "dev", "memory", "queue", "cm",
                    "raw", "diag"],
    "lib/rdma_preload": ["engine", "verbs", "cm", "core.c front"],
    "drivers/common": ["."],
    "drivers/net/rdma": ["."],
    "drivers/node/roce": ["."],
    "drivers/rdma/mlx5": ["."],
    "drivers/rdma/roce": ["rte_pmd_rdma_roce.h", "base", "wire", "path", "transport", "link",
                          "link/ethernet", "link/local", "link/shm", "link/socket", "cm", "raw",
                          "engine", "diag", "ops"],
    "drivers/rdma/verbs": ["rte_pmd_rdma_verbs.h", "device", "base", "cm raw", "verbs_interface.h",
                           "ops", "data_path"],
    "app/test-rdma": ["base", "device", "run", "tests", "modes", "pcap", "doctor", "commands",
                      "shell", "main.c"],
}
# These may not include a layer that the order above would allow.
APART = {(f"drivers/rdma/roce/link/{link}", "drivers/rdma/roce/link/ethernet")
         for link in ("local", "shm", "socket")}

API = ["lib/common", "lib/rdmadev/include"]
DRIVER_API = [*API, "lib/rdmadev/pmd", "drivers/common"]
ROCE_API = "drivers/rdma/roce/rte_pmd_rdma_roce.h"
VERBS_API = "drivers/rdma/verbs/rte_pmd_rdma_verbs.h"
# The layers of other components that each may include.
IMPORTS: dict[str, list[str]] = {
    "lib/common": [],
    "lib/rdmadev": ["lib/common"],
    "lib/rdma_preload": [*API, "lib/rdmadev/pmd", ROCE_API],
    "drivers/common": ["lib/common"],
    "drivers/net/rdma": DRIVER_API,
    "drivers/node/roce": [*API, ROCE_API],
    "drivers/rdma/mlx5": [*DRIVER_API, "drivers/rdma/verbs/verbs_interface.h"],
    "drivers/rdma/roce": DRIVER_API,
    "drivers/rdma/verbs": DRIVER_API,
    "app/test-rdma": [*API, "drivers/common", ROCE_API, VERBS_API],
}

BELOW_WORKERS = [Path("drivers/rdma/roce", name)
                 for name in ("link", "path", "transport", "wire")]
WORKER_NAME = re.compile(r"\b(roce_worker|rte_rdma_worker|roce_dev_qp)")
INCLUDE = re.compile(r'\s*#\s*include\s*["<]([^">]+)[">]')
# In a header the comment may follow the include guard.
OPENING = re.compile(r"/\* SPDX.*\*/\s+(#ifndef \w+\s+#define \w+\s+)?/\*[\s*]*[^\s*/]")

PLACES = {Path(component, layer): (component, height)
          for component, layers in LAYERS.items()
          for height, row in enumerate(layers) for layer in row.split()}


def layer_of(source: Path) -> Path:
    return source if source in PLACES else source.parent


def may_include(layer: Path, other: Path) -> bool:
    (component, height), (other_component, other_height) = PLACES[layer], PLACES[other]
    if component != other_component:
        return str(other) in IMPORTS[component]
    return layer == other or (other_height < height and (str(layer), str(other)) not in APART)


def resolve(name: str, source: Path, sources: set[Path]) -> Path | None:
    """The header that a name stands for, looked for as the build does; None if it is not ours."""
    own = PLACES[layer_of(source)][0]
    beside_imports = [str(Path(path).parent) for path in IMPORTS[own]]
    for folder in [str(source.parent), own, *DRIVER_API, *beside_imports, *LAYERS]:
        header = Path(os.path.normpath(Path(folder, name)))
        if header in sources:
            return header
    return None


def faults_in(source: Path, text: str, sources: set[Path]) -> Iterator[str]:
    layer = layer_of(source)
    is_below_workers = any(folder in source.parents for folder in BELOW_WORKERS)
    if not OPENING.match(text):
        yield f"{source}:1: no comment after the licence says what the file is for"
    for number, line in enumerate(text.splitlines(), 1):
        include = INCLUDE.match(line)
        header = resolve(include[1], source, sources) if include else None
        if header and layer_of(header) in PLACES and not may_include(layer, layer_of(header)):
            yield f"{source}:{number}: {layer} may not include {header}"
        if is_below_workers and (name := WORKER_NAME.search(line)):
            yield f"{source}:{number}: {layer} may not name {name[0]}"


def faults_under(root: Path) -> Iterator[str]:
    sources = {path.relative_to(root) for tree in TREES for path in (root / tree).rglob("*.[ch]")}
    if not sources:
        yield f"{root}: no sources in {', '.join(TREES)}"
    for folder, count in sorted(Counter(source.parent for source in sources).items()):
        if count > MAX_SOURCES_IN_FOLDER:
            yield f"{folder}: {count} sources, where a folder may have {MAX_SOURCES_IN_FOLDER}"
    for source in sorted(sources):
        if layer_of(source) in PLACES:
            yield from faults_in(source, (root / source).read_text(errors="replace"), sources)
        else:
            yield f"{source}: in no layer; see LAYERS in devtools/{Path(__file__).name}"


def main(root: str = str(Path(__file__).resolve().parents[1])) -> int:
    faults = list(faults_under(Path(root)))
    for fault in faults:
        print(fault)
    return 1 if faults else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
