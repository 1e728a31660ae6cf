"""What the indexes in a module's code stand for."""

from functools import cached_property
from typing import NamedTuple

from sizeguard.formats.layout import NO_ADDRESS
from sizeguard.formats.pointers import LONGEST_IMPORT, Target
from sizeguard.formats.wasm.image import CODE_BASE, FUNCTION, GLOBAL, Export, Image


class Bases(NamedTuple):
    """The globals that tell a side module where the loader put it. -1 in any other module."""

    memory: int
    table: int


class Targets:
    def __init__(self, image: Image) -> None:
        self._image = image
        self._functions, self._globals = image.imported(FUNCTION), image.imported(GLOBAL)
        names = [item.name for item in self._globals]
        self.bases = Bases(
            *(names.index(n) if n in names else -1 for n in ("__memory_base", "__table_base"))
        )

    def function_address(self, index: int) -> int:
        """NO_ADDRESS for an import."""
        index -= len(self._functions)
        bodies = self._image.bodies
        return bodies[index].address if 0 <= index < len(bodies) else NO_ADDRESS

    def export_address(self, export: Export) -> int:
        """Data is exported as a global that holds its address."""
        if export.kind == FUNCTION:
            return self.function_address(export.number)
        return self._values.get(export.number, NO_ADDRESS) if export.kind == GLOBAL else NO_ADDRESS

    @cached_property
    def functions(self) -> list[Target]:
        imported = [self._resolved(i.module, i.name) for i in self._functions]
        return [*imported, *(body.address for body in self._image.bodies)]

    @cached_property
    def got(self) -> dict[int, Target]:
        """By the index of the global. At first only the imported ones are known."""
        return {
            index: self._resolved(item.module, item.name)
            for index, item in enumerate(self._globals)
            if item.module.startswith("GOT.")
        }

    @cached_property
    def slots(self) -> dict[int, Target]:
        """By a function pointer's value. Linkers write one plain segment, so only that is read."""
        cursor = self._image.cursor("element")
        if not cursor or not cursor.vector() or cursor.number() != 0:
            return {}
        first, functions = cursor.constant(), self.functions
        indexes = [cursor.number() for _ in cursor.vector()]
        return {first + n: functions[i] for n, i in enumerate(indexes) if i < len(functions)}

    def _resolved(self, module: str, name: str) -> Target:
        """A side module imports those of its own exports that another module may replace."""
        is_by_name = module == "env" or module.startswith("GOT.")
        if is_by_name and self.bases.memory >= 0 and name in self._exported:
            return self._exported[name]
        return name[:LONGEST_IMPORT]

    @cached_property
    def _exported(self) -> dict[str, int]:
        found = ((item.name, self.export_address(item)) for item in self._image.exports)
        return {name: address for name, address in found if address != NO_ADDRESS}

    @cached_property
    def _values(self) -> dict[int, int]:
        return self._image.dropped.attempt("its global section", self._read_values, {})

    def _read_values(self) -> dict[int, int]:
        values = {}
        if cursor := self._image.cursor("global"):
            for index in cursor.vector():
                cursor.value_type()
                is_mutable, value = cursor.byte(), cursor.constant()
                if not is_mutable and value < CODE_BASE:
                    values[len(self._globals) + index] = value
        return values
