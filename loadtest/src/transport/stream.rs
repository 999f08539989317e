//! Calls as items of gRPC streams: one stream for each method, shared by a connection's callers.

use std::collections::VecDeque;

use bytes::{Bytes, BytesMut};
use h2::{SendStream, client::ResponseFuture};
use http::uri::PathAndQuery;
use lattisign_client::Error;
use lattisign_client::internal::{Channel, Replies, connection_lost};
use tokio::sync::{Mutex, mpsc, oneshot};

type Waiter = oneshot::Sender<Result<Bytes, Error>>;
type Item = (Bytes, Waiter);

pub(crate) struct Streams {
    channel: Channel,
    open: Mutex<Vec<(PathAndQuery, mpsc::UnboundedSender<Item>)>>,
}

impl Streams {
    pub(super) fn new(channel: Channel) -> Self {
        Self { channel, open: Mutex::default() }
    }

    pub(super) async fn call(&self, path: &PathAndQuery, body: Bytes) -> Result<Bytes, Error> {
        let (waiter, reply) = oneshot::channel();
        let mut open = self.open.lock().await;
        open.retain(|(_, items)| !items.is_closed());
        // An item that cannot be sent drops its waiter, which is noticed below.
        if let Some((_, items)) = open.iter().find(|(method, _)| method == path) {
            let _ = items.send((body, waiter));
        } else {
            let (response, sending) = self.channel.begin(path, None).await?;
            let (items, unsent) = mpsc::unbounded_channel();
            let _ = items.send((body, waiter));
            tokio::spawn(drive(unsent, sending, response));
            open.push((path.clone(), items));
        }
        drop(open);
        reply.await.unwrap_or_else(|_| Err(ended()))
    }
}

/// Sends items and hands out replies, which come in order, until either side ends the stream.
async fn drive(
    mut unsent: mpsc::UnboundedReceiver<Item>,
    mut sending: SendStream<Bytes>,
    response: ResponseFuture,
) {
    let waiters = std::sync::Mutex::new(VecDeque::<Waiter>::new());
    let waiters = || waiters.lock().expect("nothing panics under this lock");
    let send = async {
        let mut items = Vec::new();
        while unsent.recv_many(&mut items, 256).await > 0 {
            let mut data = BytesMut::with_capacity(items.iter().map(|(body, _)| body.len()).sum());
            for (body, waiter) in items.drain(..) {
                data.extend_from_slice(&body);
                waiters().push_back(waiter);
            }
            // If the server has ended the stream, the response says why.
            let _ = sending.send_data(data.freeze(), false);
        }
        let _ = sending.send_data(Bytes::new(), true);
        std::future::pending().await
    };
    let receive = async {
        let mut replies = Replies::receive(response).await?;
        while let Some(reply) = replies.next().await? {
            let unasked = || connection_lost("the stream had a reply too many");
            let _ = waiters().pop_front().ok_or_else(unasked)?.send(Ok(reply));
        }
        Ok(())
    };
    let outcome = tokio::select! { outcome = send => outcome, outcome = receive => outcome };
    let failure = outcome.err().unwrap_or_else(ended);
    unsent.close();
    let never_sent = std::iter::from_fn(|| Some(unsent.try_recv().ok()?.1));
    for waiter in waiters().drain(..).chain(never_sent) {
        let _ = waiter.send(Err(failure.clone()));
    }
}

fn ended() -> Error {
    connection_lost("the stream ended before its reply")
}
