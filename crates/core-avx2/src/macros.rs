//! Shorthands for wrapping intrinsics. The exported ones call their user's own `intrinsics!`, so
//! that no other crate gets `unsafe` from here.

/// Runs intrinsics that touch no memory, where a token or a vector of their set is in hand.
macro_rules! intrinsics {
    ($($code:tt)*) => {
        // SAFETY: a token or a vector proves that the processor has AVX2.
        unsafe { $($code)* }
    };
}
pub(crate) use intrinsics;

/// Defines methods of a vector that are one two-operand instruction.
#[doc(hidden)]
#[macro_export]
macro_rules! binary {
    ($($method:ident: $intrinsic:ident),*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            Self(intrinsics!($intrinsic(self.0, other.0)))
        }
    )*};
}

/// As `binary!`, for operators.
#[doc(hidden)]
#[macro_export]
macro_rules! operators {
    ($vector:ty: $($operator:ident::$method:ident: $intrinsic:ident),*) => {$(
        impl $operator for $vector {
            type Output = Self;
            $crate::binary!($method: $intrinsic);
        }
    )*};
}
