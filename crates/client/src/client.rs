//! A connection that makes calls, with a timeout and retries.

use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use http::uri::PathAndQuery;
use prost::Message;
use tokio::time::Instant;
use zeroize::Zeroizing;

use crate::channel::{Channel, frame};
use crate::credentials::Credentials;
use crate::endpoint::Endpoint;
use crate::error::Error;
use crate::request::{Request, sealed::Effect};
use crate::retry::{self, RetryBudget};

/// The limits of one call.
#[derive(Clone, Copy, Debug)]
pub(crate) struct CallLimits {
    pub(crate) timeout: Duration,
    pub(crate) max_retries: u32,
}

impl Default for CallLimits {
    fn default() -> Self {
        Self { timeout: Duration::from_secs(60), max_retries: 3 }
    }
}

/// A connection to a server, which [`Client::builder`] opens. It reconnects when it has to.
///
/// Keep one for the life of the process. Clones are cheap, and share the connection.
#[derive(Clone, Debug)]
pub struct Client(Arc<Shared>);

#[derive(Debug)]
struct Shared {
    channel: Channel,
    limits: CallLimits,
    budget: RetryBudget,
}

/// Connects with the default limits.
pub async fn connect(endpoint: Endpoint, credentials: Credentials) -> Result<Client, Error> {
    Client::open(endpoint, credentials, CallLimits::default()).await
}

impl Client {
    pub(crate) async fn open(
        endpoint: Endpoint,
        credentials: Credentials,
        limits: CallLimits,
    ) -> Result<Self, Error> {
        let channel = Channel::open(endpoint, credentials).await?;
        Ok(Self(Arc::new(Shared { channel, limits, budget: RetryBudget::new() })))
    }

    /// Makes the call that `request` belongs to, with [retries](crate#retries).
    ///
    /// # Errors
    /// [`Error::Status`] if the server refuses the call. The items of a batch fail separately, in
    /// the reply, and are not retried.
    pub async fn call<R: Request>(&self, request: R) -> Result<R::Reply, Error> {
        let body = frame(&request);
        drop(request);
        R::Reply::decode(self.send(R::PATH, R::EFFECT, body).await?).map_err(malformed_reply)
    }

    /// The future is boxed, so that its code is compiled once and not into every caller.
    fn send(
        &self,
        path: &'static str,
        effect: Effect,
        body: Vec<u8>,
    ) -> std::pin::Pin<Box<dyn Future<Output = Result<Bytes, Error>> + Send + '_>> {
        Box::pin(async move {
            // The body may hold a private key.
            let body = Bytes::from_owner(Zeroizing::new(body));
            let timeout = self.0.limits.timeout;
            let tries = self.send_with_retries(PathAndQuery::from_static(path), effect, body);
            tokio::time::timeout(timeout, tries).await.unwrap_or(Err(Error::Timeout { timeout }))
        })
    }

    async fn send_with_retries(
        &self,
        path: PathAndQuery,
        effect: Effect,
        body: Bytes,
    ) -> Result<Bytes, Error> {
        let Shared { channel, limits, budget } = &*self.0;
        let started = Instant::now();
        let time_left = || limits.timeout.saturating_sub(started.elapsed());
        let mut retries = 0;
        loop {
            let error = match channel.unary(&path, &body, Some(time_left())).await {
                Ok(reply) => {
                    budget.record_success();
                    return Ok(reply);
                }
                Err(error) => error,
            };
            let Some(delay) = retry::delay(&error, effect, retries) else { return Err(error) };
            if retries == limits.max_retries || delay >= time_left() || !budget.withdraw() {
                return Err(error);
            }
            tokio::time::sleep(delay).await;
            retries += 1;
        }
    }
}

fn malformed_reply(error: prost::DecodeError) -> Error {
    Error::protocol(format_args!("the reply is malformed: {error}"))
}
