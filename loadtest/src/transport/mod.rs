//! Sending a body that is already encoded and getting the reply's, with little else done.

mod grpc;
mod http1;
mod stream;

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::uri::PathAndQuery;

use crate::target::Target;
pub(crate) use grpc::frame;

/// How calls travel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Protocol {
    /// Unary gRPC.
    Grpc,
    /// Items of long-lived gRPC streams.
    GrpcStream,
    /// JSON over HTTP/1.1 connections that are kept alive.
    Http,
}

/// The code of a call that got no answer because its connection failed.
const CONNECTION_FAILED: &str = "CONNECTION_FAILED";
/// The code of a call that a GOAWAY turned away unserved. It stays within this module.
const TURNED_AWAY: &str = "TURNED_AWAY";
/// Each try after the first has a newer connection.
const MOST_TRIES: usize = 8;

/// A call that the server refused, or that did not reach it.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    pub(crate) code: String,
    pub(crate) message: String,
}

impl Failure {
    fn connection(cause: impl Into<anyhow::Error>) -> Self {
        Self { code: CONNECTION_FAILED.into(), message: format!("{:#}", cause.into()) }
    }

    /// For a call over HTTP/2 whose reply never began.
    fn before_reply(cause: impl Into<anyhow::Error>) -> Self {
        let cause = cause.into();
        // h2 gives this error only to calls past the last one that the server took up.
        let is_goodbye = cause.downcast_ref().is_some_and(|error: &h2::Error| {
            error.is_go_away() && error.is_remote() && error.reason() == Some(h2::Reason::NO_ERROR)
        });
        let failure = Self::connection(cause);
        if is_goodbye { Self { code: TURNED_AWAY.into(), ..failure } } else { failure }
    }

    pub(crate) fn is_connection(&self) -> bool {
        self.code == CONNECTION_FAILED
    }

    /// For a reply that has no code of its own, such as a proxy's.
    fn status(status: http::StatusCode, message: &[u8]) -> Self {
        let message = String::from_utf8_lossy(message).chars().take(200).collect();
        Self { code: format!("HTTP_{}", status.as_u16()), message }
    }
}

/// Makes one call at a time. After its connection has closed, the next call opens another.
pub(crate) enum Caller {
    Grpc(Arc<grpc::Channel>),
    GrpcStream(Arc<stream::Streams>),
    Http(http1::Connection),
}

impl Caller {
    /// Connected callers. With gRPC they share `connections`; with HTTP each has its own.
    pub(crate) async fn connect(
        target: &Target,
        protocol: Protocol,
        callers: usize,
        connections: usize,
    ) -> Result<Vec<Self>> {
        let mut all = Vec::with_capacity(callers);
        for number in 0..callers {
            let sharing = number.checked_sub(connections).map(|earlier| &all[earlier]);
            let caller = match (protocol, sharing) {
                (_, Some(Self::Grpc(channel))) => Self::Grpc(channel.clone()),
                (_, Some(Self::GrpcStream(streams))) => Self::GrpcStream(streams.clone()),
                (Protocol::Grpc, _) => Self::Grpc(Arc::new(grpc::Channel::open(target).await?)),
                (Protocol::GrpcStream, _) => Self::GrpcStream(Arc::new(stream::Streams::new(
                    grpc::Channel::open(target).await?,
                ))),
                (Protocol::Http, _) => Self::Http(http1::Connection::open(target).await?),
            };
            all.push(caller);
        }
        Ok(all)
    }

    /// Returns the reply's message. An HTTP call with an empty body is a GET. A call that the server
    /// turned away as it retired a connection is sent again.
    pub(crate) async fn call(
        &mut self,
        path: &PathAndQuery,
        body: Bytes,
    ) -> Result<Bytes, Failure> {
        let mut tries = 1;
        loop {
            match self.call_once(path, body.clone()).await {
                Err(failure) if failure.code == TURNED_AWAY && tries == MOST_TRIES => {
                    return Err(Failure { code: CONNECTION_FAILED.into(), ..failure });
                }
                Err(failure) if failure.code == TURNED_AWAY => tries += 1,
                outcome => return outcome,
            }
        }
    }

    async fn call_once(&mut self, path: &PathAndQuery, body: Bytes) -> Result<Bytes, Failure> {
        match self {
            Self::Grpc(channel) => channel.unary(path, body).await,
            Self::GrpcStream(streams) => streams.call(path, body).await,
            Self::Http(connection) => connection.call(path, body).await,
        }
    }
}
