//! Telling that a failed call did nothing. The end-to-end tests hold this rule to a real server.

use std::{error::Error, iter};

/// It was still queued here when a GOAWAY came, or the GOAWAY says that it was not taken up.
pub(crate) fn was_never_served(error: &(dyn Error + 'static)) -> bool {
    let is_goodbye = |error: &h2::Error| {
        error.is_go_away() && error.is_remote() && error.reason() == Some(h2::Reason::NO_ERROR)
    };
    iter::successors(Some(error), |error| (*error).source()).any(|cause| {
        cause.downcast_ref().is_some_and(hyper::Error::is_canceled)
            || cause.downcast_ref().is_some_and(is_goodbye)
    })
}
