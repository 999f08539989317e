//! Replies and errors in AWS's format.

use http::{HeaderName, HeaderValue, StatusCode};
use lattisign_proto::json;
use serde::Serialize;
use serde_json::json;

use crate::api::codec::typed_response;
use crate::error::{AuthFailure, Code, Error};
use crate::net::{Request, Response};

const MEDIA_TYPE: &str = "application/x-amz-json-1.1";
/// The longest signature fits, so that the buffer need not grow.
const USUAL_REPLY_BYTES: usize = 6500;

pub(super) fn success(body: &impl Serialize) -> Response {
    let mut bytes = Vec::with_capacity(USUAL_REPLY_BYTES);
    json::append(&mut bytes, body);
    typed_response(MEDIA_TYPE, bytes)
}

/// `kind` is the name of one of AWS's exceptions.
pub(super) fn exception(kind: &str, message: &str) -> Response {
    let body = json::to_vec(&json!({"__type": kind, "message": message}));
    let mut response = typed_response(MEDIA_TYPE, body);
    *response.status_mut() = StatusCode::BAD_REQUEST;
    response
}

pub(in crate::api) fn error_response(error: &Error) -> Response {
    use AuthFailure::*;
    let kind = match (error, error.code()) {
        (Error::Unauthenticated(TokenNeeded), _) => {
            let message = "this needs an access key: make one with `lattisign token create --aws`";
            return exception("MissingAuthenticationTokenException", message);
        }
        (Error::Unauthenticated(BadHeader | IncompleteSignature(_)), _) => {
            "IncompleteSignatureException"
        }
        (Error::Unauthenticated(WrongSignature | StaleSignature), _) => "InvalidSignatureException",
        (_, Code::Unauthenticated) => "UnrecognizedClientException",
        (_, Code::PermissionDenied) => "AccessDeniedException",
        (_, Code::NotFound) => "NotFoundException",
        (_, Code::ResourceExhausted) => "ThrottlingException",
        (Error::BadArn, _) => "InvalidArnException",
        (Error::BadMarker, _) => "InvalidMarkerException",
        (Error::DryRun, _) => "DryRunOperationException",
        (
            Error::WrongAlgorithm(_)
            | Error::WrongPurpose { .. }
            | Error::VersionOnlyVerifies { .. },
            _,
        ) => "InvalidKeyUsageException",
        (
            Error::KeyUnusable { is_deleted: false, .. }
            | Error::VersionUnusable { is_deleted: false, .. }
            | Error::NoUsableVersion { .. },
            _,
        ) => "DisabledException",
        (_, Code::FailedPrecondition) => "KMSInvalidStateException",
        (_, Code::InvalidArgument | Code::OutOfRange) => "ValidationException",
        (_, code) => {
            // Clients retry these.
            let kind = match code {
                Code::DeadlineExceeded => "DependencyTimeoutException",
                _ => "KMSInternalException",
            };
            let mut response = exception(kind, &error.message());
            *response.status_mut() = StatusCode::INTERNAL_SERVER_ERROR;
            return response;
        }
    };
    exception(kind, &error.message())
}

pub(super) fn unsupported(action: &str) -> Response {
    let hint = match action {
        "CreateKey" | "CreateAlias" => {
            "use `lattisign key create NAME`, which also makes alias/NAME"
        }
        "UpdateAlias" | "RotateKeyOnDemand" => "use `lattisign key rotate`, which moves the alias",
        "EnableKey" | "DisableKey" => "use `lattisign key enable` or `lattisign key disable`",
        "ScheduleKeyDeletion" | "DeleteAlias" => "use `lattisign key destroy`",
        "CancelKeyDeletion" => "use `lattisign key cancel-destruction`",
        "GetParametersForImport" | "ImportKeyMaterial" => "use `lattisign key import`",
        "CreateGrant" | "PutKeyPolicy" => "use `lattisign token create --aws --grant`",
        _ => {
            let message = format!(
                "lattisign has no action `{action:.64}`; it has Sign, Verify, GetPublicKey, \
                 DescribeKey, ListKeys and ListAliases of TrentService"
            );
            return exception("UnknownOperationException", &message);
        }
    };
    exception(
        "UnsupportedOperationException",
        &format!("lattisign does not offer {action}; {hint}"),
    )
}

pub(in crate::api) fn add_request_id(response: &mut Response, request: &Request) {
    if let Some(id) = request.trace.request_id().and_then(|id| HeaderValue::from_str(id).ok()) {
        response.headers_mut().insert(HeaderName::from_static("x-amzn-requestid"), id);
    }
}
