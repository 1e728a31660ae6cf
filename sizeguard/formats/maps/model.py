"""What the maps of all linkers have in common."""

from typing import NamedTuple

from msgspec import Struct

from sizeguard.errors import ContentError, damaged

NUMBER = "[0-9a-fA-F]{1,16}"
_THREAD_LOCAL = (".tdata", ".tbss")
_LINE_SHOWN = 60


class OutputSection(NamedTuple):
    name: str  # as the image's reader spells it; from link.exe, the section's number
    address: int | None  # None if the map does not tell
    size: int  # from link.exe, a lower bound


class Input(NamedTuple):
    """The bytes that one object file put in one place."""

    address: int
    size: int
    section: str  # its name in the object file; "" if the map does not tell
    file: str  # as `path/libx.a(member.o)` for a member of a static library


class MapSymbol(NamedTuple):
    address: int
    size: int | None  # None if the map does not tell
    name: str  # which some linkers demangle


class LinkMap(Struct, kw_only=True):
    """A parser fills it line by line. Addresses are virtual ones, so include a PE image's base."""

    formats: tuple[str, ...]  # of the images that this linker writes
    sections: list[OutputSection] = []
    inputs: list[Input] = []
    symbols: list[MapSymbol] = []  # in the order of the map
    thread_locals: list[str] = []  # their names, since their addresses are not those of their bytes
    lists_locals: bool = True
    has_trailer: bool = True  # if not, only the image can show that the last lines are missing
    numbers_sections: bool = False
    timestamp: int | None = None  # that of the PE header

    def add_section(self, name: str, address: int | None, size: int) -> None:
        self.sections.append(OutputSection(name, address, size))

    def add_input(self, address: int, size: int, section: str, file: str) -> None:
        self.inputs.append(Input(address, size, section, file))

    def add_symbol(self, address: int, size: int | None, name: str) -> None:
        self.symbols.append(MapSymbol(address, size, name))
        if self.sections and self.sections[-1].name in _THREAD_LOCAL:
            self.thread_locals.append(name)

    def infer_inputs(self, starts: list[tuple[int, str]], extents: list[tuple[int, int]]) -> None:
        """For a map that names only the file of each symbol, if any: it reaches to the next."""
        files: dict[int, str] = {}
        for address, file in starts:  # the first alias that has a file has the bytes
            files[address] = files.get(address) or file
        waiting = sorted(files.items(), reverse=True)
        for start, end in sorted(extents):
            while waiting and waiting[-1][0] < end:
                address, file = waiting.pop()
                if address >= start and file:
                    stop = min(end, waiting[-1][0]) if waiting else end
                    self.add_input(address, stop - address, "", file)


def ends_early(cause: str) -> ContentError:
    return ContentError(f"is cut short: {cause}", "the link or the copy was probably interrupted")


def bad_line(line: str) -> ContentError:
    return damaged(f"a linker does not write the line {line.strip()[:_LINE_SHOWN]!r}")
