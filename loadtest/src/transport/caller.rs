//! One call at a time, over any protocol.

use std::sync::Arc;

use anyhow::Result;
use bytes::Bytes;
use http::uri::PathAndQuery;
use lattisign_client::internal::{Channel, resend_until_accepted};

use super::failure::Failure;
use super::http1;
use super::stream::Streams;
use crate::target::Target;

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

/// Makes one call at a time. After its connection has closed, the next call opens another.
pub(crate) enum Caller {
    Grpc(Arc<Channel>),
    GrpcStream(Arc<Streams>),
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
                (Protocol::Grpc, _) => Self::Grpc(Arc::new(target.open_channel().await?)),
                (Protocol::GrpcStream, _) => {
                    Self::GrpcStream(Arc::new(Streams::new(target.open_channel().await?)))
                }
                (Protocol::Http, _) => Self::Http(http1::Connection::open(target).await?),
            };
            all.push(caller);
        }
        Ok(all)
    }

    /// Returns the reply's message. An HTTP call with an empty body is a GET.
    ///
    /// A refusal is never retried, so that it can be measured. Only a call that the server did not
    /// accept, as when it retires a connection, is sent again.
    pub(crate) async fn call(
        &mut self,
        path: &PathAndQuery,
        body: Bytes,
    ) -> Result<Bytes, Failure> {
        match self {
            Self::Grpc(channel) => Ok(channel.unary(path, &body, None).await?),
            Self::GrpcStream(streams) => {
                Ok(resend_until_accepted(|| streams.call(path, body.clone())).await?)
            }
            Self::Http(connection) => connection.call(path, body).await,
        }
    }
}
