//! Sorts replies into good ones, refusals and wrong ones.

use anyhow::Result;
use bytes::Bytes;
use futures_util::future::{BoxFuture, ready};
use lattisign_proto::v1;

use crate::request::Request;
use crate::target::Target;

/// The number of an item, and its result.
pub type SampledResult = (usize, Vec<u8>);

/// Checks the replies of one kind of server.
pub trait ReplyChecker: Send + Sync {
    /// Parses only as much of a reply as is needed, and keeps the result of the item numbered
    /// `keep`. An error means that the reply is wrong.
    fn read(&self, request: &Request, reply: Bytes, keep: Option<usize>) -> Result<ParsedReply>;

    /// Checks the results that were kept, once the run is over.
    fn check<'a>(
        &'a self,
        target: &'a Target,
        sample: &'a [SampledResult],
    ) -> BoxFuture<'a, SampleReport>;
}

/// What a reply holds.
#[derive(Default)]
pub struct ParsedReply {
    /// The errors of the items that failed. The other items are good.
    pub errors: Vec<v1::Error>,
    /// The result that was to be kept, unless its item failed.
    pub kept: Option<Vec<u8>>,
}

/// The outcome of checking a sample.
#[derive(Default)]
pub struct SampleReport {
    pub(crate) signatures: usize,
    pub(crate) encapsulations: usize,
    /// One description for each wrong result.
    pub(crate) faults: Vec<&'static str>,
    /// Why the rest of the sample was not checked.
    pub(crate) cut_short: Option<String>,
}

impl SampleReport {
    /// Checks a sample of signatures, which needs no server.
    pub fn verify_locally(
        sample: &[SampledResult],
        accepts: impl Fn(usize, &[u8]) -> bool,
    ) -> BoxFuture<'static, Self> {
        let wrong = sample.iter().filter(|(item, signature)| !accepts(*item, signature));
        let faults = wrong.map(|_| "a signature does not verify").collect();
        Box::pin(ready(Self { signatures: sample.len(), faults, ..Self::default() }))
    }
}
