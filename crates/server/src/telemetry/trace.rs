//! The ids by which a caller finds its call in our logs.

use std::sync::Arc;

use http::{HeaderMap, HeaderName, HeaderValue};

static REQUEST_ID: HeaderName = HeaderName::from_static("x-request-id");
static TRACEPARENT: HeaderName = HeaderName::from_static("traceparent");

const MAX_REQUEST_ID_LEN: usize = 128;
const TRACEPARENT_LEN: usize = 55;

/// A call that brings no id allocates nothing.
#[derive(Clone, Default)]
pub(crate) struct Trace(Option<Arc<Ids>>);

struct Ids {
    request_id: Option<String>,
    traceparent: Option<String>,
}

impl Trace {
    /// Drops an id that is malformed or repeated, as W3C Trace Context requires. Proxies add these
    /// headers, and their mistakes must not fail the call.
    pub(crate) fn of(headers: &HeaderMap) -> Self {
        // Comparing a handful of names, mostly by their lengths, is quicker than hashing two.
        if !headers.keys().any(|name| *name == REQUEST_ID || *name == TRACEPARENT) {
            return Self(None);
        }
        let only = |name: &HeaderName| {
            let mut values = headers.get_all(name).into_iter();
            values.next().filter(|_| values.next().is_none())?.to_str().ok()
        };
        Self(Some(Arc::new(Ids {
            request_id: only(&REQUEST_ID).filter(|id| is_request_id(id)).map(String::from),
            traceparent: only(&TRACEPARENT).and_then(traceparent).map(String::from),
        })))
    }

    /// Adds a random UUID as the request id if the caller sent none.
    pub(crate) fn with_request_id(&self) -> Result<Self, getrandom::Error> {
        if self.request_id().is_some() {
            return Ok(self.clone());
        }
        let mut random = [0; 16];
        getrandom::fill(&mut random)?;
        Ok(Self(Some(Arc::new(Ids {
            request_id: Some(uuid::Builder::from_random_bytes(random).into_uuid().to_string()),
            traceparent: self.traceparent().map(String::from),
        }))))
    }

    pub(crate) fn request_id(&self) -> Option<&str> {
        self.0.as_ref()?.request_id.as_deref()
    }

    pub(crate) fn traceparent(&self) -> Option<&str> {
        self.0.as_ref()?.traceparent.as_deref()
    }

    /// Gives the request id back with the reply.
    pub(crate) fn echo(&self, headers: &mut HeaderMap) {
        if let Some(Ok(id)) = self.request_id().map(HeaderValue::from_str) {
            headers.insert(&REQUEST_ID, id);
        }
    }
}

fn is_request_id(text: &str) -> bool {
    (1..=MAX_REQUEST_ID_LEN).contains(&text.len())
        && text.bytes().all(|byte| byte.is_ascii_graphic())
}

/// Returns the four fields of version 00. A later version may add more, which are dropped.
fn traceparent(text: &str) -> Option<&str> {
    let (known, rest) = text.split_at_checked(TRACEPARENT_LEN)?;
    let fields: [&str; 4] = known.split('-').collect::<Vec<_>>().try_into().ok()?;
    let [version, trace, parent, _flags] = fields;
    let is_zero = |id: &str| id.bytes().all(|digit| digit == b'0');
    let valid = fields.map(str::len) == [2, 32, 16, 2]
        && known.bytes().all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f' | b'-'))
        && version != "ff"
        && !is_zero(trace)
        && !is_zero(parent)
        && (rest.is_empty() || (version != "00" && rest.starts_with('-')));
    valid.then_some(known)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "00-0123456789abcdef0123456789abcdef-0123456789abcdef-01";

    fn read(name: &HeaderName, values: &[&str]) -> Trace {
        Trace::of(
            &values
                .iter()
                .map(|value| (name.clone(), HeaderValue::from_bytes(value.as_bytes()).unwrap()))
                .collect(),
        )
    }

    #[test]
    fn a_traceparent_is_kept_only_if_it_is_valid() {
        assert_eq!(read(&TRACEPARENT, &[GOOD]).traceparent(), Some(GOOD));
        let later = GOOD.replacen("00", "01", 1);
        assert_eq!(traceparent(&format!("{later}-more")), Some(&*later));
        assert_eq!(read(&TRACEPARENT, &[GOOD, GOOD]).traceparent(), None);
        for bad in [
            GOOD[1..].into(),
            GOOD.to_uppercase(),
            GOOD.replacen("00", "ff", 1),
            GOOD.replacen("0-0", "-00", 1),
            GOOD.replace("-0123456789abcdef-", "-0000000000000000-"),
            GOOD.replacen(&GOOD[3..35], &"0".repeat(32), 1),
            format!("{GOOD}-more"),
            format!("{later}0"),
        ] {
            assert_eq!(traceparent(&bad), None, "{bad}");
        }
    }

    #[test]
    fn a_request_id_is_short_and_printable() {
        let longest = "x".repeat(128);
        assert_eq!(read(&REQUEST_ID, &[&longest]).request_id(), Some(&*longest));
        for bad in ["", "a b", "a\tb", "é", &"x".repeat(129)] {
            assert_eq!(read(&REQUEST_ID, &[bad]).request_id(), None, "{bad}");
        }
        assert!(read(&http::header::ACCEPT, &["*/*"]).0.is_none());
    }
}
