"""Ways to spoil bytes, JSON and text. The generator that is passed in decides everything."""

import json
import re
from collections.abc import Sequence
from random import Random
from typing import Any

_NUMBERS = (0, 1, -1, 2, 7, 10**6, 2**31, 2**63 - 1, 2**64, 10**30, 10**400, 0.5, 1e308, 5e-324)
_TEXTS = (
    *("", " ", "/", ".", "a/../b", "é\u202e", "\0", "\x1b[2J\n", "\ud800", "[/bold]", "{0}%s"),
    *("(", "a<", "::", "*", "[", "-", "a-b", "_Z", "_ZN", "_R", "?", "_ZGTt", "9" * 5000),
    *("elf", "pe", "macho", "object", "wheel", "binary", "code", "other", "fail", "error"),
)
_TOKENS = (
    *("", "0", "-1", "1e999", "nan", "inf", "9" * 400, "9" * 5000, "true", "1979-05-27", "null"),
    *('""', '"("', '"-5%"', '"1e999 GiB"', '"\\u0000"', '"\\ud800"', '"é"', '"re:("', '"[z-a]"'),
    *("[]", "{}", "[[]]", "[1]", "[" * 2000, "\n", "=", ".", ",", "\0", "\ufeff"),
    *(
        "(" * 2000,
        "~=",
        "===",
        "@",
        "..",
        "/",
        "\\",
        '"',
        "'",
        "\r",
        "²",
        "extra",
        "extras",
        '".."',
    ),
)
_TOKEN = re.compile(r'"[^"\n]*"|\w+|\S')


def mutate_bytes(
    random: Random, original: bytes, structures: Sequence[range] = (), changes: int = 0
) -> bytes:
    """Most changes fall into `structures`: the headers and tables, which readers act on."""
    data = bytearray(original)
    if not changes and random.random() < 0.08:
        return bytes(data[: random.randrange(len(data))])
    for _ in range(changes or random.choice((1, 1, 2, 3, 5, 8, 16, 32))):
        aimed = structures and random.random() < 0.95
        place = random.choice(structures) if aimed else range(len(data))
        at = random.choice(place[:64] if random.random() < 0.3 else place)
        roll = random.random()
        if roll < 0.25:
            data[at] ^= 1 << random.randrange(8)
        elif roll < 0.35:  # one record in place of another
            source = random.choice(place)
            source += (at - source) % 8
            _overwrite(data, at, original[source : source + random.choice((8, 24, 40, 64))])
        else:
            width = random.choice((1, 2, 4, 4, 4, 8))
            at -= (at - place.start) % width
            _overwrite(data, at, _field(random, data[at : at + width], len(data)))
    return bytes(data)


def mutate_json(random: Random, original: bytes) -> bytes:
    """Keep the syntax and mostly the types, so that the damage gets past the decoder."""
    if random.random() < 0.1:
        return mutate_bytes(random, original)
    document = json.loads(original)
    for _ in range(random.choice((1, 1, 2, 3))):
        parent, key = random.choice(_places(random, document))
        value, roll = parent[key], random.random()
        if roll < 0.1:
            del parent[key]
        elif roll < 0.15 and isinstance(parent, dict):
            parent[random.choice(_TEXTS)] = parent.pop(key)
        elif roll < 0.25 or value is None:
            parent[key] = random.choice((None, None, [], {}, True, 0, "x"))
        elif isinstance(value, bool):
            parent[key] = not value
        elif isinstance(value, int | float):
            parent[key] = random.choice(_NUMBERS)
        elif isinstance(value, str):
            parent[key] = random.choice((value[: len(value) // 2], "")) + random.choice(_TEXTS)
        elif isinstance(value, list):
            parent[key] = random.choice(([], value[1:], value * 2, value[::-1]))
        else:
            parent[key] = {}
    return json.dumps(document).encode()


def mutate_text(random: Random, original: bytes) -> bytes:
    if random.random() < 0.15:
        return mutate_bytes(random, original)
    if random.random() < 0.15:  # which keeps more of the syntax
        lines = original.split(b"\n")
        lines[random.randrange(len(lines))] = random.choice((b"", *lines))
        return b"\n".join(lines)
    text = original.decode(errors="replace")
    for _ in range(random.choice((1, 1, 2))):
        if not (tokens := list(_TOKEN.finditer(text))):
            break
        start, end = random.choice(tokens).span()
        other = random.choice(_TOKENS) if random.random() < 0.7 else random.choice(tokens)[0]
        text = text[:start] + other + text[end:]
    return text.encode(random.choice(("utf-8", "utf-8", "utf-8-sig", "utf-16")))


def _field(random: Random, old: bytearray, file_size: int) -> bytes:
    top = 1 << 8 * len(old)
    nearby = int.from_bytes(old, "little") + random.choice((-8, -1, 1, 8))
    edges = (0, -1, top // 2, top // 2 - 1, file_size, file_size - 1, nearby, nearby)
    value = random.choice((*edges, random.randrange(40), random.randrange(file_size)))
    return (value % top).to_bytes(len(old), "little" if random.random() < 0.8 else "big")


def _overwrite(data: bytearray, at: int, content: bytes) -> None:
    data[at : at + len(content)] = content[: len(data) - at]


def _places(random: Random, node: Any) -> list[tuple[Any, Any]]:
    """One row stands for each list, so that long tables do not take every change."""
    if isinstance(node, dict):
        keys = list(node)
    else:
        keys = [random.randrange(len(node))] if isinstance(node, list) and node else []
    return [place for key in keys for place in [(node, key), *_places(random, node[key])]]
