"""What each system's loader would see of a file, read with none of sizeguard's code.

A stripped file is right if `loaded` gives the same for it as for the original.
"""

import hashlib
import struct

_LINKEDIT_DATA = {0x1D, 0x1E, 0x26, 0x29, 0x2B, 0x2E, 0x33, 0x34}
_ZERO_FILLED = {0x1, 0xC, 0x12}


def loaded(data):
    if data[:4] == b"\x7fELF":
        return _elf(data)
    if data[:2] == b"MZ":
        return _pe(data)
    return [(entry, _macho(content)) for entry, content in slices(data)]


def assert_loads_alike(old, new):
    if old[:4] in (b"\xca\xfe\xba\xbe", b"\xca\xfe\xba\xbf"):  # a slice may be left as it is
        for (was, before), (now, after) in zip(slices(old), slices(new), strict=True):
            assert was == now
            assert before == after or _macho(before) == _macho(after), "a slice differs"
    else:
        assert loaded(old) == loaded(new), "the loader would see a difference"


def _elf(data):
    order, wide = "<>"[data[5] - 1], data[4] == 2
    word = 8 if wide else 4
    (table,) = struct.unpack_from(order + ("Q" if wide else "I"), data, 24 + word)
    entry_size, count = struct.unpack_from(order + "HH", data, 30 + 3 * word)
    masked, segments = bytearray(data), []
    masked[24 + word : 24 + 3 * word] = bytes(2 * word)
    masked[36 + 3 * word : 40 + 3 * word] = bytes(4)
    for at in range(table, table + count * entry_size, entry_size):
        masked[at + word : at + 2 * word] = bytes(word)
        layout = order + ("I4xQ16xQ8xQ" if wide else "II8xI8xI")
        segments.append((at, *struct.unpack_from(layout, data, at)))
    return masked[: 40 + 3 * word], [
        (
            masked[at : at + entry_size],
            masked[offset : offset + size],
            kind == 1 and (offset % 4096, offset % (align or 1)),
        )
        for at, kind, offset, size, align in segments
    ]


def pe_sections(data):
    """Where the optional header is, and each section's name and fields."""
    (coff,) = struct.unpack_from("<I", data, 60)
    count, symbols, symbol_count, optional_size = struct.unpack_from("<6xH4xIIH", data, coff)
    found = []
    for row in range(count):
        name, *fields = struct.unpack_from("<8s4I12xI", data, coff + 24 + optional_size + 40 * row)
        name = name.partition(b"\0")[0]
        if symbols and name[:1] == b"/" and name[1:].isdigit():
            table = data[symbols + 18 * symbol_count :]
            name = table[: int.from_bytes(table[:4], "little")][int(name[1:]) :].partition(b"\0")[0]
        found.append((name, *fields))
    return coff + 24, found


def _pe(data):
    optional, sections = pe_sections(data)
    page, sector, image_size = struct.unpack_from("<32xII16xI", data, optional)
    (optional_size,) = struct.unpack_from("<H", data, optional - 4)
    header = bytearray(data[: optional + optional_size])
    for at, size in ((-18, 2), (-12, 8), (56, 4), (64, 4)):
        header[optional + at : optional + at + size] = bytes(size)
    directories = header[optional + (112 if header[optional + 1] == 2 else 96) :]
    count = int.from_bytes(header[-len(directories) - 4 :][:4], "little")
    debug, debug_size = struct.unpack_from("<II", directories, 48) if count > 6 else (0, 0)
    end, mapped = sections[0][2], []
    for name, size, address, stored, offset, flags in sections:
        assert address == end, "Windows refuses a gap between sections"
        end += -(-(size or stored) // page) * page
        if flags & 0x02000000 and name.startswith((b".deb", b".zdeb", b".s", b".unused")):
            continue
        content = bytearray(data[offset : offset + stored] if offset else b"")
        assert not content or (len(content), offset % sector) == (stored, 0)
        if debug and 0 <= debug - address < len(content):
            for at in range(debug - address, debug - address + debug_size - 27, 28):
                (pointer,) = struct.unpack_from("<I", content, at + 24)
                homes = (s for s in sections if s[4] and 0 <= pointer - s[4] < s[3])
                target = next((s[2] + pointer - s[4] for s in homes), 0)
                struct.pack_into("<I", content, at + 24, target)
        mapped.append((name, size, address, flags, content))
    assert end == -(-image_size // page) * page, "SizeOfImage is not where the sections end"
    return header, mapped


def slices(data):
    """Each slice with its processor and alignment, or the file itself."""
    if data[:3] != b"\xca\xfe\xba":
        return [(None, data)]
    record, found = struct.Struct(">8sIII" if data[3] == 0xBE else ">8sQQI4x"), []
    for row in range(int.from_bytes(data[4:8])):
        cpu, offset, size, align = record.unpack_from(data, 8 + row * record.size)
        assert offset % (1 << align) == 0
        found.append(((cpu, align), data[offset : offset + size]))
    return found


def load_commands(data):
    """The kind, offset and size of each, in a little-endian file."""
    at, found = 32 if data[0] == 0xCF else 28, []
    for _ in range(int.from_bytes(data[16:20], "little")):
        kind, size = struct.unpack_from("<II", data, at)
        found.append((kind & 0x7FFFFFFF, at, size))
        at += size
    return found


def command_at(data, kind):
    return next((at for found, at, _ in load_commands(data) if found == kind), None)


def symbols(data):
    """The name, type, section, description and value of each. An alias's value is a name."""
    if not (at := command_at(data, 0x2)):
        return []
    table, count, strings = struct.unpack_from("<8x3I", data, at)
    record = struct.Struct("<IBBHQ" if data[0] == 0xCF else "<IBBHI")

    def name(offset):
        return data[strings + offset : data.index(b"\0", strings + offset)]

    return [
        (name(start), kind, section, desc, name(value) if kind & 0xEE == 0xA else value)
        for start, kind, section, desc, value in record.iter_unpack(
            data[table : table + count * record.size]
        )
    ]


def _macho(data):
    commands, table = load_commands(data), symbols(data)
    wide, header_end = data[0] == 0xCF, sum(commands[-1][1:])
    seen = [data[:16], data[24:28], [row for row in table if row[1] & 0xE1 == 1]]
    sections = []
    for kind, at, size in commands:
        command = data[at : at + size]
        if kind in (0x1, 0x19):
            layout = "<8x16s4Q8xI" if wide else "<8x16s4I8xI"
            name, address, in_memory, offset, stored, count = struct.unpack_from(layout, command)
            if (name := name.partition(b"\0")[0]) == b"__LINKEDIT":
                assert offset + stored == len(data), "__LINKEDIT has to end the file"
                seen.append((address, offset % 4096, command[-16:]))
            elif name != b"__DWARF" or in_memory:
                seen.append(command)
                record = struct.Struct("<40xQI12xB15x" if wide else "<36xII12xB11x")
                headers = command[72 if wide else 56 :][: count * record.size]
                for length, start, section_type in record.iter_unpack(headers):
                    if start and stored and section_type not in _ZERO_FILLED:
                        sections.append(data[max(start, header_end) : start + length])
        elif kind == 0x1D:
            seen.append(checked_signature(data))
        elif kind in _LINKEDIT_DATA or kind == 0x22:
            pairs = struct.iter_unpack("<II", command[8 : 48 if kind == 0x22 else 16])
            seen.append([data[offset : offset + length] for offset, length in pairs])
        elif kind == 0xB:
            fields = struct.unpack_from("<8x18I", command)
            seen += [table[first : first + count] for first, count in (fields[2:4], fields[4:6])]
            indirect = struct.unpack_from(f"<{fields[13]}I", data, fields[13] and fields[12])
            seen.append([row if row >> 30 else table[row] for row in indirect])
            for offset, count in (fields[14:16], fields[16:18]):
                for place, word in struct.iter_unpack("<II", data[offset : offset + 8 * count]):
                    names_symbol = word >> 27 & 1 and (wide or not place >> 31)
                    seen.append(
                        (place, word >> 24, table[word & 0xFFFFFF] if names_symbol else word)
                    )
        elif kind not in (0x2, 0x16):
            seen.append(command)
    return seen, sections


def checked_signature(data):
    """Check every hash as the kernel would, and return the rest of each blob by its slot."""
    start, size = struct.unpack_from("<8xII", data, command_at(data, 0x1D))
    assert start + size == len(data)
    magic, length, count = struct.unpack_from(">3I", data, start)
    assert (magic, length <= size) == (0xFADE0CC0, True)
    blobs = {}
    for slot, offset in struct.iter_unpack(">II", data[start + 12 :][: 8 * count]):
        at = start + offset
        blobs[slot] = data[at : at + int.from_bytes(data[at + 4 : at + 8])]
    for slot in [slot for slot in blobs if slot == 0 or 0x1000 <= slot < 0x1005]:
        blob = blobs[slot]
        hashes, _, _, pages, limit, width, kind, shift = struct.unpack_from(">16x5I2BxB", blob)
        digest = {1: hashlib.sha1, 4: hashlib.sha384}.get(kind, hashlib.sha256)
        contents = [data[at : min(at + (1 << shift), start)] for at in range(0, start, 1 << shift)]
        assert (limit, pages) == (start, len(contents))
        specials = [(-number, blobs[number]) for number in blobs if 0 < number < 0x1000]
        for number, content in (*enumerate(contents), *specials):
            at = hashes + number * width
            assert blob[at : at + width] == digest(content).digest()[:width], f"hash {number}"
        blobs[slot] = blob[:4] + blob[8:28] + blob[36:hashes]
    return blobs
