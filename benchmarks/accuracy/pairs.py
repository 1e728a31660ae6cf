"""Pairs of releases that ship symbols, which tell what really grew.

Each has an owner outside the standard library whose change is a quarter of its binary's, or more.
"""

from typing import NamedTuple

from benchmarks.accuracy.samples import LINUX, LINUX_2_28, LINUX_ARM, MACOS, Sample


class Pair(NamedTuple):
    old: Sample
    new: Sample
    # The names that symbols give to the module's own code, for which the module's name counts.
    own: tuple[str, ...] = ()

    @property
    def title(self) -> str:
        version = self.new.requirement.partition("==")[2]
        return self.old.title.replace(",", f" to {version},")


def _pair(
    project: str, old: str, new: str, platform: str = LINUX, *own: str, member: str = "*.so"
) -> Pair:
    samples = (Sample(f"{project}=={version}", platform, member, "3.11") for version in (old, new))
    return Pair(next(samples), next(samples), own)


TUNED_ON = (
    # Rust
    _pair("tiktoken", "0.5.2", "0.8.0"),
    _pair("tokenizers", "0.19.1", "0.21.0"),
    _pair("rpds-py", "0.10.0", "0.22.3"),
    _pair("tantivy", "0.20.1", "0.22.0"),
    _pair("biscuit-python", "0.2.0", "0.4.0"),
    _pair("libcst", "1.0.0", "1.6.0", LINUX, "libcst_native"),
    _pair("pycrdt", "0.8.1", "0.12.23", LINUX, "pycrdt"),
    _pair("regress", "0.4.1", "2025.5.1"),
    _pair("rustworkx", "0.13.0", "0.16.0", MACOS),
    _pair("sqloxide", "0.1.33", "0.1.54"),
    _pair("hf-transfer", "0.1.4", "0.1.9"),
    _pair("nh3", "0.2.12", "0.2.22", LINUX_ARM),
    _pair("python-calamine", "0.1.5", "0.5.0"),
    _pair("rtoml", "0.9.0", "0.12.0"),
    _pair("safetensors", "0.3.3", "0.5.1", LINUX, "safetensors_rust"),
    _pair("sudachipy", "0.6.7", "0.6.10"),
    # C, C++ and Cython
    _pair("onnx", "1.15.0", "1.17.0"),
    _pair("google-re2", "1.0", "1.1.20240702", LINUX_2_28),
    _pair("faiss-cpu", "1.7.4", "1.9.0", MACOS),
    _pair("sentencepiece", "0.1.99", "0.2.0", MACOS),
    _pair("ada-url", "1.7.0", "1.23.0", LINUX_2_28),
    _pair("asyncpg", "0.27.0", "0.30.0", member="*/protocol.*.so"),
    _pair("contourpy", "1.0.6", "1.3.1", MACOS),
    _pair("marisa-trie", "0.7.8", "1.2.1"),
    _pair("python-rapidjson", "1.9", "1.21", LINUX_2_28),
    _pair("selectolax", "0.3.15", "0.3.31", member="*/lexbor.*.so"),
    _pair("aiohttp", "3.8.2", "3.11.4", member="*/_http_parser.*.so"),
    _pair("brotli", "1.0.9", "1.2.0", LINUX, "Create"),
    _pair("hiredis", "2.1.0", "3.2.0", LINUX, "redis"),
    _pair("ml-dtypes", "0.2.0", "0.5.0", LINUX, "ml_dtypes"),
    _pair("rapidfuzz", "2.13.5", "3.9.4", MACOS, member="*/metrics_cpp.*.so"),
    _pair("uvloop", "0.17.0", "0.21.0"),
)
# Nothing may be tuned on these. One that is used to find a fault moves to the others.
SET_ASIDE = (
    # Rust
    _pair("ahocorasick-rs", "0.12.3", "1.0.3"),
    _pair("blake3", "0.3.1", "1.0.12"),
    _pair("jiter", "0.1.0", "0.21.0", LINUX, "jiter_python"),
    _pair("kurbopy", "0.8.32", "0.13.1"),
    _pair("pycddl", "0.2.0", "0.6.4"),
    _pair("python-bidi", "0.5.0", "0.7.0"),
    _pair("rbloom", "1.0.2", "1.5.4"),
    _pair("rignore", "0.1.0", "0.8.1"),
    # C, C++ and Cython
    _pair("apsw", "3.39.2.1", "3.50.1.0"),
    _pair("bitarray", "2.6.1", "3.13.0"),
    _pair("blosc", "1.11.0", "1.11.4"),
    _pair("cbor2", "5.4.4", "5.9.0", LINUX, "CBOR"),
    _pair("editdistance", "0.6.2", "0.8.1"),
    _pair("fastavro", "1.7.0", "1.15.0"),
    _pair("frozenlist", "1.3.3", "1.7.0"),
    _pair("gevent", "22.10.1", "25.9.1", member="*/cares.*.so"),
)
