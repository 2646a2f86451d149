"""Checks which folder may include which, that no includes form a cycle, and where SQL stands.

A .c file and the .h file of the same name count as one unit. A header without a .c file is a unit
of its own. Run by `make lint`.
"""

import graphlib
import re
import subprocess
import sys
from pathlib import Path

# What each part may include besides itself and common/.
PARTS = {
    "common": [],
    "broker": [],
    "worker": [],
    "client": [],
    "log": [],
    "logger": ["log", "client"],
    "cli": ["broker", "client", "log", "logger"],
    "python": ["client"],
}

# A part's folders, lowest first. Each may include those before it; the part's own files, any.
LAYERS = {
    "common": ["base", "os", "wire", "env"],
    "broker": ["core", "disk"],
    "worker": ["ir", "identity", "generate", "step", "observe", "run", "job"],
    "client": ["util", "program", "dataset", "source", "observe", "net", "env", "tune", "search"],
}

SQL = r'"(SELECT|INSERT|UPDATE|DELETE|CREATE|PRAGMA|BEGIN|COMMIT)\b'


def height(path: Path) -> int:
    """The place of a file's folder in its part."""
    layers = LAYERS[path.parts[0]]
    return layers.index(path.parts[1]) if path.parent.parent.name else len(layers)


def may_include(source: Path, header: Path) -> bool:
    """Whether the tables above allow it."""
    part = source.parts[0]
    if header.parts[0] != part:
        return header.parts[0] in ("common", *PARTS[part])
    return part not in LAYERS or height(header) <= height(source)


def main() -> int:
    """Prints each fault, and returns the exit status."""
    patterns = [f"{part}/*.[ch]" for part in PARTS]
    listed = subprocess.run(["git", "ls-files", *patterns], capture_output=True, check=True)
    faults = []
    units: graphlib.TopologicalSorter[Path] = graphlib.TopologicalSorter()
    for source in map(Path, listed.stdout.decode().split()):
        text = source.read_text()
        if source.parts[0] != "log" and re.search(SQL, text):
            faults.append(f"{source} has SQL, which belongs in log/")
        for header in map(Path, re.findall(r'^#include "(.+/.+)"', text, re.M)):
            if not may_include(source, header):
                faults.append(f"{source} may not include {header}")
            if header.with_suffix("") != source.with_suffix(""):
                units.add(source.with_suffix(""), header.with_suffix(""))
    try:
        units.prepare()
    except graphlib.CycleError as error:
        faults.append("an include cycle: " + " -> ".join(map(str, reversed(error.args[1]))))
    for fault in faults:
        print(fault, file=sys.stderr)
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
