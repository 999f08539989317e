//! Compares and selects with masks, in a way that the optimizer cannot turn back into branches.

use std::hint::black_box;

/// Makes masks, which are all ones for true and zero for false.
///
/// The field is the shift count 63, which turns a sign bit into a mask. The optimizer cannot see
/// its value, so it does not know that a mask has only two values. If the struct is created outside
/// a loop, masks cost no more than usual.
#[derive(Clone, Copy)]
pub(super) struct Branchless(u32);

impl Branchless {
    #[inline]
    pub(super) fn new() -> Self {
        Self(black_box(63))
    }

    #[inline]
    pub(super) fn negative(self, x: i64) -> i64 {
        x.wrapping_shr(self.0)
    }

    #[inline]
    pub(super) fn odd(self, x: i64) -> i64 {
        self.negative(x << 63)
    }

    /// Returns the mask for `a` < `b`, from the borrow of `a` − `b`.
    #[inline]
    pub(super) fn below(self, a: u64, b: u64) -> i64 {
        self.negative(((!a & b) | (!(a ^ b) & a.wrapping_sub(b))) as i64)
    }

    /// Maps \[−`modulus`, `modulus`) to \[0, `modulus`).
    #[inline]
    pub(super) fn add_if_negative(self, x: i64, modulus: i64) -> i64 {
        x + (self.negative(x) & modulus)
    }

    /// Returns `x` mod `modulus`, for `x` in \[−`modulus`, 2·`modulus`).
    #[inline]
    pub(super) fn wrap(self, x: i64, modulus: i64) -> i64 {
        self.add_if_negative(self.add_if_negative(x, modulus) - modulus, modulus)
    }

    /// Returns the larger and the smaller value. Their difference must not overflow.
    #[inline]
    pub(super) fn max_min(self, a: i64, b: i64) -> (i64, i64) {
        let swap = (a ^ b) & self.negative(a - b);
        (a ^ swap, b ^ swap)
    }
}

#[inline]
pub(super) fn negate_if(mask: i64, x: i64) -> i64 {
    (x ^ mask).wrapping_sub(mask)
}
