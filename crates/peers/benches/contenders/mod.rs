//! Wraps every library's operations in one interface. All sign hedged, with the empty context.

mod ours;
mod peers;
mod registry;

use lattisign_core::{Algorithm, Backend};

pub(crate) use registry::*;

pub(crate) fn all(algorithm: Algorithm) -> Vec<Contender> {
    let mut registry = Registry::new(algorithm);
    Backend::available().into_iter().for_each(|backend| ours::register(&mut registry, backend));
    peers::register(&mut registry);
    registry.contenders
}
