use base64_simd::URL_SAFE_NO_PAD;

use super::{JwtError::*, *};

const ALGORITHM: fn(&str) -> bool = |alg| alg == "ML-DSA-44";

fn token(header: &str, payload: &str) -> String {
    [header, payload, "sig"].map(|part| URL_SAFE_NO_PAD.encode_to_string(part)).join(".")
}

fn error(
    claims: &str,
    issuer: Option<&str>,
    audience: Option<&str>,
    leeway: u32,
) -> Option<JwtError> {
    let expected = Expectations {
        issuer: issuer.map(String::from),
        audience: audience.map(String::from),
        leeway_seconds: leeway,
    };
    let token = Unverified::parse(&token(r#"{"alg":"ML-DSA-44"}"#, claims), ALGORITHM).unwrap();
    token.claims(&expected, 100.0).err()
}

#[test]
fn a_payload_is_the_callers_text() {
    for (claims, ttl, expected) in [
        ("", 5, r#"{"exp":105}"#),
        (" { }\r\n", 5, r#"{ "exp":105}"#),
        (r#"{"n":1.10,"o":{"exp":1e999}}"#, 5, r#"{"n":1.10,"o":{"exp":1e999},"exp":105}"#),
        (r#"{"\u0065xp":1.5}"#, 0, r#"{"\u0065xp":1.5}"#),
    ] {
        assert_eq!(payload(claims, ttl, 100).unwrap(), expected);
    }
}

#[test]
fn claims_that_readers_could_differ_on_are_not_signed() {
    for (claims, ttl, cause) in [
        ("{}", 0, "must expire"),
        (r#"{"exp":1}"#, 5, "not both"),
        (r#"{"exp":null}"#, 5, "`exp` must be a number"),
        (r#"{"exp":"1"}"#, 0, "`exp` must be a number"),
        (r#"{"exp":1e999}"#, 0, "`exp` must be a number"),
        (r#"{"nbf":[]}"#, 5, "`nbf` must be a number"),
        (r#"{"sub":"a","s\u0075b":"b"}"#, 5, "`sub` is repeated"),
        ("[]", 5, "a JSON object"),
        (r#""{}""#, 5, "a JSON object"),
        ("{}{}", 5, "trailing"),
        ("{", 5, "bad `claims`"),
    ] {
        let message = payload(claims, ttl, 100).unwrap_err().message();
        assert!(message.contains(cause), "{claims}: {message}");
    }
}

#[test]
fn the_header_must_agree_with_the_key() {
    for (header, expected) in [
        (r#"{"alg":"ML-DSA-44","jku":"x","typ":"at+jwt"}"#, None),
        (r#"{"alg":"none"}"#, Some(Algorithm)),
        (r#"{"alg":"ml-dsa-44"}"#, Some(Algorithm)),
        (r#"{"alg":"ML-DSA-65"}"#, Some(Algorithm)),
        ("{}", Some(Algorithm)),
        (r#"{"alg":"ML-DSA-44","crit":["b64"],"b64":false}"#, Some(CriticalHeader)),
        (r#"{"alg":"none","alg":"ML-DSA-44"}"#, Some(Malformed)),
        (r#"{"alg":"ML-DSA-44","kid":1}"#, Some(Malformed)),
        (r#"["ML-DSA-44"]"#, Some(Malformed)),
    ] {
        assert_eq!(Unverified::parse(&token(header, "{}"), ALGORITHM).err(), expected, "{header}");
    }
}

#[test]
fn a_token_has_one_spelling() {
    let good = token(r#"{"alg":"ML-DSA-44"}"#, "{}");
    let parse = |token: &str| Unverified::parse(token, ALGORITHM).err();
    assert_eq!(parse(&format!("{good}AA")), None);
    for end in ["AB", "AA==", "A", ".", ".AA", "\n", "+AAA"] {
        assert_eq!(parse(&format!("{good}{end}")), Some(Malformed), "{end}");
    }
    assert_eq!(["", ".", "e30.e30"].map(parse), [Some(Malformed); 3]);
}

#[test]
fn times_hold_to_the_second() {
    for (claims, leeway, expected) in [
        (r#"{"exp":100.5}"#, 0, None),
        (r#"{"exp":100}"#, 0, Some(Expired)),
        (r#"{"exp":91}"#, 10, None),
        (r#"{"exp":90}"#, 10, Some(Expired)),
        (r#"{"exp":200,"nbf":100}"#, 0, None),
        (r#"{"exp":200,"nbf":101}"#, 0, Some(NotYetValid)),
        (r#"{"exp":200,"nbf":110}"#, 10, None),
        ("{}", 0, Some(NoExpiry)),
        (r#"{"exp":"200"}"#, 0, Some(Malformed)),
        (r#"{"exp":200,"nbf":null}"#, 0, Some(Malformed)),
        (r#"{"exp":1,"exp":200}"#, 0, Some(Malformed)),
        ("200", 0, Some(Malformed)),
    ] {
        assert_eq!(error(claims, None, None, leeway), expected, "{claims}");
    }
}

#[test]
fn issuer_and_audience_match_exactly_when_asked() {
    for (more, issuer, audience, expected) in [
        (r#""iss":1,"aud":2"#, None, None, None),
        (r#""iss":"i","aud":"a""#, Some("i"), Some("a"), None),
        (r#""aud":["b","a"]"#, None, Some("a"), None),
        (r#""iss":"I""#, Some("i"), None, Some(Issuer)),
        (r#""iss":["i"]"#, Some("i"), None, Some(Issuer)),
        (r#""iss":"i""#, Some(""), None, Some(Issuer)),
        (r#""aud":"ab""#, None, Some("a"), Some(Audience)),
        (r#""aud":[]"#, None, Some("a"), Some(Audience)),
        (r#""iss":"i""#, Some("i"), Some("a"), Some(Audience)),
    ] {
        assert_eq!(
            error(&format!(r#"{{"exp":200,{more}}}"#), issuer, audience, 0),
            expected,
            "{more}"
        );
    }
}
