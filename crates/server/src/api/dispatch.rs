//! Decodes a unary request, calls its handler from the table of operations, and encodes the reply.
//! gRPC and HTTP share this, and differ only in their [`Format`].
//!
//! The handlers are methods of `Service`. For `Sign`, and every call that uses a key, the handler is
//! `run` in `service/pipeline.rs`.

use std::sync::Arc;

use bytes::Bytes;
use futures_util::future::BoxFuture;
use lattisign_proto::v1;

use super::codec::{self, Format};
use crate::error::{Error, Result};
use crate::net::Response;
use crate::operation::{Operation, operation_table};
use crate::service::{Call, Service};

/// A request message that is still encoded.
pub(super) struct Encoded {
    pub(super) format: Format,
    pub(super) bytes: Bytes,
    /// The name of the key or token, if an HTTP path has one.
    pub(super) name_in_path: Option<String>,
}

macro_rules! define_dispatch {
    ($($operation:ident $name:literal
        $(($request:ident $(. $field:ident)? => $handler:ident))? { $($rules:tt)* })+) => {
        /// Each operation's future is boxed, so that no call's is as large as the largest.
        pub(super) fn unary<'a>(
            service: &'a Arc<Service>,
            call: &'a Call,
            input: Encoded,
        ) -> BoxFuture<'a, Result<Response>> {
            match call.operation {
                $($(Operation::$operation => Box::pin(async move {
                    #[allow(unused_mut, reason = "only some requests take a name from the path")]
                    let mut request: v1::$request =
                        codec::decode(service, call, input.format, input.bytes).await?;
                    $(fill_from_path(stringify!($field), &mut request.$field, input.name_in_path)?;)?
                    let reply = service.$handler(call, request).await?;
                    codec::encode(service, call, input.format, reply).await
                }),)?)+
                other => Box::pin(async move { Err(Error::internal(format!("{other:?} is not unary"))) }),
            }
        }
    };
}

operation_table!(define_dispatch);

fn fill_from_path(label: &str, field: &mut String, name_in_path: Option<String>) -> Result<()> {
    match name_in_path {
        Some(name) if field.is_empty() || *field == name => *field = name,
        Some(_) => {
            return Err(Error::invalid(format!("`{label}` differs from the {label} in the path")));
        }
        None => {}
    }
    Ok(())
}
