//! What the NDK's `crtbegin_dynamic.o` and `libunwind.a` would add to the runner.
//!
//! This file is no module of `bench`. It is compiled into a runner that is built without an NDK.

use std::arch::global_asm;

/// The lists of constructors and destructors that `__libc_init` takes. All may be empty, since the
/// system's linker runs the constructors itself.
static NO_CONSTRUCTORS: [usize; 6] = [0; 6];

// The entry point calls `__libc_init(stack, null, main, &NO_CONSTRUCTORS)`, which never returns.
#[cfg(target_arch = "aarch64")]
global_asm!(
    ".globl _start",
    "_start:",
    "mov x29, #0",
    "mov x30, #0",
    "mov x0, sp",
    "mov x1, #0",
    "adrp x2, main",
    "add x2, x2, :lo12:main",
    "adrp x3, {lists}",
    "add x3, x3, :lo12:{lists}",
    "b __libc_init",
    lists = sym NO_CONSTRUCTORS,
);
#[cfg(target_arch = "x86_64")]
global_asm!(
    ".globl _start",
    "_start:",
    "xor ebp, ebp",
    "mov rdi, rsp",
    "and rsp, -16",
    "xor esi, esi",
    "lea rdx, [rip + main]",
    "lea rcx, [rip + {lists}]",
    "call __libc_init@PLT",
    lists = sym NO_CONSTRUCTORS,
);

// The note that names the API level: the sizes of its name and value, its type, and then those two.
global_asm!(
    ".pushsection .note.android.ident, \"a\", %note",
    ".balign 4",
    ".long 8, 4, 1",
    ".asciz \"Android\"",
    ".long 24",
    ".popsection",
);

/// Every backtrace is empty.
#[unsafe(no_mangle)]
extern "C" fn _Unwind_Backtrace() -> i32 {
    const END_OF_STACK: i32 = 5;
    END_OF_STACK
}

/// The standard library refers to these, but a panic aborts, so nothing unwinds.
macro_rules! never_called {
    ($($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> ! {
            std::process::abort()
        }
    )*};
}
never_called!(
    _Unwind_Resume _Unwind_GetIP _Unwind_GetIPInfo _Unwind_SetIP _Unwind_SetGR _Unwind_GetCFA
    _Unwind_GetRegionStart _Unwind_GetTextRelBase _Unwind_GetDataRelBase
    _Unwind_GetLanguageSpecificData _Unwind_FindEnclosingFunction
);
