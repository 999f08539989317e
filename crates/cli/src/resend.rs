//! Sending a call again if it began just as the server retired its connection. tonic fails such
//! a call, although nothing was done for it.

use http_body_util::{BodyExt, Full};
use hyper::{Request, Response};
use tonic::{Status, body::Body, transport::Channel};
use tower::{ServiceExt, util::BoxCloneSyncService};

use crate::unserved::was_never_served;

/// Each try after the first has a new connection.
const MOST_TRIES: usize = 3;

pub(crate) type Resending = BoxCloneSyncService<Request<Body>, Response<Body>, Status>;

/// For calls of one message only: the whole request is read before any of it is sent.
pub(crate) fn over(channel: Channel) -> Resending {
    Resending::new(tower::service_fn(move |request| send(channel.clone(), request)))
}

async fn send(channel: Channel, request: Request<Body>) -> Result<Response<Body>, Status> {
    let (head, body) = request.into_parts();
    let request = Request::from_parts(head, Full::new(body.collect().await?.to_bytes()));
    let mut tries = 1;
    loop {
        match channel.clone().oneshot(request.clone().map(Body::new)).await {
            Err(error) if tries < MOST_TRIES && was_never_served(&error) => tries += 1,
            outcome => return outcome.map_err(|error| Status::from_error(error.into())),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::time::Duration;

    use lattisign_server::{Config, Server};
    use tonic_health::pb::{HealthCheckRequest, health_client::HealthClient};

    use super::*;

    #[tokio::test]
    async fn a_call_after_a_goaway_is_answered() {
        let directory = tempfile::tempdir().unwrap();
        let mut config = Config::new(directory.path().into());
        config.listen.set_port(0);
        config.max_connection_age = Some(Duration::from_millis(300));
        let server = Server::start(config).await.unwrap();
        let url = format!("http://{}", server.address());
        tokio::spawn(server.run_until(std::future::pending()));

        let mut client = HealthClient::new(over(Channel::from_shared(url).unwrap().connect_lazy()));
        // It keeps the old connection open, so that the next call is sure to be given to that.
        let _watching = client.watch(HealthCheckRequest::default()).await.unwrap();
        tokio::time::sleep(Duration::from_millis(600)).await;
        client.check(HealthCheckRequest::default()).await.unwrap();
    }
}
