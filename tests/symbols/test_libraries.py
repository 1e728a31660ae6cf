"""The rows that the names of well-known libraries get, and the form of the data file."""

import re

import pytest

from sizeguard.symbols.libraries import known_libraries
from sizeguard.symbols.names import namespaces_in

TABLES = {
    "several prefixes are one library": {
        "ZSTD_decompressDCtx": "zstd",
        "HUF_readStats.cold": "zstd",
        "FSE_buildDTable": "zstd",
        "_mi_malloc_generic": "mimalloc",
        "mi_free": "mimalloc",
        "app_main": "app",
    },
    "a user's own prefix is not a library": {
        "mi_parse": "mi",
        "png_helper": "png",
        "sqlite3_myext_init": "sqlite3",
        "_wrap_text": "wrap",
        "py_sqlite3_step": "py",
        "_ZN3zmq7error_tD1Ev": "zmq",
    },
    "the original": {"CRYPTO_malloc": "OpenSSL", "ossl_namemap_new": "OpenSSL"},
    "a fork takes its original's names": {
        "OPENSSL_cleanse": "BoringSSL",
        "CRYPTO_BUFFER_new": "BoringSSL",
        "_ZN4bssl3SSL3runEv": "BoringSSL",
    },
    "a fork of a fork": {"CRYPTO_BUFFER_new": "AWS-LC", "awslc_version_string": "AWS-LC"},
    "a build that renames its symbols": {
        "scipy_openblas_get_parallel64_": "OpenBLAS",
        "scipy_dgemm_64_": "OpenBLAS",
        "scipy_cblas_dgemm64_": "OpenBLAS",
    },
    "Cython": {
        "PyInit_etree": "etree",
        "__Pyx_AddTraceback": "Cython",
        "_ZL11__Pyx_RaiseP7_objectS0_S0_S0_": "Cython",
        "__pyx_memoryview_new": "Cython",
        "__pyx_pf_4lxml_5etree_2to_memoryview": "etree",
        "_ZL26__pyx_pw_4lxml_5etree_1runP7_object": "etree",
        "__pyx_k_name": "etree",
        "__Pyx_InitCachedConstants": "etree",
    },
    "Cython's modules in one file": {
        "PyInit_agent": "trie",
        "PyInit_trie": "trie",
        "__pyx_f_4trie_find": "trie",
    },
    "SWIG": {
        "_ZL14SWIG_AsVal_intP7_objectPi": "SWIG",
        "_ZL9_wrap_runP7_objectS0_": "SWIG",
        "_ZN4swig14SwigPyIteratorD1Ev": "SWIG",
        "_ZN5faiss5Index3addEv": "faiss",
    },
}


@pytest.mark.parametrize("table", TABLES)
def test_rows_of_a_symbol_table(table):
    names = list(TABLES[table])
    assert dict(zip(names, namespaces_in(names), strict=True)) == TABLES[table]


def test_every_entry_is_well_formed():
    for library in known_libraries().values():
        # A mark is looked up by eight of its first bytes, which must not be zeros.
        assert all(len(mark) >= 8 and any(mark[:16]) for mark in library.marks()), library.name
        assert len(library.marks()) >= (1 if library.fork_of else 2), library.name
        assert not library.lineage()[-1].fork_of
        assert re.compile(library.names, re.VERBOSE).groups == 0, library.name
        assert re.compile(library.version).groups == bool(library.version), library.name
        assert re.fullmatch(r"(?:(?:deb|wheel) \S+ [\d.]+)?", library.checked), library.name
