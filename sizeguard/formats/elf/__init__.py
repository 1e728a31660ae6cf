"""ELF: Linux and most other Unix systems."""


def recognize(head: bytes) -> str | None:
    return "elf" if head.startswith(b"\x7fELF") else None
