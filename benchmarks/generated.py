"""A library with as many symbols as wanted, named as a C++ compiler would name them."""

import subprocess
from pathlib import Path

_METHODS = ("Append", "ParseFrom", "Finish", "Validate", "Reserve", "Visit", "Reset", "Equals")


def generated_library(folder: Path, symbols: int) -> Path:
    """One function in six is exported, and one in three is a template's instance."""
    library = folder / f"libgenerated-{symbols}.so"
    if not library.exists():
        lines = [".section .note.GNU-stack", ".text"]
        for number in range(symbols):
            name = _name(number)
            lines += [f".globl {name}"] * (number % 6 == 0)
            lines.append(
                f".type {name},%function\n{name}:\n.cfi_startproc\n.long {number}\n"
                f".fill {16 + number % 97}\n.cfi_endproc\n.size {name},.-{name}"
            )
        folder.mkdir(parents=True, exist_ok=True)
        command = ["gcc", "-shared", "-x", "assembler", "-", "-o", str(library)]
        subprocess.run(command, input="\n".join(lines) + "\n", text=True, check=True)
    return library


def _name(number: int) -> str:
    owner, method = divmod(number, len(_METHODS))
    is_instance = owner % 3 == 0
    scopes = (f"library{owner % 20}", "internal", f"Builder{owner % 500 if is_instance else owner}")
    path = "".join(f"{len(scope)}{scope}" for scope in scopes)
    arguments = f"ILi{owner}ESt6vectorIlSaIlEEE" if is_instance else ""
    return f"_ZN{path}{arguments}{len(_METHODS[method])}{_METHODS[method]}ERKSt10shared_ptrIiE"
