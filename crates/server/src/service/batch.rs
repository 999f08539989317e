//! Batches, in which each request has its own result or error.

use lattisign_proto::v1;

use super::call::Call;
use super::key_request::KeyRequest;
use super::state::Service;
use crate::error::Result;

/// A request that can be an item of a batch or stream.
pub(crate) trait BatchItem: KeyRequest {
    /// The message that holds either its reply's fields or its error.
    type ItemResult: Send;

    fn item_result(outcome: Result<Self::Reply>) -> Self::ItemResult;
}

impl Service {
    pub(crate) async fn sign_batch(
        &self,
        call: &Call,
        batch: v1::SignBatchRequest,
    ) -> Result<v1::SignBatchResponse> {
        let outcomes = self.run_batch(call, &batch.requests).await?.into_iter();
        Ok(v1::SignBatchResponse { results: outcomes.map(v1::SignRequest::item_result).collect() })
    }

    pub(crate) async fn verify_batch(
        &self,
        call: &Call,
        batch: v1::VerifyBatchRequest,
    ) -> Result<v1::VerifyBatchResponse> {
        let outcomes = self.run_batch(call, &batch.requests).await?.into_iter();
        let results = outcomes.map(v1::VerifyRequest::item_result).collect();
        Ok(v1::VerifyBatchResponse { results })
    }
}

impl BatchItem for v1::SignRequest {
    type ItemResult = v1::SignResult;

    fn item_result(outcome: Result<v1::SignResponse>) -> v1::SignResult {
        match outcome {
            Ok(v1::SignResponse { signature, version, algorithm }) => {
                v1::SignResult { signature, version, algorithm, error: None }
            }
            Err(error) => v1::SignResult { error: Some(error.into()), ..Default::default() },
        }
    }
}

impl BatchItem for v1::VerifyRequest {
    type ItemResult = v1::VerifyResult;

    fn item_result(outcome: Result<v1::VerifyResponse>) -> v1::VerifyResult {
        match outcome {
            Ok(v1::VerifyResponse { valid, version, algorithm }) => {
                v1::VerifyResult { valid, version, algorithm, error: None }
            }
            Err(error) => v1::VerifyResult { error: Some(error.into()), ..Default::default() },
        }
    }
}
