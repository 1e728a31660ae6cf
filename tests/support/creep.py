"""A project's 300 commits, each of which adds a string, really linked and recorded."""

import subprocess
from datetime import UTC, datetime, timedelta
from hashlib import sha1
from random import Random

from sizeguard import Measurement, load_budgets, measure
from sizeguard.history.provenance import Provenance
from sizeguard.history.recording import record_build
from sizeguard.history.store import open_store
from support.builds import mangled

LAST = 300
JUMP = 120  # brings codec::huffman
SPIKE = 200  # brings a large table, which the next commit takes out
SIDE = 150  # a larger commit on another branch follows it
SLOWER = 185  # the time is measured on every fifth commit, but for the two before this one
TAGS = {0: "v1.0", 100: "v1.1", 250: "v2.0.0rc1+nightly.20250908.cuda121"}
_BUDGETS = """
[[budget]]
name = "core"
binary = "libcreep*"
max.file_size = "4 MiB"

[[budget.raises]]
rule = "max.file_size"
date = 2024-06-01
old = 2097152
new = 4194304
reason = "Room for the codecs"
"""


def commit(number):
    return sha1(str(number).encode()).hexdigest()


def library(folder, number):
    return folder / str(number) / "libcreep.so"


def function(path, size, *lines, exported=False):
    """Assembly for a function with about so many bytes of code."""
    name = mangled(path) if "::" in path else path
    body = "\n".join(f"add ${1000 + n}, %ecx" for n in range(size // 6))
    head = f".globl {name}\n" * exported + f".type {name}, @function\n{name}:"
    return "\n".join([".text", head, ".cfi_startproc", *lines, body, "ret", ".cfi_endproc"]) + (
        f"\n.size {name}, . - {name}\n"
    )


def call(path):
    return f"call {mangled(path)}"


def link(path, source):
    path.parent.mkdir(parents=True, exist_ok=True)
    object_file = path.with_suffix(".o")
    subprocess.run(["as", "-o", object_file, "-"], input=source.encode(), check=True)
    subprocess.run(["ld", "-shared", "--eh-frame-hdr", "-o", path, object_file], check=True)
    return path


def _source(number, extra):
    chance, letters = Random(0), "abcdefghij klmnopqrst uvwxyz"
    texts = ["".join(chance.choices(letters, k=chance.randrange(60, 120))) for _ in range(number)]
    added = {"codec::huffman::decode": 9000} if number >= JUMP else {}
    added |= extra | ({"debug::dump": 40000} if number == SPIKE else {})
    sizes = {"core::parse": 30000, "core::write": 20000, "net::send": 14000, **added}
    uses = (f"lea .Ltext{n}(%rip), %rax" for n in range(number))
    return "".join(
        [
            function("run", 60, *map(call, sizes), call("messages::describe"), exported=True),
            *(function(name, size) for name, size in sizes.items()),
            function("messages::describe", 60, *uses),
            '.section .rodata.str1.1, "aMS", @progbits, 1\n',
            *(f'.Ltext{n}: .string "{text}"\n' for n, text in enumerate(texts)),
        ]
    )


def record_creep(folder):
    """Returns the store. The libraries stay beside it."""
    (folder / "budgets.toml").write_text(_BUDGETS)
    store, budgets = open_store(str(folder / "store")), load_budgets(folder / "budgets.toml")

    def record(name, number, title, branch="main", **extra):
        path = link(library(folder, name), _source(number, extra))
        is_timed = name == number and not number % 5 and number not in (SLOWER - 10, SLOWER - 5)
        times = {"load": Measurement(137 if number >= SLOWER else 100, "ms")} if is_timed else {}
        snapshot = measure(path, graph=True, measurements=times, jobs=1)
        date = datetime(2025, 1, 1, tzinfo=UTC) + timedelta(days=number, hours=name != number)
        when = Provenance(commit(name), date, branch, title, tag=TAGS.get(name))
        record_build(store, snapshot, when, budgets)

    titles = {JUMP: "Decode Huffman", SPIKE: "Dump the state", SPIKE + 1: "Revert the dump"}
    for number in range(LAST + 1):
        record(number, number, titles.get(number, f"Explain error {number}"))
    record("side", SIDE, "Try another parser", "experiment", **{"trial::parse": 90000})
    return folder / "store"
