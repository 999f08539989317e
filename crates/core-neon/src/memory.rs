//! Moves vectors to and from slices, and between their types.

use core::arch::aarch64::*;

/// A type for which any bits are a value, and which has no padding.
///
/// # Safety
/// That must be true of the type.
pub(crate) unsafe trait Plain: Copy {}

macro_rules! plain {
    ($($name:ty),+) => {
        // SAFETY: these are integers, and vectors of them.
        $(unsafe impl Plain for $name {})+
    };
}

plain!(u8, i16, u16, i32, u32, u64, u128, uint8x8_t);
plain!(uint8x16_t, int16x8_t, uint16x8_t, int32x4_t, uint32x4_t, int64x2_t, uint64x2_t);

// SAFETY: an array adds no padding.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// Reads from the start of the slice, and panics if that is too short.
#[inline(always)]
pub(crate) fn load<V: Plain, T: Plain>(values: &[T]) -> V {
    assert!(size_of::<V>() <= size_of_val(values));
    // SAFETY: the slice has the bytes that are read, and any bits are a `V`.
    unsafe { values.as_ptr().cast::<V>().read_unaligned() }
}

/// Writes at the start of the slice, and panics if that is too short.
#[inline(always)]
pub(crate) fn store<V: Plain, T: Plain>(vector: V, values: &mut [T]) {
    assert!(size_of::<V>() <= size_of_val(values));
    // SAFETY: the slice has the bytes that are written, and any bits are a `T`.
    unsafe { values.as_mut_ptr().cast::<V>().write_unaligned(vector) }
}

/// Takes the same bits for another type.
#[inline(always)]
pub(crate) fn cast<To: Plain, From: Plain>(value: From) -> To {
    const { assert!(size_of::<To>() == size_of::<From>()) };
    load(&[value])
}

/// Reads sixteen 32-bit elements so that vector j has the elements j, 4 + j, 8 + j and 12 + j.
#[inline(always)]
pub(crate) fn load_transposed<T: Plain>(values: &[T]) -> [int32x4_t; 4] {
    assert!(size_of_val(values) >= 64);
    // SAFETY: the slice has the 64 bytes that are read.
    let int32x4x4_t(a, b, c, d) = unsafe { vld4q_s32(values.as_ptr().cast()) };
    [a, b, c, d]
}

/// Undoes [`load_transposed`].
#[inline(always)]
pub(crate) fn store_transposed<T: Plain>([a, b, c, d]: [int32x4_t; 4], values: &mut [T]) {
    assert!(size_of_val(values) >= 64);
    // SAFETY: the slice has the 64 bytes that are written.
    unsafe { vst4q_s32(values.as_mut_ptr().cast(), int32x4x4_t(a, b, c, d)) }
}
