"""WebAssembly modules and objects: browsers, WASI and Pyodide."""

MAGIC = b"\0asm"
PREAMBLE = MAGIC + b"\1\0\0\0"


def recognize(head: bytes) -> str | None:
    """A file that ends inside its preamble is cut short, which the reader will say."""
    return "wasm" if head.startswith(MAGIC) and PREAMBLE.startswith(head[:8]) else None


def describe_foreign(head: bytes) -> tuple[str, str]:
    """For a file that has the magic and is not recognized: what it is, and what to do."""
    if head[6:8] == b"\1\0":
        return (
            "a WebAssembly component, not a core module",
            "measure the modules that it was made from",
        )
    version = int.from_bytes(head[4:8], "little")
    return f"WebAssembly of version {version}, not 1", "build or download it again"
