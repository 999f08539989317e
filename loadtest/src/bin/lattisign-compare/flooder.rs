//! A caller that repeats one thing on many connections, as fast as it is answered.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::{net::SocketAddr, thread, time::Duration};

use anyhow::{Result, anyhow};
use bytes::Bytes;
use h2::client::SendRequest;
use http::Method;
use lattisign_tls::Connector;
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::{net::TcpStream, sync::oneshot, task::JoinSet};

use crate::bench::block_on;

/// HTTP/2's preface, and settings that change nothing.
const GREETING: &[u8] = b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n\0\0\0\x04\0\0\0\0\0";
const PING: &[u8] = b"\0\0\x08\x06\0\0\0\0\0anything";
/// The header of a frame with 16 KiB of a type that HTTP/2 does not define, which servers ignore.
const LONG_FRAME_HEADER: &[u8] = b"\0\x40\0\xee\0\0\0\0\0";

pub(crate) enum Flood {
    Calls {
        call: Call,
        per_connection: usize,
    },
    /// Each connection sends this many frames at a time, and no call.
    Frames {
        pings: usize,
        long_frames: usize,
    },
    Handshakes(Connector),
}

#[derive(Clone)]
pub(crate) struct Call {
    path: &'static str,
    token: Option<String>,
    body: Bytes,
}

impl Flood {
    pub(crate) fn calls(
        path: &'static str,
        token: &Option<String>,
        body: &Bytes,
        per_connection: usize,
    ) -> Self {
        Self::Calls {
            call: Call { path, token: token.clone(), body: body.clone() },
            per_connection,
        }
    }

    /// How many calls, frames or handshakes each connection has in progress.
    pub(crate) fn per_connection(&self) -> usize {
        match self {
            Self::Calls { per_connection, .. } => *per_connection,
            Self::Frames { pings, long_frames } => pings + long_frames,
            Self::Handshakes(_) => 1,
        }
    }

    /// Opens every connection first, because the flood would slow down the later ones.
    async fn spawn(
        self,
        address: SocketAddr,
        connections: usize,
        replies: &Arc<AtomicU64>,
    ) -> Result<JoinSet<Result<()>>> {
        let mut tasks = JoinSet::new();
        match self {
            Self::Calls { call, per_connection } => {
                for socket in connect(address, connections).await? {
                    let (sender, connection) = h2::client::handshake(socket).await?;
                    tokio::spawn(connection);
                    for _ in 0..per_connection {
                        tasks.spawn(call.clone().repeat(sender.clone(), replies.clone()));
                    }
                }
            }
            Self::Frames { pings, long_frames } => {
                for socket in connect(address, connections).await? {
                    tasks.spawn(repeat_frames(socket, pings, long_frames, replies.clone()));
                }
            }
            Self::Handshakes(connector) => {
                for _ in 0..connections {
                    tasks.spawn(repeat_handshakes(connector.clone(), address, replies.clone()));
                }
            }
        }
        Ok(tasks)
    }
}

/// A flood in progress, on a thread of its own.
pub(crate) struct Flooding {
    stop: oneshot::Sender<()>,
    thread: thread::JoinHandle<Result<u64>>,
}

impl Flooding {
    /// Returns once every connection is open.
    pub(crate) fn start(flood: Flood, address: SocketAddr, connections: usize) -> Self {
        let ((stop, stopped), (is_open, until_open)) = (oneshot::channel(), mpsc::channel());
        let run = async move {
            let replies = Arc::default();
            let mut tasks = flood.spawn(address, connections, &replies).await?;
            is_open.send(())?;
            tokio::select! {
                _ = stopped => Ok(replies.load(Relaxed)),
                Some(ended) = tasks.join_next() => Err(anyhow!("the flood ended early: {ended:?}")),
            }
        };
        let thread = thread::spawn(|| block_on(run));
        // If this fails, `stop` returns the thread's error.
        let _ = until_open.recv_timeout(Duration::from_secs(120));
        Self { stop, thread }
    }

    /// Returns the number of replies that the flood got.
    pub(crate) fn stop(self) -> Result<u64> {
        drop(self.stop);
        self.thread.join().map_err(|_| anyhow!("the flood panicked"))?
    }
}

async fn connect(address: SocketAddr, connections: usize) -> Result<Vec<TcpStream>> {
    let mut sockets = Vec::new();
    for _ in 0..connections {
        let socket = TcpStream::connect(address).await?;
        socket.set_nodelay(true)?;
        sockets.push(socket);
    }
    Ok(sockets)
}

impl Call {
    async fn repeat(self, mut sender: SendRequest<Bytes>, replies: Arc<AtomicU64>) -> Result<()> {
        let method = if self.body.is_empty() { Method::GET } else { Method::POST };
        loop {
            let mut head = http::Request::builder().method(&method);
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

async fn repeat_frames(
    mut socket: TcpStream,
    pings: usize,
    long_frames: usize,
    replies: Arc<AtomicU64>,
) -> Result<()> {
    let long_frame = [LONG_FRAME_HEADER, &[0; 16 << 10]].concat();
    let frames = [long_frame.repeat(long_frames), PING.repeat(pings)].concat();
    let mut answers = vec![0; pings * PING.len()];
    socket.write_all(GREETING).await?;
    loop {
        socket.write_all(&frames).await?;
        socket.read_exact(&mut answers).await?;
        replies.fetch_add(pings as u64, Relaxed);
    }
}

async fn repeat_handshakes(
    connector: Connector,
    address: SocketAddr,
    replies: Arc<AtomicU64>,
) -> Result<()> {
    loop {
        connector.connect(&address.ip().to_string(), address.port()).await?;
        replies.fetch_add(1, Relaxed);
    }
}
