//! Tests for the fields that a record leaves out at their defaults.

pub(super) fn is_zero(number: &u32) -> bool {
    *number == 0
}
