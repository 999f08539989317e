//! What a signer keeps of its rate beside one flooding caller.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{sync::mpsc, thread, time::Duration};

use anyhow::{Context, Result, anyhow};
use base64_simd::STANDARD;
use bytes::Bytes;
use h2::client::SendRequest;
use http::Method;
use lattisign_core::{Algorithm, Backend, Input, PrivateKey, Randomness};
use lattisign_loadtest::{Client, Load, Protocol, Target};
use lattisign_proto::v1;
use serde_json::json;
use tokio::{net::TcpStream, sync::oneshot, task::JoinSet};

use crate::bench::{Bench, block_on, measure, measure_with_refusals, prepare, signing};
use crate::scorecard::{Scorecard, mib, per_second};
use crate::{memory, process};

const MIN_SHARE: f64 = 0.25;
const MAX_RESIDENT_BYTES: u64 = 256 << 20;

/// One request, which a caller repeats as fast as it is answered.
#[derive(Clone)]
struct Flood {
    method: Method,
    path: &'static str,
    token: Option<String>,
    body: Bytes,
    calls_per_connection: usize,
}

pub(crate) async fn compare(bench: &Bench, connections: usize, keys: usize) -> Result<Scorecard> {
    let data_dir = tempfile::tempdir()?;
    let start = || process::lattisign(&bench.lattisign, data_dir.path(), &[]);
    let (server, target) = start()?;
    memory::create(&target, 0..keys).await?;
    let narrow = Some(narrow_token(&target).await?);
    let singles = prepare(&target, signing(Protocol::Grpc)).await?;
    let load =
        Load { warmup: bench.turn, duration: bench.turn * bench.turns, ..bench.closed_loop(64) };
    let alone = measure(&target, &singles, &load).await?.good.per_second;
    drop(server);

    let mut card = Scorecard::new("A signer beside a flood");
    let method = format!(
        "The signer has 64 gRPC calls in flight, and makes {} alone. The flood comes on \
         {connections} HTTP/2 connections, from a thread that shares the CPUs, and the store has \
         {keys} keys. The target is {MIN_SHARE} of that rate, no refusal, and under {}.",
        per_second(alone),
        mib(MAX_RESIDENT_BYTES),
    );
    let headings =
        ["Flood", "Calls a connection", "Its replies", "Signer", "Refused", "Peak memory"];
    card.table(&method, &headings);
    let (verify, wrong) = (slow_verification()?, Some("lst_wrong".to_owned()));
    let (sign, none) = (Bytes::from(r#"{"message":""}"#), Bytes::new());
    for (name, path, token, body, calls_per_connection) in [
        ("P-384 hybrid verifications, with a token", "/v1/verify", &narrow, &verify, 1),
        ("The same", "/v1/verify", &narrow, &verify, 8),
        ("The same, without a token", "/v1/verify", &None, &verify, 1),
        ("Signing without a token", "/v1/keys/default/sign", &None, &sign, 8),
        ("Signing with a wrong token", "/v1/keys/default/sign", &wrong, &sign, 8),
        ("Signing without the grant", "/v1/keys/default/sign", &narrow, &sign, 8),
        ("Listing keys", "/v1/keys", &narrow, &none, 1),
        ("Listing algorithms", "/v1/algorithms", &narrow, &none, 1),
        ("Metrics", "/metrics", &None, &none, 1),
    ] {
        let method = if body.is_empty() { Method::GET } else { Method::POST };
        let flood =
            Flood { method, path, token: token.clone(), body: body.clone(), calls_per_connection };
        let (server, target) = start()?;
        let flooding = Flooding::start(flood, &server.address, connections)?;
        let signer = measure_with_refusals(&target, &singles, &load).await?;
        let replies = flooding.stop()? as f64 / (load.warmup + load.duration).as_secs_f64();
        let (share, peak) = (signer.good.per_second / alone, server.peak_resident_bytes()?);
        card.check_row(
            &[
                name,
                &calls_per_connection.to_string(),
                &per_second(replies),
                &format!("{:.0}%", 100.0 * share),
                &signer.failed.count.to_string(),
                &mib(peak),
            ],
            share >= MIN_SHARE && signer.failed.count == 0 && peak < MAX_RESIDENT_BYTES,
        );
    }
    Ok(card)
}

async fn narrow_token(target: &Target) -> Result<String> {
    let (name, grants) = ("narrow".into(), vec!["read:nothing".into()]);
    let request = v1::CreateTokenRequest { name, grants, ..Default::default() };
    let mut client = Client::connect(target, Protocol::Grpc).await?;
    let path = "/lattisign.v1.AccessService/CreateToken";
    Ok(client.call::<v1::CreateTokenResponse>(path, &request).await?.token)
}

/// The most expensive request that needs no grant.
fn slow_verification() -> Result<Bytes> {
    let algorithm = Algorithm::all().filter(|algorithm| algorithm.name().contains("P384")).last();
    let key = PrivateKey::generate(algorithm.context("there is no hybrid with P-384")?)?;
    let backend = Backend::detect();
    let signature = key.sign(Input::message(b""), Randomness::Hedged, backend)?.signature;
    let request = json!({
        "public_key_pem": key.public_key(backend).to_pem(),
        "message": "",
        "signature": STANDARD.encode_to_string(signature),
    });
    Ok(request.to_string().into())
}

/// A flood in progress, on a thread of its own.
struct Flooding {
    stop: oneshot::Sender<()>,
    thread: thread::JoinHandle<Result<u64>>,
}

impl Flooding {
    /// Returns once every connection is open.
    fn start(flood: Flood, address: &str, connections: usize) -> Result<Self> {
        let ((stop, stopped), (is_open, until_open)) = (oneshot::channel(), mpsc::channel());
        let address = address.to_owned();
        let run = async move {
            let (mut tasks, mut senders, replies) = (JoinSet::new(), Vec::new(), Arc::default());
            for _ in 0..connections {
                let socket = TcpStream::connect(&address).await?;
                socket.set_nodelay(true)?;
                let (sender, connection) = h2::client::handshake(socket).await?;
                tokio::spawn(connection);
                senders.extend(vec![sender; flood.calls_per_connection]);
            }
            for sender in senders {
                tasks.spawn(flood.clone().repeat(sender, Arc::clone(&replies)));
            }
            is_open.send(())?;
            tokio::select! {
                _ = stopped => Ok(replies.load(Relaxed)),
                Some(ended) = tasks.join_next() => Err(anyhow!("the flood ended early: {ended:?}")),
            }
        };
        let thread = thread::spawn(|| block_on(run));
        // If this fails, `stop` returns the thread's error.
        let _ = until_open.recv_timeout(Duration::from_secs(120));
        Ok(Self { stop, thread })
    }

    /// Returns the number of replies that the flood got.
    fn stop(self) -> Result<u64> {
        drop(self.stop);
        self.thread.join().map_err(|_| anyhow!("the flood panicked"))?
    }
}

impl Flood {
    async fn repeat(self, mut sender: SendRequest<Bytes>, replies: Arc<AtomicU64>) -> Result<()> {
        loop {
            let mut head = http::Request::builder().method(&self.method);
            if let Some(token) = &self.token {
                head = head.header("authorization", format!("Bearer {token}"));
            }
            let head = head.uri(format!("http://server{}", self.path)).body(())?;
            sender = sender.ready().await?;
            let (reply, mut body) = sender.send_request(head, self.body.is_empty())?;
            if !self.body.is_empty() {
                body.send_data(self.body.clone(), true)?;
            }
            let mut reply = reply.await?.into_body();
            while let Some(Ok(piece)) = reply.data().await {
                reply.flow_control().release_capacity(piece.len())?;
            }
            replies.fetch_add(1, Relaxed);
        }
    }
}
