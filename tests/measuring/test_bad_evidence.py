"""Evidence that cannot be read is dropped with a note, and the sizes stand."""

import struct

import pytest
from fuzzing.seeds import PATHS
from support.programs import binary_of, image_of

from sizeguard.errors import ContentError
from sizeguard.formats.tables import as_column
from sizeguard.measuring import attribution

ELF, _, MACHO, *_ = PATHS
GO_MAGIC = b"\xf1\xff\xff\xff\0\0\1\x08"


def kinds(binary):
    return {evidence.kind for evidence in binary.evidence}


def spoiled(folder, path, offset, content):
    data = bytearray(path.read_bytes())
    data[offset : offset + len(content)] = content
    (folder / path.name).write_bytes(data)
    binary = binary_of(folder / path.name)
    assert binary.metrics == binary_of(path).metrics
    assert sum(row.size for row in binary.groups) == len(data)
    return binary


@pytest.mark.parametrize("path", PATHS, ids=lambda path: path.stem)
def test_each_seed_of_the_fuzzer_reaches_every_reader_of_evidence(path):
    binary = binary_of(path)
    assert not binary.notes
    assert kinds(binary) >= {"go package", "panic location", "python method", "type information"}
    assert {"main.main", "example.org/dep.(*T).Run"} <= set(binary.pieces.name)


def test_a_go_table_with_a_huge_count_is_dropped_and_other_evidence_stays(tmp_path):
    at = ELF.read_bytes().index(GO_MAGIC) + len(GO_MAGIC)
    binary = spoiled(tmp_path, ELF, at, struct.pack("<Q", 1 << 40))
    assert ["more functions than it has room for" in note for note in binary.notes] == [True]
    assert "go package" not in kinds(binary)
    assert "type information" in kinds(binary)


def test_chained_fixups_of_an_unknown_format_are_reported(tmp_path):
    at = MACHO.read_bytes().index(struct.pack("<HHQ", 0x1000, 2, 0x3000))
    binary = spoiled(tmp_path, MACHO, at + 2, b"\1")
    assert "chained fixups of format 1" in binary.notes[0]


def test_names_that_share_their_bytes_cannot_outgrow_the_file():
    image = image_of(ELF)
    address = image.space.addresses_of(as_column([ELF.read_bytes().index(b"zero is a literal")]))
    assert image.names_at(address.repeat(2), 4) == ["zero", "zero"]
    with pytest.raises(ContentError, match="overlap"):
        image.names_at(address.repeat(10_000), 1024)


def test_if_following_references_fails_the_symbols_keep_their_bytes(monkeypatch):
    sound = binary_of(ELF)
    monkeypatch.setattr(attribution, "large_data", lambda *_: [][0])
    binary = binary_of(ELF)
    assert [note.startswith(attribution.REFERENCES) for note in binary.notes] == [True]
    assert (binary.symbols.name, binary.symbols.size) == (sound.symbols.name, sound.symbols.size)
    assert sum(row.size for row in binary.groups) == binary.metrics.file_size
