//! Markers for the places where a value derived from a secret becomes public.
//!
//! The markers do nothing in an ordinary build. With `--cfg lattisign_memcheck` they talk to
//! Valgrind's memcheck, which treats secrets as undefined memory and so reports every branch and
//! address that depends on one. A comment at each use says why the value may be public.

/// Returns `value`, which may from now on decide a branch or an address.
#[inline(always)]
pub fn public<T: Copy>(value: T) -> T {
    let mut value = [value];
    public_bytes(&mut value);
    value[0]
}

/// Declassifies `values` in place, as [`public`] does for one value.
#[inline(always)]
pub fn public_bytes<T>(values: &mut [T]) {
    const MAKE_MEM_DEFINED: usize = 2;
    tell_memcheck(MAKE_MEM_DEFINED, values);
}

/// Marks `values` as secret. Call it where a secret is created.
#[inline(always)]
pub fn secret_bytes<T>(values: &mut [T]) {
    const MAKE_MEM_UNDEFINED: usize = 1;
    tell_memcheck(MAKE_MEM_UNDEFINED, values);
}

#[cfg(not(lattisign_memcheck))]
#[inline(always)]
fn tell_memcheck<T>(_request: usize, _values: &mut [T]) {}

#[cfg(lattisign_memcheck)]
#[inline(always)]
#[allow(unsafe_code)]
fn tell_memcheck<T>(request: usize, values: &mut [T]) {
    const MEMCHECK: usize = (b'M' as usize) << 24 | (b'C' as usize) << 16;
    let address = values.as_mut_ptr().expose_provenance();
    let arguments = [MEMCHECK + request, address, size_of_val(values), 0, 0, 0];
    // SAFETY: This is Valgrind's client request on x86-64. The rotations add up to 128 bits, so a
    // real processor changes only its flags. Valgrind reads `arguments` and writes rdx.
    unsafe {
        core::arch::asm!(
            "rol rdi, 3; rol rdi, 13; rol rdi, 61; rol rdi, 51; xchg rbx, rbx",
            in("rax") arguments.as_ptr(),
            inout("rdx") 0usize => _,
            options(nostack),
        );
    }
}
