//! Macros that wrap intrinsics. The exported ones expand to the calling crate's own `intrinsics!`,
//! so they do not let another crate run `unsafe` code.

/// Runs intrinsics that touch no memory. The caller must hold a token or a vector.
macro_rules! intrinsics {
    ($($code:tt)*) => {
        // SAFETY: a token or a vector proves that the processor has AVX2.
        unsafe { $($code)* }
    };
}
pub(crate) use intrinsics;

/// Defines vector methods that each consist of one two-operand instruction.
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

/// Implements operator traits with `binary!`.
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
