"""Pointers, references and symbols as readelf and LLVM's tools list them."""

import re
import subprocess
from collections import defaultdict

_INSTRUCTION = re.compile(r"(?m)^ *([0-9a-f]+):\s+(\S+)[ \t]*(.*)")
_STUB_SECTIONS = (".plt", "__stubs")


def output(*command):
    return subprocess.check_output(command, text=True, errors="replace")


def symbols(path):
    """Each defined symbol's address and size. Only ELF has sizes."""
    found = re.findall(r"(?m)^(\w+) (\w+) \w (.+)", output("llvm-nm", "-S", "--defined-only", path))
    return {name: (int(address, 16), int(size, 16)) for address, size, name in found}


def pointers(path):
    """For each place, the address that it points at or the name of an import."""
    magic = path.read_bytes()[:2]
    return {b"\x7fE": _elf_pointers, b"MZ": _pe_pointers}.get(magic, _macho_pointers)(path)


def _word_reader(path):
    header, *lines = output("llvm-objdump", "-s", path).strip().splitlines()
    size, stored = 8 if "64" in header.rpartition("format")[2] else 4, {}
    for line in lines:
        if found := re.match(r" ([0-9a-f]+) (.{35})", line):
            stored.update(enumerate(bytes.fromhex(found[2]), int(found[1], 16)))
    order = "big" if header.endswith("powerpc") else "little"
    return lambda place: int.from_bytes([stored[place + n] for n in range(size)], order)


def _elf_pointers(path):
    word_at, found = _word_reader(path), {}
    for line in output("llvm-readelf", "-rW", path).splitlines():
        if not re.match(r"\w+ +\w+ R_", line) or re.search("TLS|TPOFF|DTPMOD|IRELATIVE|COPY", line):
            continue
        place, _, kind, *rest = line.split()
        place = int(place, 16)
        if kind.endswith("_RELATIVE"):
            found[place] = int(rest[0], 16) if rest else word_at(place)
        elif not int(rest[0], 16):
            found[place] = rest[1].partition("@")[0]
        elif rest[2:]:
            found[place] = int(rest[0], 16) + int(rest[2] + rest[3], 16)
        else:
            found[place] = int(rest[0], 16) + (0 if "_SLOT" in kind else word_at(place))
    return found


def _macho_pointers(path):
    word_at, found = _word_reader(path), {}
    own = {name: address for name, (address, _) in symbols(path).items()}
    for table in ("--rebase", "--bind", "--lazy-bind", "--weak-bind"):
        for line in output("llvm-objdump", "--macho", table, path).splitlines():
            if line.startswith("__"):
                fields = line.removesuffix(" (weak_import)").split()
                place, name = int(fields[2], 16), fields[-1]
                if table == "--rebase":
                    found[place] = word_at(place) % (1 << 56)
                elif name in own:
                    found[place] = own[name] + (0 if table == "--lazy-bind" else int(fields[4]))
                else:
                    found[place] = name.removeprefix("_")
    return found


def pe_base(path):
    found = re.search(r"ImageBase: (\w+)", output("llvm-readobj", "--file-headers", path))
    return int(found[1], 16) if found else 0


def _pe_pointers(path):
    word_at, base = _word_reader(path), pe_base(path)
    listing = output("llvm-readobj", "--coff-basereloc", "--coff-imports", path)
    places = [int(at, 16) for at in re.findall(r"(?:DIR64|HIGHLOW)\s+Address: (\w+)", listing)]
    found = {place: word_at(base + place) - base for place in places}
    size = 8 if "AddressSize: 64bit" in listing else 4
    for table, names in re.findall(r"ImportAddressTableRVA: (\w+)([^}]*)", listing):
        for n, name in enumerate(re.findall(r"Symbol: (\S*)", names)):
            found[int(table, 16) + n * size] = name
    return found


def references(path, is_arm):
    """Return the start of every instruction, and by instruction its target and whether it jumps.

    A jump to a stub counts as a use of the stub's slot.
    """
    base, starts, found, slots = pe_base(path), [], {}, {}
    listing = output("llvm-objdump", "-d", "--no-show-raw-insn", path)
    for section in listing.split("Disassembly of section ")[1:]:
        code = [(int(at, 16), *rest) for at, *rest in _INSTRUCTION.findall(section)]
        targets = dict((_arm_targets if is_arm else _x86_targets)(code))
        if any(name in section.partition("\n")[0] for name in _STUB_SECTIONS):
            slot = None
            for at, _, _ in reversed(code):
                slot = targets[at][0] if at in targets and not targets[at][1] else slot
                slots[at] = slot
        else:
            starts += [at - base for at, _, _ in code]
            found |= targets
    return starts, {
        at - base: (slots[to], False) if slots.get(to) else (to - base, jumps)
        for at, (to, jumps) in found.items()
    }


def _x86_targets(code):
    following = [at for at, _, _ in code[1:] + code[-1:]]
    following[-1] += 6  # a table of stubs ends with an indirect jump
    for (at, name, operands), end in zip(code, following, strict=True):
        if found := re.search(r"(-?\d*)\(%rip", operands):
            yield at, (end + int(found[1] or 0), False)
        # The scan leaves out jumps with an offset of one byte.
        elif name.startswith(("call", "j")) and operands.startswith("0x") and end - at > 2:
            yield at, (int(operands.split()[0], 16), True)


def _arm_targets(code):
    """Carry each page that `adrp` loads along the forward branches, until it is overwritten."""
    pages, arriving, falls_through = {}, defaultdict(dict), True
    for at, name, operands in code:
        if at in arriving:
            pages = arriving.pop(at) | (pages if falls_through else {})
        falls_through = name not in ("b", "br", "ret", "brk")
        address = re.search(r"(?<!#)(?<!#-)0x(\w+)", operands)
        use = re.match(r"\w+, \[?x(\d+)(?:, #(\d+))?\]?$", operands.partition("//")[0].strip())
        if use and use[1] in pages and re.match(r"add$|ldr|str", name):
            yield at, (pages[use[1]] + int(use[2] or 0), False)
        elif address and name in ("b", "bl", "ldr"):
            yield at, (int(address[1], 16), name != "ldr")
        elif name == "adr":
            yield at, (at + int(re.search(r"#(-?\d+)", operands)[1]), False)
        if name in ("bl", "blr"):
            pages = {register: page for register, page in pages.items() if int(register) > 18}
        elif address and re.match(r"b$|b\.|[ct]bn?z", name):
            arriving[int(address[1], 16)] |= pages
        elif not re.match(r"st|cm[pn]|ccm|tst|br", name):
            for register in re.findall(r"\b[xw](\d+)", operands)[: 1 + (name == "ldp")]:
                pages.pop(register, None)
                if name == "adrp":
                    pages[register] = int(address[1], 16)
