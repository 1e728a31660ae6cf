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
