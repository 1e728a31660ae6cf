"""The answer of `why`. Field names are the JSON keys."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

from sizeguard.snapshot.model import Problem

Start = Annotated[str, Meta(examples=["export", "start-up", "table", "unknown"])]


class Link(Struct, frozen=True, kw_only=True):
    """A function or a variable, or several without a symbol that go by the same name."""

    name: str  # demangled; for one without a symbol, its owner
    inferred: bool = False
    count: int = 1  # sizes are those of all of them together
    # Of the foremost one, if it has no symbol.
    address: int | None = None  # in PE an RVA, and in WebAssembly a file offset
    text: str = ""  # the start of a string that it uses


class Match(Link, frozen=True, kw_only=True):
    size: int  # with its overhead
    dominated_size: int  # that, and all that only it keeps in the binary


class Puller(Link, frozen=True, kw_only=True):
    """A function of the user's own that reaches matches through no other such function."""

    reached_size: int  # of the matches
    dominated_match_size: int  # the part of the matches that only it keeps
    dominated_size: int  # all that would go with it


class Chain(Struct, frozen=True, kw_only=True):
    """A shortest way to a match. Data without a symbol is left out of it.

    Ways whose steps have the same names are one chain, which shows the way to the most bytes.
    """

    start: Start  # "start-up" is an entry point, an initializer or a finalizer
    links: list[Link]
    size: int  # of the matches whose shortest way begins like this
    count: int = 1  # of the ways that it stands for


class BinaryReasons(Struct, frozen=True, kw_only=True):
    """The lists hold the largest entries, and the counts say how many there are."""

    artifact: str
    path: str
    arch: str
    size: int  # of the matches, with their overhead
    inferred_size: int  # the part of it that matches by an inferred owner
    dominated_size: int  # the matches, and all that only they keep
    match_count: int
    matches: list[Match]
    export_count: int = 0  # of the matches, less the standard library's that something here uses
    exported_size: int = 0  # the part of `size` that those keep, whoever else uses it
    puller_count: int
    pullers: list[Puller]
    chain_count: int
    chains: list[Chain]
    unexplained_size: int  # of the whole binary: what no export or entry point is seen to reach
    blind_spots: list[str]

    @property
    def is_kept_by_exports(self) -> bool:
        return 2 * self.exported_size > self.size


class Upkeep(Struct, frozen=True, kw_only=True):
    """A row that no function pulls in, such as padding or debug information."""

    artifact: str
    path: str
    arch: str
    size: int
    reason: str


class Why(Struct, frozen=True, kw_only=True):
    schema: Literal[1] = 1
    pattern: str
    binaries: list[BinaryReasons]  # those with a match, the largest first
    upkeep: list[Upkeep] = []
    warnings: list[str] = []
    errors: list[Problem] = []
