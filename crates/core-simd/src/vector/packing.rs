//! Packs polynomials into bytes, and unpacks them.

use super::Vector;
use crate::{Encoding, N, Poly};

/// Calls `$kernel` with the field width as a constant, so that its shuffles are constants too.
macro_rules! for_width {
    ($bits:expr, $kernel:ident $arguments:tt) => {
        for_width!($bits, $kernel $arguments, 3 4 6 9 10 13 14 18 20)
    };
    ($bits:expr, $kernel:ident $arguments:tt, $($width:literal)*) => {
        match $bits {
            $($width => $kernel::<V, $width> $arguments,)*
            _ => unreachable!("not one of Encoding::WIDTHS"),
        }
    };
}

#[cfg_attr(not(unoptimized), inline(always))]
pub(super) fn pack<V: Vector>(cpu: V::Cpu, encoding: Encoding, poly: &Poly, out: &mut [u8]) {
    for_width!(encoding.bits(), pack_fields(cpu, encoding, poly, out));
}

#[cfg_attr(not(unoptimized), inline(always))]
pub(super) fn unpack<V: Vector>(cpu: V::Cpu, encoding: Encoding, bytes: &[u8], out: &mut Poly) {
    for_width!(encoding.bits(), unpack_fields(cpu, encoding, bytes, out));
}

#[cfg_attr(not(unoptimized), inline(always))]
fn pack_fields<V: Vector, const BITS: usize>(
    cpu: V::Cpu,
    encoding: Encoding,
    poly: &Poly,
    out: &mut [u8],
) {
    let (flip, offset) = encoding.flip_and_offset();
    let (flip, offset) = (V::splat(cpu, flip), V::splat(cpu, offset));
    if BITS == 4 {
        let groups = out[..N / 2].chunks_exact_mut(2 * V::LANES);
        for (values, bytes) in poly.0.chunks_exact(4 * V::LANES).zip(groups) {
            let mut fields = [flip; 4];
            for (fields, values) in fields.iter_mut().zip(values.chunks_exact(V::LANES)) {
                *fields = (V::load(cpu, values) ^ flip) + offset;
            }
            V::write_nibbles(fields, bytes);
        }
        return;
    }
    let groups = out[..N * BITS / 8].chunks_exact_mut(V::LANES * BITS / 8);
    for (values, bytes) in poly.0.chunks_exact(V::LANES).zip(groups) {
        ((V::load(cpu, values) ^ flip) + offset).write_fields::<BITS>(bytes);
    }
}

#[cfg_attr(not(unoptimized), inline(always))]
fn unpack_fields<V: Vector, const BITS: usize>(
    cpu: V::Cpu,
    encoding: Encoding,
    bytes: &[u8],
    out: &mut Poly,
) {
    let (flip, offset) = encoding.flip_and_offset();
    let (flip, offset) = (V::splat(cpu, flip), V::splat(cpu, offset));
    let mask = V::splat(cpu, (1 << BITS) - 1);
    let bytes = &bytes[..N * BITS / 8];
    // Reads near the end of `bytes` need extra bounds handling. The earlier vectors get their own
    // loop, so that they compile to plain loads.
    let step = V::LANES * BITS / 8;
    let far_from_end = (bytes.len() - 32) / step;
    for i in 0..far_from_end {
        let fields = V::read_fields::<BITS>(cpu, bytes, i * step) & mask;
        ((fields ^ flip) + offset).store(&mut out.0[i * V::LANES..]);
    }
    for i in far_from_end..N / V::LANES {
        let fields = V::read_fields::<BITS>(cpu, bytes, i * step) & mask;
        ((fields ^ flip) + offset).store(&mut out.0[i * V::LANES..]);
    }
}
