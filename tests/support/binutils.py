"""GNU binutils as the oracle for ELF files."""

import os
import re
import subprocess
from pathlib import Path
from typing import NamedTuple

SECTION_ROW = re.compile(
    r"^ +\[ *[1-9]\d*\] (?P<name>\S+) +(?P<type>.+?) +[0-9a-f]{8,16} [0-9a-f]{6,} "
    r"(?P<size>[0-9a-f]{6,}) [0-9a-f]{2,} +(?P<flags>[A-Za-z]*) +\d+ +\d+ +\d+$",
    re.MULTILINE,
)


class Section(NamedTuple):
    name: str
    file_size: int
    vm_size: int


def output(*command) -> str:
    return subprocess.check_output(command, text=True, env=os.environ | {"LC_ALL": "C"})


def sections(path: Path) -> list[Section]:
    listing = output("readelf", "--wide", "--sections", path)
    found = [
        Section(
            row["name"],
            0 if row["type"] == "NOBITS" else int(row["size"], 16),
            int(row["size"], 16) if "A" in row["flags"] else 0,
        )
        for row in SECTION_ROW.finditer(listing)
    ]
    assert f"There are {len(found) + 1} section headers" in listing
    return found


def exports(path: Path) -> list[str]:
    """Defined, non-local entries of `.dynsym`, without their versions."""
    listing = output("readelf", "--wide", "--dyn-syms", path)
    # PowerPC adds a bracketed column with a space in it.
    rows = (re.sub(r"\[.*?\]", "", line).split() for line in listing.splitlines())
    return sorted(
        row[7].partition("@")[0]
        for row in rows
        if len(row) > 7 and row[0][:-1].isdigit() and row[4] != "LOCAL" and row[6] != "UND"
    )


def dependencies(path: Path) -> list[str]:
    return sorted(re.findall(r"\(NEEDED\).*\[(.*)\]", output("readelf", "--dynamic", path)))


def build_id(path: Path) -> str | None:
    found = re.search(r"Build ID: ([0-9a-f]+)", output("readelf", "--notes", path))
    return found and found[1]


def symbol_sizes(path: Path) -> dict[str, int]:
    """Sizes of the symbols that have bytes in the file."""
    rows = (line.split() for line in output("nm", "--print-size", path).splitlines())
    return {row[3]: int(row[1], 16) for row in rows if len(row) == 4 and row[2] not in "BbAa"}


def stripped_size(path: Path, scratch: Path) -> int:
    output("strip", "--strip-unneeded", path, "-o", scratch / "stripped")
    return (scratch / "stripped").stat().st_size


def metrics(path: Path) -> dict[str, int]:
    """The metrics of a linked file, under sizeguard's names."""
    table = sections(path)
    return {
        "file_size": path.stat().st_size,
        "allocated_size": sum(section.vm_size for section in table),
        "text_size": sum(section.vm_size for section in table if section.name == ".text"),
        "exports": len(exports(path)),
        "dependencies": len(dependencies(path)),
    }
