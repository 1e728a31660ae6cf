"""Plain words for the rows that have no owner."""

from sizeguard.analysis.breakdown.files import BYTECODE, NO_DISTRIBUTION
from sizeguard.analysis.causes.choosing import ALL_STRIPPABLE
from sizeguard.output.document import Name, Span

PLAIN_WORDS = {
    BYTECODE: "bytecode",
    NO_DISTRIBUTION: "files of no distribution",
    "[static_symbols]": "symbol table",
    "[dynamic_symbols]": "table of exports and imports",
    "[compression]": "compression",
    "[zip overhead]": "zip overhead",
    "[relocations]": "relocations",
    "[unnamed functions]": "unnamed functions",
    "[unnamed code]": "unnamed code",
    "[unnamed data]": "unnamed data",
    "[debug]": "debug information",
    ALL_STRIPPABLE: "symbol table and debug information",
    "[unnamed rodata]": "unnamed constants",
    "[padding]": "padding",
    "[headers]": "headers",
    "[linkage]": "linker's stubs and tables",
    "[unwind]": "unwind tables",
    "[not attributable]": "functions without a label",
}


def row_name(name: str) -> Span:
    """A cause is read by people who have not met our classes."""
    return PLAIN_WORDS.get(name) or Name(name)
