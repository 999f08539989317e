//! Packs values of a fixed bit width, least significant bit first. The values always fill whole
//! 64-bit words.

/// Writes the low `width` bits of each value, which is two's complement for a negative one.
#[inline]
pub(super) fn pack(values: impl IntoIterator<Item = i64>, width: usize, out: &mut [u8]) {
    let mut words = out.as_chunks_mut::<8>().0.iter_mut();
    let (mut pending, mut bits) = (0u128, 0);
    for value in values {
        pending |= u128::from(low_bits(value as u64, width)) << bits;
        bits += width;
        if bits >= 64 {
            *words.next().expect("the output has room") = (pending as u64).to_le_bytes();
            (pending, bits) = (pending >> 64, bits - 64);
        }
    }
    debug_assert!(bits == 0 && words.next().is_none());
}

/// Returns the values of `bytes`, each in \[0, 2^`width`).
#[inline]
pub(super) fn unpack(bytes: &[u8], width: usize) -> impl Iterator<Item = i64> {
    let mut words = bytes.as_chunks::<8>().0.iter();
    let (mut pending, mut bits) = (0u128, 0);
    std::iter::from_fn(move || {
        if bits < width {
            pending |= u128::from(u64::from_le_bytes(*words.next()?)) << bits;
            bits += 64;
        }
        let value = low_bits(pending as u64, width);
        (pending, bits) = (pending >> width, bits - width);
        Some(value as i64)
    })
}

#[inline]
pub(super) fn low_bits(value: u64, width: usize) -> u64 {
    value & ((1 << width) - 1)
}
