"""A snapshot whose pieces, evidence or large data do not fit is refused with the reason."""

import json

import pytest
from support.paths import FIXTURE_BIN

from sizeguard import InputError, measure, to_json

SAVED = to_json(measure(FIXTURE_BIN / "libsample-stripped.so"))
BLOB = {"kind": "text", "begins": "a", "count": 1, "classes": {"rodata": 8}, "user": -1}


def opened(tmp_path, change):
    document = json.loads(SAVED)
    change(document["artifacts"][0]["binaries"][0])
    (tmp_path / "saved.json").write_text(json.dumps(document))
    return measure(tmp_path / "saved.json")


@pytest.mark.parametrize(
    ("column", "values", "reason"),
    [
        ("size", [], "the columns of the pieces differ in length"),
        ("part", [999], "a piece lies in a part that does not exist"),
        ("evidence", [999], "a piece has evidence that does not exist"),
        ("evidence", [-2], "a piece has evidence that does not exist"),
        ("size", [10**30], "own more bytes than there are"),
        ("rodata", [10**6], "own more bytes than there are"),
        ("fingerprint", [2**70], "fingerprint"),
    ],
)
def test_a_bad_column_of_pieces_is_refused(tmp_path, column, values, reason):
    def change(binary):
        binary["pieces"][column][:1] = values

    with pytest.raises(InputError, match=reason):
        opened(tmp_path, change)


@pytest.mark.parametrize(
    ("fields", "reason"),
    [
        ({"evidence": []}, "a piece has evidence that does not exist"),
        ({"symbols": None}, "pieces but no symbols"),
        ({"blobs": [BLOB | {"user": 999}]}, "a user that does not exist"),
        ({"blobs": [BLOB | {"classes": {"rodata": 10**6}}]}, "more bytes than"),
        ({"blobs": [BLOB] * 1000}, "more bytes than"),
    ],
)
def test_bad_evidence_or_large_data_is_refused(tmp_path, fields, reason):
    with pytest.raises(InputError, match=reason):
        opened(tmp_path, lambda binary: binary.update(fields))
