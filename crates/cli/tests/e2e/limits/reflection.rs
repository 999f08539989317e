//! Reflection counts against the caller's rate limit. Health checks are probes, and have no limit.

use super::*;

/// A request to list the services.
const LIST: &[u8] = b"\x3a\x00";

async fn anonymous(server: &Server) -> Http2 {
    Http2::at(&server.address, None, 1 << 20).await
}

#[tokio::test]
async fn a_rate_of_zero_closes_reflection_but_not_health() {
    let server = capped("--anonymous-rate 0");
    let (anonymous, admin) = (anonymous(&server).await, Http2::connect(&server).await);
    for path in [REFLECTION, &REFLECTION.replace("v1", "v1alpha")] {
        let refusal = anonymous.grpc(path, framed(LIST)).await.unwrap_err();
        refusal.assert("UNAUTHENTICATED", "needs a token");
        assert_eq!(admin.grpc(path, framed(LIST)).await, Ok(()));
    }
    assert_eq!(anonymous.grpc(HEALTH, framed(b"")).await, Ok(()));
}

#[tokio::test]
async fn one_stream_does_not_get_round_the_rate() {
    let server = capped("--anonymous-rate 1");
    let anonymous = anonymous(&server).await;
    let refusal = anonymous.grpc(REFLECTION, framed(LIST).repeat(5000)).await.unwrap_err();
    refusal.assert("RESOURCE_EXHAUSTED", "--anonymous-rate");
    assert_eq!(server.metric("lattisign_requests_refused_total", &["rate"]).await, 1.0);
    assert_eq!(anonymous.grpc(HEALTH, framed(b"")).await, Ok(()));
}

/// Past the limit, tonic's reflection service ends the stream without a reply or an error.
#[tokio::test]
async fn a_request_may_have_a_kibibyte() {
    let server = capped("");
    let client = Http2::connect(&server).await;
    for (length, is_answered) in [(1024, true), (1025, false)] {
        let request = framed(&super::sizes::padded(LIST.into(), length));
        let reply = client.send(grpc_head(REFLECTION), stream::iter([request])).await;
        assert_eq!(!reply.collect().await.unwrap().to_bytes().is_empty(), is_answered);
    }
}
