//! The storage of a key's public matrix.

use std::cell::Cell;

use arrayvec::ArrayVec;
use lattisign_core_simd::NttPoly;

use super::params::{MAX_K, Params};

/// Â, with t̂₁ as one more column, so that a row of A·z − c·t₁·2ᵈ is one product.
pub(super) struct Matrix {
    entries: Box<[NttPoly]>,
    width: usize,
}

/// A row of the matrix, and its number.
pub(super) type Row<'a> = (usize, &'a mut [NttPoly]);

thread_local! {
    /// The matrix that this thread dropped last. Without reusing it, operations on a key that is
    /// not precomputed would spend 5% of their time allocating and clearing one.
    static LAST_DROPPED: Cell<Box<[NttPoly]>> = Cell::default();
}

impl Matrix {
    /// Returns a matrix whose entries are unspecified.
    pub(super) fn unfilled(params: &Params) -> Self {
        let width = params.l + 1;
        let mut entries = LAST_DROPPED.try_with(Cell::take).unwrap_or_default();
        if entries.len() != params.k * width {
            entries = (0..params.k * width).map(|_| NttPoly::ZERO).collect();
        }
        Self { entries, width }
    }

    /// The rows of Â ‖ t̂₁.
    pub(super) fn rows(&self) -> impl Iterator<Item = &[NttPoly]> {
        self.entries.chunks_exact(self.width)
    }

    pub(super) fn numbered_rows(&mut self) -> ArrayVec<Row<'_>, MAX_K> {
        self.entries.chunks_exact_mut(self.width).enumerate().collect()
    }

    pub(super) fn heap_bytes(&self) -> usize {
        size_of_val(&*self.entries)
    }
}

impl Drop for Matrix {
    fn drop(&mut self) {
        // This fails only while the thread exits, and then the memory is simply freed.
        let _ = LAST_DROPPED.try_with(|last| last.set(std::mem::take(&mut self.entries)));
    }
}
