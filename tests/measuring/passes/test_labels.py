"""A compiler's labels belong in the row of whatever uses them."""

import pytest
from support.toolchains import build

from sizeguard import measure

pytestmark = pytest.mark.slow
SOURCE = r"""
asm(".section .rodata; .type anon.5f.0.llvm.7, @object; anon.5f.0.llvm.7: .fill 50000, 1, 7;"
    ".size anon.5f.0.llvm.7, 50000; .text");
extern const char table[] asm("anon.5f.0.llvm.7") __attribute__((visibility("hidden")));
namespace owner { KEEP const char* whole() { return table; } }
namespace STRAY { KEEP const char* inside() { return table + 4000; } }
namespace thrower { KEEP int safe(int (*f)()) { try { return f(); } catch (...) { return 0; } } }
EXPORT int entry(int (*f)()) { return *owner::whole() + *STRAY::inside() + thrower::safe(f); }
"""


@pytest.mark.parametrize("stray", ["a", "z"])
def test_a_constant_and_an_exception_table_join_their_users(tmp_path, stray):
    library = build(tmp_path, "clang-elf", SOURCE, compile_flags=f"-O0 -DSTRAY={stray}")
    (binary,) = measure(library).artifacts[0].binaries
    assert any(name.startswith("GCC_except_table") for name in binary.symbols.name)
    rows = {group.name: group for group in binary.groups}
    assert rows["owner"].size == pytest.approx(50000, abs=300)
    assert rows["owner"].count == 1
    assert "(compiler-generated)" not in rows
    assert sum(group.size for group in binary.groups) == library.stat().st_size


EMBEDDING = r"""
asm(".const\n _NAME: .fill 16, 1, 1\n l_anon.5f.1: .fill 50000, 1, 7\n .text");
extern const char label[] asm("_NAME") __attribute__((visibility("hidden")));
extern const char file[] asm("l_anon.5f.1") __attribute__((visibility("hidden")));
namespace before { KEEP const char* small() { return label; } }
namespace embedder { KEEP const char* large() { return file; } }
EXPORT int entry(int n) { return before::small()[n] + embedder::large()[n]; }
"""


@pytest.mark.parametrize(
    ("name", "owner"),
    [
        ("anon.5f.0.llvm.7", "embedder"),
        ("_ZN5other5TABLE17h0123456789abcdefE", "embedder"),
        ("_ZN5other5tableE", "other"),  # C++ may point into its own table
    ],
)
def test_a_rust_symbol_without_a_size_does_not_own_the_constant_after_it(tmp_path, name, owner):
    library = build(tmp_path, "clang-macho", EMBEDDING.replace("NAME", name), compile_flags="-O0")
    (binary,) = measure(library).artifacts[0].binaries
    largest = next(row for row in binary.groups if row.named)
    assert largest.name == owner
    assert largest.size == pytest.approx(50000, abs=300)
    own = binary.symbols.size[binary.symbols.name.index(name)]
    assert own == (16 if owner == "embedder" else 50016)
    assert binary.lost_names is None
