//! Statements about Rust items that stop compiling when they stop being true.

/// `item: type;` for functions and constants.
macro_rules! signatures {
    ($($item:path: $type:ty;)*) => {$(const _: $type = $item;)*};
}

/// `Type, Type => [Trait + Trait];`, on top of `Send`, `Sync` and `Unpin`.
macro_rules! traits {
    ($($($type:ty),+ => [$($bounds:tt)*];)*) => {$(
        const _: () = {
            const fn holds<T: Send + Sync + Unpin + $($bounds)*>() {}
            $(holds::<$type>();)+
        };
    )*};
}

/// `Type { field: type, … }`.
macro_rules! fields {
    ($($type:ty { $($field:ident: $field_type:ty),+ $(,)? })*) => {$($(
        const _: fn($type) -> $field_type = |value| value.$field;
    )+)*};
}

pub(crate) use {fields, signatures, traits};
