//! A tonic server that does no work: it answers the signing calls with replies of the right size.

use std::{convert::Infallible, env, future::ready, process::Command, thread};

use anyhow::{Result, bail};
use bytes::Bytes;
use futures_util::TryStreamExt;
use lattisign_core::Algorithm;
use lattisign_loadtest::Target;
use lattisign_proto::v1;
use tonic::transport::{Server, server::TcpIncoming};
use tonic::{Request, Response, Status, Streaming, body::Body, server::Grpc};
use tonic_prost::ProstCodec;
use tower::service_fn;

use crate::process::Process;

pub(crate) fn start() -> Result<(Process, Target)> {
    let mut command = Command::new(env::current_exe()?);
    let url = |line: &str| line.starts_with("http://").then(|| line.to_owned());
    let (process, url) = Process::start(command.arg("bare-server"), url)?;
    Ok((process, Target::new(&url)?))
}

pub(crate) fn serve() -> Result<Infallible> {
    let algorithm = Algorithm::default();
    let signature: &[u8] = vec![7; algorithm.max_signature_len().unwrap_or(0)].leak();
    // The server has as many async threads as lattisign. More would only wake each other, which
    // would make lattisign look better.
    let threads = thread::available_parallelism()?.get().div_ceil(2);
    let mut runtime = tokio::runtime::Builder::new_multi_thread();
    runtime.worker_threads(threads).enable_all().build()?.block_on(async {
        let incoming = TcpIncoming::bind(([127, 0, 0, 1], 0).into())?.with_nodelay(Some(true));
        println!("http://{}", incoming.local_addr()?);
        let service = service_fn(move |request| respond(request, algorithm, signature));
        Server::builder().serve_with_incoming(service, incoming).await?;
        bail!("the listener closed")
    })
}

/// Does what tonic's generated code would do, for these three methods only.
async fn respond(
    request: http::Request<Body>,
    algorithm: Algorithm,
    signature: &'static [u8],
) -> Result<http::Response<Body>, Infallible> {
    let result = move || v1::SignResult {
        signature: Bytes::from_static(signature),
        version: 1,
        algorithm: algorithm.name().into(),
        ..Default::default()
    };
    Ok(match request.uri().path() {
        "/lattisign.v1.SigningService/Sign" => {
            let sign = service_fn(|_: Request<v1::SignRequest>| ready(Ok(Response::new(result()))));
            Grpc::new(ProstCodec::default()).unary(sign, request).await
        }
        "/lattisign.v1.SigningService/SignBatch" => {
            let sign = service_fn(|batch: Request<v1::SignBatchRequest>| {
                let results = batch.get_ref().requests.iter().map(|_| result()).collect();
                ready(Ok(Response::new(v1::SignBatchResponse { results })))
            });
            Grpc::new(ProstCodec::default()).unary(sign, request).await
        }
        "/lattisign.v1.SigningService/SignStream" => {
            let sign = service_fn(|items: Request<Streaming<v1::SignStreamRequest>>| {
                let reply = move |id| v1::SignStreamResponse { id, result: Some(result()) };
                ready(Ok(Response::new(items.into_inner().map_ok(move |item| reply(item.id)))))
            });
            Grpc::new(ProstCodec::default()).streaming(sign, request).await
        }
        _ => Status::unimplemented("no such method").into_http(),
    })
}
