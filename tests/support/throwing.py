"""Programs with each kind of exception table."""

from support import toolchains

_RUNTIME = """
extern "C" int __CxxFrameHandler3() { return 3; }
extern "C" int __CxxFrameHandler4() { return 4; }
extern "C" int __C_specific_handler() { return 5; }
extern "C" void __std_terminate() {}
volatile int sink;
void risky(int n) { sink = n; }
"""
_WINDOWS = """
extern volatile int sink;
void risky(int);
extern "C" {
KEEP int in_catch() { return sink + 1; }
KEEP int in_filter() { return sink + 2; }
KEEP void in_cleanup() { sink = 3; }
KEEP int in_compressed_catch() { return sink + 4; }
KEEP void in_compressed_cleanup() { sink = 5; }
}
struct Guard { __forceinline ~Guard() { in_cleanup(); } };
EXPORT int catching(int n) { try { risky(n); } catch (...) { return in_catch(); } return 0; }
EXPORT int filtering(int n) { __try { risky(n); } __except (in_filter()) { return 1; } return 0; }
EXPORT void cleaning(int n) { Guard guard; for (;;) risky(n); }
"""
# Only Microsoft's compiler writes the tables of __CxxFrameHandler4, so this one is spelled out.
_COMPRESSED = r"""
asm(R"(
.text
.globl compressed
.seh_proc compressed
compressed:
  subq $40, %rsp
  .seh_stackalloc 40
  .seh_endprologue
  addq $40, %rsp
  retq
  .seh_handler __CxxFrameHandler4, @unwind, @except
  .seh_handlerdata
  .long .Lfunction@IMGREL
.text
.seh_endproc
.section .rdata,"dr"
.Lfunction: .byte 0x38; .long .Lstates@IMGREL, .Ltries@IMGREL, 0
.Lstates: .byte 4, 8, 0x0a; .long in_compressed_cleanup@IMGREL; .byte 0x01, 0x04
.Ltries: .byte 2, 0, 0, 2; .long .Lcatches@IMGREL
.Lcatches: .byte 2, 0x11, 0x80; .long in_compressed_catch@IMGREL; .byte 8
)");
"""
CATCHING = """
struct Caught { int code; };
void risky(int);
EXPORT int catching(int n) { try { risky(n); } catch (Caught& e) { return e.code; } return 0; }
EXPORT int other(int n) { try { risky(n); } catch (...) { return 1; } return 0; }
"""


def build_for_windows(folder):
    sources, flags = (_WINDOWS, _RUNTIME, _COMPRESSED), "/debug:symtab /export:compressed"
    return toolchains.build(folder, "clang-pe", *sources, compile_flags="/EHs", link_flags=flags)
