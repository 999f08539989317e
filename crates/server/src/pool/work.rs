//! The units of work that the pool runs.

use super::cost::Cost;
use super::engine::Engine;
use crate::error::{Error, Result};

/// A request that has been authorized, validated and tied to its key. A worker computes waiting
/// items of one type together, so that they share the SIMD lanes.
pub(crate) trait Work: Send + Sized + 'static {
    type Output: Send + 'static;

    fn cost(&self, engine: &Engine) -> Cost;

    /// Whether the work needs no key that would first have to be expanded.
    fn is_key_cached(&self, _: &Engine) -> bool {
        true
    }

    /// Computes one or more items, and returns their results in the same order.
    fn run(engine: &Engine, items: Vec<Self>) -> Vec<Result<Self::Output>>;

    fn run_one(self, engine: &Engine) -> Result<Self::Output> {
        Self::run(engine, vec![self]).pop().ok_or_else(|| Error::internal("work had no result"))?
    }
}

/// Work that is a closure, because it gains nothing from being computed with more of its kind.
pub(crate) struct Task<T> {
    cost: Cost,
    compute: Box<Compute<T>>,
}

type Compute<T> = dyn FnOnce(&Engine) -> Result<T> + Send;

impl<T> Task<T> {
    pub(crate) fn new(
        cost: Cost,
        compute: impl FnOnce(&Engine) -> Result<T> + Send + 'static,
    ) -> Self {
        Self { cost, compute: Box::new(compute) }
    }
}

impl<T: Send + 'static> Work for Task<T> {
    type Output = T;

    fn cost(&self, _: &Engine) -> Cost {
        self.cost
    }

    fn run(engine: &Engine, tasks: Vec<Self>) -> Vec<Result<T>> {
        tasks.into_iter().map(|task| (task.compute)(engine)).collect()
    }
}
