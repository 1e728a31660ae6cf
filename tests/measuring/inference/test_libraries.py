"""Well-known libraries in real builds. benchmarks/libraries.py checks all of them."""

import re
import sysconfig
from collections import Counter
from pathlib import Path

import pytest
from support import command, toolchains

from benchmarks import libraries
from benchmarks.accuracy.judging import functions_of, inferred, labelled_ranges, measured, stripped
from benchmarks.accuracy.samples import LINUX_2_28, MACOS, WINDOWS, Sample
from sizeguard.analysis.breakdown.dimensions import Grouping
from sizeguard.analysis.breakdown.rows import Breakdown
from sizeguard.analysis.compare.components import component_changes
from sizeguard.snapshot.evidence import LIBRARY
from sizeguard.snapshot.metrics import parse_metric
from sizeguard.symbols.libraries import known_libraries
from sizeguard.symbols.names import namespaces_in

pytestmark = pytest.mark.slow

USER = """
#include <expat.h>
#include <zlib.h>
#include <string>
namespace ext {
struct Reader { virtual ~Reader(); virtual int read(std::string text); };
Reader::~Reader() {}
int Reader::read(std::string text) { BODY }
}
EXPORT int entry(int n) { return (new ext::Reader)->read(std::string(n, 'x')); }
"""
INFLATE = """z_stream stream = {};
if (inflateInit(&stream)) throw std::string("zlib 1.2.11: incorrect header check");
return inflate(&stream, text.size());"""
DEFLATE = "uLongf n = 9; return compress((Bytef *)&text[0], &n, (Bytef *)&text[9], 9);"
PARSE = "return XML_Parse(XML_ParserCreate(0), text.data(), text.size(), 1);"
HIDDEN = "-Wl,--exclude-libs,ALL,--gc-sections"


def versions(binary):
    found = sorted((e.owner, e.version) for e in binary.evidence if e.traits is LIBRARY)
    return dict(found)


def rows_of(binary):
    rows = Breakdown(binary, Grouping(), parse_metric("stripped_size")).rows()
    return Counter({row.name: row.size for row in rows})


def header_version(header, *macros):
    text = Path("/usr/include", header).read_text()
    return ".".join(re.search(rf'define {name} +"?([\d.]+)', text)[1] for name in macros)


def user_of(folder, body, link_flags):
    source = USER.replace("BODY", body)
    return toolchains.build(folder, "gcc-bfd", source, link_flags=link_flags)


def test_a_hidden_archive_between_other_c_code_has_its_label_and_its_version(tmp_path):
    archive = Path("/usr/lib", sysconfig.get_config_var("MULTIARCH"), "liblzma.a")
    score = libraries.judge(known_libraries()["xz"], libraries.linked([archive], tmp_path), True)
    parts = (f"LZMA_VERSION_{part}" for part in ("MAJOR", "MINOR", "PATCH"))
    assert score.version == header_version("lzma/version.h", *parts)
    assert score.by_evidence > 0.85
    assert (score.foreign, score.others) == (0, [])


@pytest.mark.parametrize(
    ("name", "body", "archive"),
    [("zlib", INFLATE, "libz.a"), ("zlib", DEFLATE, "libz.a"), ("expat", PARSE, "libexpat.a")],
    ids=["inflate", "deflate", "expat"],
)
def test_a_change_that_vendors_a_library_gets_its_row(name, body, archive, tmp_path):
    old = stripped(user_of(tmp_path / "old", "return text.size();", HIDDEN))
    new = stripped(user_of(tmp_path / "new", body, f"-l:{archive} {HIDDEN}"))
    before, after = rows_of(measured(old)), rows_of(measured(new))
    assert after[name] > 0.7 * (after.total() - before.total())
    assert after["ext"] > 0
    assert name in command.run("diff", old, new).out.partition("\n")[0]


def test_symbols_give_the_same_row_and_version(tmp_path):
    library = user_of(tmp_path, INFLATE, f"-l:libz.a {HIDDEN}")
    named, nameless = measured(library), measured(stripped(library))
    expected = {"zlib": header_version("zlib.h", "ZLIB_VERSION")}
    assert versions(named) == versions(nameless) == expected
    assert rows_of(named)["zlib"] == pytest.approx(rows_of(nameless)["zlib"], rel=0.25)


def test_a_user_that_links_a_library_dynamically_does_not_have_it(tmp_path):
    headers = 'text += " inflate 1.2.11 Copyright 1995-2017"; text += "expat_2.5.0";'
    library = user_of(tmp_path, headers + INFLATE, "-lz")
    assert versions(measured(library)) == versions(measured(stripped(library))) == {}


def test_a_port_to_rust_is_not_the_library(tmp_path):
    source = """
    #[no_mangle] pub extern "C" fn entry(codes: &&[u8], n: usize) -> usize {
        let text = match codes[n] {
            0 => return report("invalid distance too far back", n),
            1 => return report("too many length or distance symbols", n + 1),
            _ => "invalid literal/lengths set",
        };
        report(text, 7)
    }
    #[inline(never)] fn report(text: &str, n: usize) -> usize { text.as_bytes()[n] as usize }
    """
    library = toolchains.build(tmp_path, "rustc", source)
    assert b"invalid distance too far back" in library.read_bytes()
    assert versions(measured(library)) == versions(measured(stripped(library))) == {}


def test_a_prefix_that_all_exports_have_is_lent_to_no_other_function(tmp_path):
    source = "".join(
        f"static KEEP int step{n}(int x) {{ return x * {n + 2} ^ x >> 3; }}\n"
        f"EXPORT int acme_run{n}(int x) {{ return step{n}(x) + 1; }}\n"
        for n in range(20)
    )
    binary = measured(stripped(toolchains.build(tmp_path, "gcc-bfd", source)))
    assert len(binary.pieces.size) >= 20
    assert "acme" not in {binary.evidence[n].owner for n in binary.pieces.evidence if n >= 0}


def test_psycopg_has_another_version_of_openssl(tmp_path):
    samples = (Sample(f"psycopg-binary=={v}", member="*libcrypto*.3") for v in ("3.2.3", "3.2.9"))
    old, new = (measured(sample.extracted(tmp_path)) for sample in samples)
    changes = [(c.name, c.old, c.new) for c in component_changes(old, new) if c.kind == "library"]
    assert changes == [("OpenSSL", "3.3.1", "3.5.0")]
    assert rows_of(new)["OpenSSL"] > 0.9 * new.metrics.file_size


def test_pillows_libavif_is_mostly_aom(tmp_path):
    path = Sample("pillow==11.3.0", LINUX_2_28, "*libavif*").extracted(tmp_path)
    assert "AOM 3.12.1" in command.run("report", path, "--by", "library").out
    binary = measured(path)
    assert versions(binary).keys() == {"AOM", "dav1d", "libavif"}
    assert [name for name, _ in rows_of(binary).most_common(2)] == ["AOM", "dav1d"]


def test_scipys_openblas_is_not_named_after_the_prefix_of_its_exports(tmp_path):
    sample = Sample("scipy-openblas32==0.3.28.0.2", LINUX_2_28, "*libscipy_openblas*")
    binary = measured(sample.extracted(tmp_path))
    assert versions(binary) == {"OpenBLAS": "0.3.28"}
    assert rows_of(binary)["OpenBLAS"] > 0.85 * binary.metrics.file_size
    assert rows_of(binary)["scipy"] < 0.01 * binary.metrics.file_size


@pytest.mark.parametrize("platform", [MACOS, WINDOWS])
def test_a_library_in_one_file_with_its_user_is_found(platform, tmp_path):
    path = Sample("zstandard==0.23.0", platform, "*backend_c*").extracted(tmp_path)
    binary = measured(stripped(path) if platform == MACOS else path)
    assert versions(binary).keys() == {"zstd"}
    assert rows_of(binary)["zstd"] > 0.6 * binary.metrics.file_size


def test_adjacent_texts_of_rust_are_no_namespaces(tmp_path):
    samples = (Sample(f"tokenizers=={v}", WINDOWS, "*.pyd") for v in ("0.19.1", "0.21.1"))
    old, new = (measured(sample.extracted(tmp_path)) for sample in samples)
    assert [item for item in component_changes(old, new) if item.kind == "namespace"] == []
    assert versions(old).keys() == versions(new).keys() == {"Oniguruma"}


@pytest.mark.parametrize(
    ("name", "sample"),
    [
        ("Cython", Sample("asyncpg==0.30.0", LINUX_2_28, "*/protocol.cpython*")),
        ("SWIG", Sample("sentencepiece==0.2.0", MACOS, "*.so")),
        ("pybind11", Sample("google-re2==1.1.20240702", LINUX_2_28, "*.so")),
    ],
)
def test_a_generator_has_the_same_code_with_and_without_symbols(name, sample, tmp_path):
    path = sample.extracted(tmp_path)
    program, labels = inferred(stripped(path))
    functions = functions_of(path, program.image.tables.base)
    names = [function.names[0] for function in functions]
    owners, sizes = dict(zip(names, namespaces_in(names), strict=True)), Counter()
    for function, size, owner, _ in labelled_ranges(functions, program, labels):
        sizes[owners[function.names[0]] == name, owner == name] += size
    assert sizes[True, True] > 3 * max(sizes[True, False], sizes[False, True])
    assert {e.owner for e in labels.evidence if e.traits is LIBRARY} == {name}
