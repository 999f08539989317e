//! gRPC messages in gzip, which are held to the limits on their uncompressed size.

use std::io::Write;

use futures_util::{StreamExt, stream};
use lattisign_proto::v1;
use prost::Message;
use tonic::codec::CompressionEncoding::Gzip;

use super::{Http2, SIGN, SIGN_STREAM, capped, grpc_head, grpc_outcome, sign_frame, sign_request};

fn compressed_frame(message: &[u8]) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(message).unwrap();
    let mut frame = super::framed(&encoder.finish().unwrap());
    frame[0] = 1;
    frame
}

#[tokio::test]
async fn a_client_that_compresses_gets_the_same_signatures() {
    let server = capped("");
    let request = v1::SignRequest { deterministic: true, ..sign_request(50_000) };
    let plain = server.signing().sign(server.authorized(request.clone())).await.unwrap();
    assert_eq!(plain.metadata().get("grpc-accept-encoding").unwrap(), "gzip,identity");
    let mut client = server.signing().send_compressed(Gzip);
    let compressed = client.sign(server.authorized(request.clone())).await.unwrap();
    assert_eq!(compressed.get_ref(), plain.get_ref());

    let items = (0..20).map(move |id| v1::SignStreamRequest { id, request: Some(request.clone()) });
    let replies = client.sign_stream(server.authorized(stream::iter(items))).await.unwrap();
    let ids: Vec<_> = replies.into_inner().map(|reply| reply.unwrap().id).collect().await;
    assert_eq!(ids, Vec::from_iter(0..20));
}

#[tokio::test]
async fn a_message_that_is_too_large_or_damaged_is_refused() {
    let server = capped("");
    let connection = Http2::connect(&server).await;
    let send = async |path, encoding, frame| {
        let head = grpc_head(path).header("grpc-encoding", encoding);
        grpc_outcome(connection.send(head, stream::iter([frame])).await).await
    };
    let large = compressed_frame(&sign_request(16 << 20).encode_to_vec());
    let mut understated = large.clone();
    understated.splice(large.len() - 4.., 100_u32.to_le_bytes());
    for path in [SIGN, SIGN_STREAM] {
        send(path, "gzip", large.clone()).await.unwrap_err().assert("OUT_OF_RANGE", "");
        let lie = send(path, "gzip", understated.clone()).await.unwrap_err();
        lie.assert("INVALID_ARGUMENT", "gzip");
        let undeclared = send(path, "identity", compressed_frame(b"")).await.unwrap_err();
        undeclared.assert("INVALID_ARGUMENT", "grpc-encoding");
    }
    send(SIGN, "gzip", sign_frame(10)).await.unwrap();
    let other = connection.send(grpc_head(SIGN).header("grpc-encoding", "zstd"), stream::empty());
    let headers = other.await.into_parts().0.headers;
    assert_eq!(headers["grpc-status"], "12");
    assert_eq!(headers["grpc-accept-encoding"], "gzip,identity");
}

#[tokio::test]
async fn the_content_type_may_have_parameters() {
    let server = capped("");
    let connection = Http2::connect(&server).await;
    for media_type in ["application/grpc;charset=utf-8", "Application/gRPC+proto; charset=UTF-8"] {
        let head = http::Request::post(format!("http://server{SIGN}"));
        let reply =
            connection.send(head.header("content-type", media_type), stream::iter([sign_frame(1)]));
        grpc_outcome(reply.await).await.unwrap();
    }
}
