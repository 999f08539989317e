//! Shorthands for wrapping intrinsics, which the AVX-512 back end shares.

/// Runs intrinsics that touch no memory, where a token or a vector of their set is in hand.
#[doc(hidden)]
#[macro_export]
macro_rules! intrinsics {
    ($($code:tt)*) => {
        // SAFETY: a token or a vector proves that the processor has the instructions.
        unsafe { $($code)* }
    };
}

/// Defines methods of a vector that are one two-operand instruction.
#[doc(hidden)]
#[macro_export]
macro_rules! binary {
    ($($method:ident: $intrinsic:ident),*) => {$(
        #[inline(always)]
        fn $method(self, other: Self) -> Self {
            Self($crate::intrinsics!($intrinsic(self.0, other.0)))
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
