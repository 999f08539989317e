//! The product of the sparse challenge and a tiny secret, in 8-bit lanes and with no transform.

use super::Vector;
use crate::{Challenge, N, Poly, SmallPoly};

#[inline(always)]
pub(super) fn add_product<V: Vector>(
    cpu: V::Cpu,
    c: &Challenge,
    s: &SmallPoly,
    eta: i32,
    sum: &mut Poly,
) {
    let width = 4 * V::LANES;
    // As many terms as can be summed without overflowing a byte.
    for terms in c.terms().chunks((i32::from(i8::MAX) / eta) as usize) {
        let mut partial = [V::splat(cpu, 0); N / 32];
        let partial = &mut partial[..N / width];
        for &term in terms {
            let window = s.times(term);
            for (i, partial) in partial.iter_mut().enumerate() {
                *partial = partial.add_bytes(V::load_bytes(cpu, &window[i * width..]));
            }
        }
        let mut bytes = [0; N];
        for (i, partial) in partial.iter().enumerate() {
            partial.store_bytes(&mut bytes[i * width..]);
        }
        for (sum, bytes) in sum.0.chunks_exact_mut(V::LANES).zip(bytes.chunks_exact(V::LANES)) {
            (V::load(cpu, sum) + V::widen_bytes(cpu, bytes)).store(sum);
        }
    }
}
