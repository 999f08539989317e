//! Working memory for secrets, which each thread keeps between calls.
//!
//! A buffer is wiped after use, so it is already zeroed when it is next taken. That saves an
//! allocation and a second pass over the memory. A thread that signs batches holds about 250 KiB.

use std::cell::RefCell;
use std::ops::{Deref, DerefMut};
use std::thread::LocalKey;

use lattisign_core_simd::{NttPoly, Poly};

use crate::secret::{Zeroable, wipe};
use crate::shake::{Shake128, Shake256};

/// A type for which each thread keeps a pool of zeroed buffers.
pub(crate) trait Reusable: Zeroable + 'static {
    fn idle() -> &'static LocalKey<RefCell<Vec<Vec<Self>>>>;
}

macro_rules! reusable {
    ($($type:ty),*) => {$(
        impl $crate::scratch::Reusable for $type {
            fn idle() -> &'static std::thread::LocalKey<std::cell::RefCell<Vec<Vec<Self>>>> {
                thread_local!(static IDLE: std::cell::RefCell<Vec<Vec<$type>>> = Default::default());
                &IDLE
            }
        }
    )*};
}

pub(crate) use reusable;

reusable!(Poly, NttPoly, Shake128, Shake256);

/// A buffer from the thread's pool. It starts zeroed, never moves, and is wiped when dropped.
pub(crate) struct Scratch<T: Reusable> {
    buffer: Vec<T>,
    len: usize,
}

impl<T: Reusable> Scratch<T> {
    pub(crate) fn take(len: usize) -> Self {
        // Thread-local storage is unavailable only while the thread exits. Buffers are then not
        // pooled.
        let idle = T::idle().try_with(|idle| idle.borrow_mut().pop());
        let mut buffer = idle.ok().flatten().unwrap_or_default();
        if buffer.len() < len {
            buffer = (0..len).map(|_| T::ZEROED).collect();
        }
        Self { buffer, len }
    }
}

impl<T: Reusable> Deref for Scratch<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        &self.buffer[..self.len]
    }
}

impl<T: Reusable> DerefMut for Scratch<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        &mut self.buffer[..self.len]
    }
}

impl<T: Reusable> Drop for Scratch<T> {
    fn drop(&mut self) {
        wipe(self);
        let _ = T::idle().try_with(|idle| idle.borrow_mut().push(std::mem::take(&mut self.buffer)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn memory_comes_back_wiped() {
        let mut scratch = Scratch::<Poly>::take(3);
        scratch.fill(Poly([7; _]));
        let address = scratch.as_ptr();
        drop(scratch);

        let scratch = Scratch::<Poly>::take(3);
        assert_eq!(scratch.as_ptr(), address);
        assert!(scratch.iter().all(|poly| poly.0 == Poly::ZERO.0));
    }
}
