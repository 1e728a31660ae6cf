"""A map laid over an image: its entries in the image's addresses, with the linker's own names."""

import re
from bisect import bisect_right
from collections import defaultdict
from functools import cached_property

from sizeguard.formats.layout import NO_ADDRESS, Layout, Region
from sizeguard.formats.maps.model import Input, LinkMap
from sizeguard.snapshot.model import ByteClass
from sizeguard.symbols.demangle import demangle, is_demangled

# The linker's own tables, which GNU ld lists under the first object file. Thread-local
# sections are left out too: their addresses are not those of their bytes.
_NOT_FROM_OBJECTS = re.compile(
    r"\.(i?plt|i?got|rela?\.|dyn|eh_frame|interp|note|gnu\.(hash|version)|hash|t(bss|data)"
    r"|idata|edata|reloc|glink|stub|opd)"
)
# As -ffunction-sections and -fdata-sections name a section for its one symbol.
_OWN_SECTION = re.compile(
    r"\.(?:l?text(?:[.$](?P<heat>unlikely|startup|hot|exit|split))?+"
    r"|[ls]?(?:rodata|rdata|bss|data(?:\.rel(?:\.ro)?+(?:\.local)?+(?![^.]))?+))[.$](?P<name>.+)"
)
_NO_SYMBOL = re.compile(r"\.L|(.*\.)?(str\d+\.\d+|cst\d+)$|zzz$|\d+$|(unlikely|startup|hot|exit)$")
_LABEL = re.compile(r"\.L|\$[adtx](\.|$)|__TMC_(END|LIST)__$|__(start|stop)_")
_CLONE = re.compile(r" (?:\[clone (\.[\w.]+)\]|\((\.[\w.]+)\))")
_MANGLED = ("_Z", "_R")


class Placed:
    """`layout` has its tables."""

    def __init__(self, link: LinkMap, layout: Layout) -> None:
        assert layout.tables is not None
        self.link, self.layout, self.tables = link, layout, layout.tables
        self.inputs = sorted(
            Input(address - layout.dwarf_base, size, section, file)
            for address, size, section, file in link.inputs
            if not _NOT_FROM_OBJECTS.match(section)
        )
        self._input_starts = [item.address for item in self.inputs]
        loaded = (r for r in layout.regions if r.address != NO_ADDRESS and r.size)
        code = (region for region in loaded if region.kind is ByteClass.CODE)
        self._code = sorted(code, key=lambda region: region.address)
        self._code_starts = [region.address for region in self._code]

    def input_at(self, address: int) -> Input | None:
        index = bisect_right(self._input_starts, address) - 1
        found = self.inputs[index] if index >= 0 else None
        return found if found and address < found.address + found.size else None

    def is_code(self, address: int) -> bool:
        return self._code_at(address) is not None

    def bytes_at(self, data: memoryview, address: int, size: int) -> bytes:
        """Empty outside code."""
        region = self._code_at(address)
        return bytes(data[region.offset + address - region.address :][:size]) if region else b""

    def _code_at(self, address: int) -> Region | None:
        index = bisect_right(self._code_starts, address) - 1
        found = self._code[index] if index >= 0 else None
        return found if found and address < found.address + found.size else None

    @cached_property
    def functions(self) -> dict[int, int]:
        """The size of each function that the image itself marks."""
        table = self.tables.functions
        return dict(sorted(zip(table.addresses.tolist(), table.sizes.tolist(), strict=True)))

    @cached_property
    def exports(self) -> dict[int, list[str]]:
        found, table = defaultdict(list), self.tables.exports
        for name, address in zip(table.names, table.addresses.tolist(), strict=True):
            if address != NO_ADDRESS:
                found[address].append(name)
        return dict(found)

    @cached_property
    def starts(self) -> list[int]:
        """Of each of the map's symbols, labels and literals too."""
        starts = [symbol.address - self.layout.dwarf_base for symbol in self.link.symbols]
        if self.layout.arch == "arm":  # an odd address marks Thumb code
            return [at & ~1 if self.is_code(at) else at for at in starts]
        return starts

    @cached_property
    def sizes(self) -> dict[int, int]:
        """Those that the map states."""
        sizes: dict[int, int] = {}
        for address, (_, size, _) in zip(self.starts, self.link.symbols, strict=True):
            if size is not None:
                sizes[address] = max(size, sizes.get(address, 0))
        return sizes

    @cached_property
    def section_names(self) -> dict[int, str]:
        """The symbol that each input section is named for."""
        found = {
            item.address: match
            for item in self.inputs
            if (match := _OWN_SECTION.fullmatch(item.section))
            and not _NO_SYMBOL.match(match["name"])
        }
        code = {at: match for at, match in found.items() if self.is_code(at)}
        functions = {match["name"] for match in code.values()}
        warm = {match["name"] for match in code.values() if match["heat"] != "unlikely"}
        return {
            at: match["name"] + ".cold" * (match["heat"] == "unlikely" and match["name"] in warm)
            for at, match in found.items()
            if at in code or match["name"] not in functions  # else that function's jump table
        }

    @cached_property
    def names(self) -> dict[int, list[str]]:
        """By address. Each is mangled if the map or its section's name spells it so."""
        listed = defaultdict(list)
        for address, (_, _, name) in zip(self.starts, self.link.symbols, strict=True):
            if is_name(name) and self.input_at(address):
                listed[address].append(self._as_in_symbol_tables(name))
        for address, name in self.section_names.items():
            if self.is_shared(address):
                continue
            if address in listed and name.startswith(_MANGLED):
                listed[address] = prefer_mangled(listed[address], [name])
            elif address not in listed and not self.link.lists_locals:
                listed[address] = [name]
        return dict(listed)

    def is_shared(self, address: int) -> bool:
        """Whether the input section at `address` holds more, as a destructor's does its thunks."""
        home, following = self.input_at(address), bisect_right(self._entries, address)
        end = home.address + home.size if home else address
        return following < len(self._entries) and self._entries[following] < end

    @cached_property
    def _entries(self) -> list[int]:
        rows = zip(self.starts, self.link.symbols, strict=True)
        named = {at for at, symbol in rows if is_name(symbol.name)}
        return sorted(named | self.functions.keys())

    @cached_property
    def unnamed_functions(self) -> list[int]:
        """In address order. The linker's own stubs do not count."""
        labelled = set(self.starts) | self.names.keys()
        lists_inputs = not self.link.numbers_sections and self.layout.format != "macho"
        return [
            address
            for address in self.functions
            if address not in labelled
            and (self.input_at(address) if lists_inputs else self.is_code(address))
        ]

    def _as_in_symbol_tables(self, name: str) -> str:
        if self.layout.format == "elf":
            name = name.partition("@")[0] or name  # its version
        elif self.link.numbers_sections and self.layout.arch == "x86":
            name = name.removeprefix("_")
        return _CLONE.sub(r"\1\2", name) if " " in name else name


def is_name(name: str) -> bool:
    return bool(name) and not _LABEL.match(name)


def prefer_mangled(names: list[str], mangled: list[str]) -> list[str]:
    """Of the names at one address, replace the demangled ones that `mangled` stands for.

    Demanglers differ in their spelling, so the text is compared only if there are names to spare.
    """
    readable = {name for name in names if is_demangled(name)}
    if not readable:
        return names
    known = {*mangled, *(name for name in names if name.startswith(_MANGLED))}
    replaced = readable if len(readable) <= len(known) else set(map(demangle, known))
    return list(dict.fromkeys([*mangled, *(name for name in names if name not in replaced)]))
