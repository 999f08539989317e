//! The whole contract between the schemes and a back end.

use crate::keccak::{Block, Blocks, RowBlock, RowDigest, State};
use crate::{Challenge, Encoding, Hints, NttPoly, Poly, Rounding, SmallPoly};

/// The most Keccak states that any back end permutes at once.
pub const MAX_LANES: usize = 8;

/// The operations that a back end provides.
///
/// Every back end returns the same bits for the same input, except that the two transforms agree
/// only modulo q, within their bounds. So a precomputed key suits all of them.
/// No kernel branches on a coefficient or takes an address from one, except where its description
/// says so. A call does tens of nanoseconds of work at least, so dynamic dispatch costs nothing
/// that can be measured.
pub trait Kernels: Sync {
    /// How many states [`Self::permute`] takes at once.
    fn lanes(&self) -> usize;

    /// Whether permuting all lanes takes about as long as permuting half of them.
    fn idle_lanes_are_free(&self) -> bool {
        false
    }

    /// Applies Keccak-f\[1600\] to each of one to [`Self::lanes`] states.
    fn permute(&self, states: &mut [&mut State]);

    /// Absorbs each input block by block: it permutes the state and then XORs the block into it.
    /// The states stay in registers throughout. Takes [`Self::lanes`] states, and inputs of equal
    /// length.
    fn absorb(&self, states: &mut [&mut State], inputs: &[&[Block]]);

    /// Squeezes five blocks from each state, with one permutation before each. The states stay in
    /// registers throughout. Takes [`Self::lanes`] states, and leaves their contents unspecified.
    fn squeeze(&self, states: &mut [&mut State], outputs: &mut [&mut Blocks]);

    /// Computes SHAKE256 of at least the first `lanes` lanes of `blocks`, which hold one or more
    /// padded blocks. The other lanes of `out` are left unspecified.
    fn hash_rows(&self, lanes: usize, blocks: &[RowBlock], out: &mut RowDigest);

    /// Computes the forward transform. Takes (−q, q), and returns less than
    /// [`NTT_BOUND`](crate::field::NTT_BOUND) in magnitude.
    fn ntt(&self, poly: &Poly, out: &mut NttPoly);

    /// Computes one row of a matrix product, transformed back: NTT⁻¹(Σ `row[j]` ∘ `column[j]`). Its
    /// entries are *nearly reduced*: in \[0, q), or less than [`SLACK`](crate::field::SLACK)
    /// outside it.
    ///
    /// At each entry the products' magnitudes must sum to less than 255·q². The largest row has
    /// seven sampled entries and one transformed entry. Each is multiplied by a transformed entry,
    /// so the sum is at most 170·q².
    fn row_product(&self, row: &[NttPoly], column: &[NttPoly], out: &mut Poly);

    /// Adds c·s to `sum` over the integers, and returns [`Self::norm_at_least`] of the result and
    /// `bound`. `eta` must be the value that was passed to [`SmallPoly::set`]. Memory addresses
    /// depend on c.
    fn add_sparse_product(
        &self,
        c: &Challenge,
        s: &SmallPoly,
        eta: i32,
        sum: &mut Poly,
        bound: i32,
    ) -> bool;

    /// Maps nearly reduced entries to (−q/2, q/2).
    fn center(&self, poly: &mut Poly);

    /// Whether any coefficient's magnitude is `bound` or more. Takes (−q, q), with no reduction.
    fn norm_at_least(&self, poly: &Poly, bound: i32) -> bool;

    /// Computes power2Round of `low` + `addend`, for a nearly reduced `low` and `addend` in (−q/2,
    /// q/2). The low part replaces `low`.
    fn power2round(&self, dropped_bits: u32, addend: &Poly, low: &mut Poly, high: &mut Poly);

    /// Computes decompose of `low`, which is nearly reduced. The low part replaces it, and the high
    /// part is packed in [`Rounding::encoding`].
    fn decompose(&self, rounding: &Rounding, low: &mut Poly, high: &mut [u8]);

    /// Marks where adding `shift` to the low part `low` would change the high part `high`. Both
    /// `low` and `shift` are in (−γ₂, γ₂).
    fn make_hints(&self, rounding: &Rounding, low: &Poly, shift: &Poly, high: &Poly) -> Hints;

    /// Writes `encoding.bytes()` bytes. Every coefficient must fit its field.
    fn pack(&self, encoding: Encoding, poly: &Poly, out: &mut [u8]);

    /// Reads `encoding.bytes()` bytes.
    fn unpack(&self, encoding: Encoding, bytes: &[u8], out: &mut Poly);

    /// Appends the 23-bit candidates of `bytes` that are below q to the first `filled` entries of
    /// `out`, and returns the new count, at most 256. Later entries may be overwritten. `bytes` is
    /// a multiple of 24 long. Timing shows which candidates were dropped.
    fn sample_uniform(&self, bytes: &[u8], out: &mut NttPoly, filled: usize) -> usize;

    /// Samples as [`Self::sample_uniform`] does, from four-bit candidates that give coefficients in
    /// \[−η, η\]. The length of `bytes` is a multiple of 8, and at most 168.
    fn sample_small(&self, eta: i32, bytes: &[u8], out: &mut Poly, filled: usize) -> usize;
}
