use std::path::Path;

use super::support::{chains, check, key, signed};
use crate::audit::line::{ChainHead, ChainKey};
use crate::audit::record::{Digest, MAX_TEXT_BYTES, Record, STOP, encode};
use crate::audit::report::{AuditReport, Finding};
use crate::audit::verify::{MAX_LINE_BYTES, Verifier, verify};

fn problems(report: &AuditReport) -> Vec<(u64, Finding)> {
    report.problems.listed.iter().map(|(at, finding)| (at.line, *finding)).collect()
}

fn lines<'a>(chain: u8, records: impl IntoIterator<Item = Record<'a>>) -> Vec<String> {
    let mut head = ChainHead::new([chain; 16]);
    let line = |members: &[u8]| {
        let mut line = Vec::new();
        head.append(&key(), members, &mut line);
        String::from_utf8(line).unwrap()
    };
    encode(records).records().map(line).collect()
}

/// Five signatures and a clean end.
fn chain(id: u8) -> Vec<String> {
    lines(id, [signed("caf\u{e9}"); 5].into_iter().chain([Record::by_server(STOP)]))
}

fn rearranged(order: &[usize]) -> Vec<(u64, Finding)> {
    let chain = chain(1);
    problems(&check(&[order.iter().map(|seq| &*chain[seq - 1]).collect::<String>()]))
}

#[test]
fn the_format_is_fixed() {
    // The tag is from `openssl dgst -sha256 -mac HMAC`.
    let expected = concat!(
        r#"{"v":1,"chain":"01010101010101010101010101010101","seq":1,"action":"sign","#,
        r#""prev":"00000000000000000000000000000000","mac":"58fd430e938807060cd74bf1b4b0a980"}"#,
        "\n"
    );
    let mut line = Vec::new();
    ChainHead::new([1; 16]).append(&key(), br#""action":"sign""#, &mut line);
    assert_eq!(str::from_utf8(&line), Ok(expected));

    let record = Record { input: Some(Digest::of(b"abc")), detail: "d", ..signed("k") };
    let members = String::from_utf8(encode([record]).bytes).unwrap();
    let (time, rest) = members.strip_prefix(r#""time":""#).unwrap().split_once("\",").unwrap();
    assert!(humantime::parse_rfc3339(time).is_ok(), "{time}");
    let expected = concat!(
        r#""who":"token:ci","action":"sign","key":"k","version":3,"input":"sha256:ba7816bf8f01cfea"#,
        r#"414140de5dae2223b00361a396177a9cb410ff61f20015ad","outcome":"OK","detail":"d""#
    );
    assert_eq!(rest, expected);
}

#[test]
fn text_stays_text() {
    let text = "a\"}\n{\"v\":1,\"mac\":\"\\\r\x1b[2J\x7f\u{9b}\u{2028}\u{202e}\u{1f511}{";
    let line = lines(1, [Record { who: text, detail: text, ..signed(text) }]).concat();
    assert!(line.trim_end().bytes().all(|byte| byte.is_ascii_graphic()), "{line}");
    let json: serde_json::Value = serde_json::from_str(&line).unwrap();
    assert_eq!([&json["who"], &json["key"], &json["detail"]], [text; 3]);
    assert_eq!(chains(&check(&[line])), [(1, 1, false)]);
}

#[test]
fn the_longest_record_can_be_verified() {
    let text = "\0".repeat(MAX_TEXT_BYTES - 1) + &"\u{e9}".repeat(MAX_LINE_BYTES);
    let input = Some(Digest::Mu([9; 64]));
    let line = lines(1, [Record { who: &text, detail: &text, input, ..signed(&text) }]);
    assert_eq!(chains(&check(&line)), [(1, 1, false)]);
}

#[test]
fn an_edit_of_any_byte_is_found_at_its_line() {
    let chain = chain(1);
    let (file, start) = (chain.concat().into_bytes(), chain[..2].concat().len());
    for (position, flip) in (start..start + chain[2].len() - 1).flat_map(|at| [(at, 1), (at, 32)]) {
        let mut file = file.clone();
        file[position] ^= flip;
        let report = check(&[file]);
        let mut named = report.problems.listed.iter().chain(&report.torn.listed);
        assert!(!report.is_intact() && named.any(|(at, _)| at.line == 3), "{report}");
    }
    let edited = chain.concat().replacen("token:ci", "token:cd", 1);
    assert_eq!(problems(&check(&[edited])), [(1, Finding::Altered)]);
}

#[test]
fn removed_repeated_and_moved_lines_are_found() {
    use Finding::{Missing, OutOfOrder};
    assert_eq!(rearranged(&[1, 2, 3, 4, 5, 6]), []);
    assert_eq!(rearranged(&[1, 2, 5, 6]), [(3, Missing(3, 4))]);
    assert_eq!(rearranged(&[1, 2, 2, 3]), [(3, OutOfOrder { seq: 2, after: 2 })]);
    assert_eq!(rearranged(&[2, 3, 1]), [(3, OutOfOrder { seq: 1, after: 3 })]);
    let swapped = [(2, Missing(2, 2)), (3, OutOfOrder { seq: 2, after: 3 })];
    assert_eq!(rearranged(&[1, 3, 2, 4]), swapped);
}

#[test]
fn a_line_must_follow_from_its_predecessor() {
    let (one, other) = (chain(1), lines(1, [signed("other"); 2]));
    assert_eq!(problems(&check(&[one[0].clone() + &other[1]])), [(2, Finding::Unlinked)]);
    assert_eq!(problems(&check(&[&one[0], &other[1]])), [(1, Finding::Unlinked)]);
}

#[test]
fn a_chain_is_followed_across_files_in_any_order() {
    let files: Vec<_> = chain(1).chunks(2).map(<[String]>::concat).collect();
    assert_eq!(chains(&check(&[&files[2], &files[0], &files[1]])), [(1, 6, true)]);
    let gap = check(&[&files[0], &files[2]]).to_string();
    assert!(gap.starts_with("1:1: records 3 to 4 were removed"), "{gap}");
    let twice = problems(&check(&[&files[0], &files[0]]));
    assert_eq!(twice, [(1, Finding::OutOfOrder { seq: 1, after: 2 })]);

    assert!(!check(&[&files[1]]).is_intact());
    let middle = check(&[&files[1]]).partial();
    assert_eq!(chains(&middle), [(3, 4, false)]);
    assert!(middle.to_string().contains("3 to 4, starts in mid-chain, not closed"), "{middle}");
    assert!(middle.to_string().contains("A cut tail cannot be seen"), "{middle}");
    assert_eq!(problems(&check(&[files[1].replacen("OK", "NO", 1)])), [(1, Finding::Altered)]);
}

#[test]
fn chains_may_be_interleaved() {
    let mixed: String = chain(1).iter().zip(&chain(2)).map(|(a, b)| format!("{a}{b}")).collect();
    assert_eq!(chains(&check(&[mixed])), [(1, 6, true); 2]);
}

#[test]
fn a_kill_may_tear_a_line_anywhere() {
    let (killed, next) = (chain(1), chain(2).concat());
    for (cut, between) in (1..killed[1].len() - 1).flat_map(|cut| [(cut, ""), (cut, "\n")]) {
        let report = check(&[[&killed[0], &killed[1][..cut], between, &next].concat()]);
        assert_eq!((chains(&report), report.torn.count), (vec![(1, 1, false), (1, 6, true)], 1));
    }
    let cut_on_purpose = [&killed[0], &killed[1][..90], "\n", &killed[2]].concat();
    assert_eq!(problems(&check(&[cut_on_purpose])), [(3, Finding::Missing(2, 2))]);
}

#[test]
fn the_way_a_file_was_saved_does_not_matter() {
    let saved = format!("\u{feff}{}", chain(1).concat().replace('\n', "\r\n \r\n"));
    assert_eq!(chains(&check(&[saved.trim_end()])), [(1, 6, true)]);
}

#[test]
fn a_line_may_have_64_kibibytes_with_its_newline() {
    let line = &lines(1, [signed("k")])[0];
    let padded = |length: usize| problems(&check(&[" ".repeat(length - line.len()) + line]));
    assert_eq!(padded(64 << 10), []);
    assert_eq!(padded((64 << 10) + 1), [(1, Finding::TooLong)]);
}

#[test]
fn a_file_that_is_not_a_log_fails() {
    let file =
        ["x".repeat(3 * MAX_LINE_BYTES), "hello".into(), r#"{"v":2}"#.into(), chain(1).concat()];
    let expected = [(1, Finding::TooLong), (2, Finding::NotARecord), (3, Finding::OtherVersion(2))];
    assert_eq!(problems(&check(&[file.join("\n")])), expected);
    assert!(!check(&[""]).is_intact());
    assert!(check(&["x\n".repeat(150)]).to_string().contains("and 50 more"));

    let other_key = ChainKey::new(&[8; 32]);
    let mut verifier = Verifier::new(&other_key);
    verifier.read(Path::new("log"), chain(1).concat().as_bytes()).unwrap();
    assert!(verifier.finish().to_string().ends_with("or from another store?"));
    let missing = verify(Verifier::new(&key()), &["no/such.log"]).unwrap_err().to_string();
    assert!(missing.starts_with("cannot read no/such.log: "), "{missing}");
}
