//! Erases secrets from the heap and the stack.

use std::fmt;
use std::ops::{Deref, DerefMut};

use lattisign_core_simd::{NttPoly, Poly, SmallPoly, UNOPTIMIZED};
use subtle::ConstantTimeEq;
use zeroize::ZeroizeOnDrop;

/// A type with an all-zero value, which wiping writes over it.
pub(crate) trait Zeroable: Sized {
    const ZEROED: Self;
}

impl Zeroable for u8 {
    const ZEROED: Self = 0;
}

impl Zeroable for i16 {
    const ZEROED: Self = 0;
}

impl Zeroable for i32 {
    const ZEROED: Self = 0;
}

impl Zeroable for i64 {
    const ZEROED: Self = 0;
}

impl Zeroable for Poly {
    const ZEROED: Self = Self::ZERO;
}

impl Zeroable for NttPoly {
    const ZEROED: Self = Self::ZERO;
}

impl Zeroable for SmallPoly {
    const ZEROED: Self = Self::ZERO;
}

/// Overwrites `values` in a way that the optimizer must keep. Unlike `Zeroize`, which writes one
/// integer at a time, this runs at the speed of `memset`.
pub(crate) fn wipe<T: Zeroable>(values: &mut [T]) {
    values.fill_with(|| T::ZEROED);
    zeroize::optimization_barrier(values);
}

/// Values on the heap that never move, and are wiped when dropped.
pub(crate) struct Secret<T: Zeroable>(Box<[T]>);

impl<T: Zeroable> Secret<T> {
    pub(crate) fn zeroed(len: usize) -> Self {
        Self((0..len).map(|_| T::ZEROED).collect())
    }
}

impl Secret<u8> {
    pub(crate) fn copy_of(bytes: &[u8]) -> Self {
        Self(bytes.into())
    }

    /// Encodes directly into a buffer that is wiped on drop.
    pub(crate) fn der_of(value: &impl spki::der::Encode) -> Self {
        let length = value.encoded_len().and_then(usize::try_from);
        let mut der = Self::zeroed(length.expect("a key is far below DER's size limit"));
        value.encode_to_slice(&mut der).expect("the room was counted");
        der
    }
}

impl Clone for Secret<u8> {
    fn clone(&self) -> Self {
        Self::copy_of(self)
    }
}

impl<T: Zeroable> Deref for Secret<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.0
    }
}

impl<T: Zeroable> DerefMut for Secret<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.0
    }
}

impl<T: Zeroable> Drop for Secret<T> {
    fn drop(&mut self) {
        wipe(&mut self.0);
    }
}

/// Secret bytes that are erased when dropped.
#[derive(Clone)]
pub struct SecretBytes(pub(crate) Secret<u8>);

impl Deref for SecretBytes {
    type Target = [u8];

    fn deref(&self) -> &[u8] {
        &self.0
    }
}

impl AsRef<[u8]> for SecretBytes {
    fn as_ref(&self) -> &[u8] {
        self
    }
}

/// The comparison takes constant time.
impl PartialEq for SecretBytes {
    fn eq(&self, other: &Self) -> bool {
        self.ct_eq(other).into()
    }
}

impl Eq for SecretBytes {}

impl ZeroizeOnDrop for SecretBytes {}

impl fmt::Debug for SecretBytes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("SecretBytes").finish_non_exhaustive()
    }
}

/// Runs `work`, then erases the stack below the caller, where kernels spill their registers.
pub(crate) fn wiping_stack<R>(work: impl FnOnce() -> R) -> R {
    wiping_stack_to::<{ if UNOPTIMIZED { 160 << 10 } else { 16 << 10 } }, R>(work)
}

/// Works as [`wiping_stack`] does, for work that uses up to `BYTES` of stack.
pub(crate) fn wiping_stack_to<const BYTES: usize, R>(work: impl FnOnce() -> R) -> R {
    #[inline(never)]
    fn in_own_frame<R>(work: impl FnOnce() -> R) -> R {
        work()
    }
    /// A guard that wipes the stack even after a panic, which a caller may catch.
    struct Wipe<const BYTES: usize>;
    impl<const BYTES: usize> Drop for Wipe<BYTES> {
        fn drop(&mut self) {
            zeroize::zeroize_stack::<BYTES>();
        }
    }
    let _wipe = Wipe::<BYTES>;
    in_own_frame(work)
}
