//! How each call can end, for the series that exist from the start and the OpenAPI document.

use crate::error::Code;
use crate::operation::{Operation, Transport};

impl Operation {
    pub(crate) fn can_end_in(self, via: Transport, code: Code) -> bool {
        use Operation::*;
        let open_to_all = matches!(self, ListKeys | ListAlgorithms | GetOpenApi | Reflect);
        let names_nothing = open_to_all || self == ListTokens;
        let fails_by_item = matches!(self, SignBatch | VerifyBatch);
        let creates = matches!(self, CreateKey | CreateToken);
        via.offers(self)
            && match code {
                Code::AlreadyExists => creates,
                Code::Unimplemented => via != Transport::Http,
                _ if via == Transport::Transit => true,
                Code::PermissionDenied => !(open_to_all || fails_by_item),
                Code::NotFound => !(names_nothing || fails_by_item || creates),
                Code::FailedPrecondition => !(names_nothing || fails_by_item),
                _ => true,
            }
    }
}
