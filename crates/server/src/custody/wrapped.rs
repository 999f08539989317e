//! The file of a wrapped master key. It has several lines, so no release takes it for a plain key.

use base64ct::{Base64, Encoding};

const FIRST_WORDS: &str = "lattisign wrapped master key";

pub(crate) struct WrappedKey {
    pub(crate) uri: String,
    /// The master key's id. It tells which file is wanted, with no call to its keeper.
    pub(crate) id: Vec<u8>,
    pub(crate) ciphertext: Vec<u8>,
}

impl WrappedKey {
    /// Returns `None` if the text is not meant as a wrapped key.
    pub(crate) fn parse(text: &str) -> Option<Result<Self, &'static str>> {
        let mut lines = text.strip_prefix(FIRST_WORDS)?.lines().map(str::trim);
        if lines.next() != Some("1") {
            return Some(Err("is damaged, or needs a newer lattisign"));
        }
        let mut lines = lines.filter(|line| !line.is_empty());
        let mut read = || {
            let mut field = |name| lines.next()?.strip_prefix(name).map(str::trim);
            let uri = field("with:").filter(|uri| !uri.contains(char::is_control))?.into();
            let id = hex::decode(field("id:")?).ok()?;
            let ciphertext = Base64::decode_vec(field("key:")?).ok()?;
            lines.next().is_none().then_some(Self { uri, id, ciphertext })
        };
        Some(read().ok_or("is damaged: it needs the lines `with:`, `id:` and `key:`, and no other"))
    }

    pub(crate) fn to_text(&self) -> String {
        let (id, key) = (hex::encode(&self.id), Base64::encode_string(&self.ciphertext));
        format!("{FIRST_WORDS} 1\nwith: {}\nid: {id}\nkey: {key}\n", self.uri)
    }
}

#[test]
fn a_file_opens_as_editors_save_it_and_not_when_it_is_cut() {
    let key = WrappedKey { uri: "hashivault://k".into(), id: vec![1; 16], ciphertext: vec![2; 40] };
    let text = key.to_text();
    let saved = WrappedKey::parse(&text.replace('\n', " \r\n\r\n")).unwrap().unwrap();
    assert_eq!(saved.to_text(), text);
    for damaged in [&text[..text.len() - 2], &text.replace("key 1", "key 2"), &text.repeat(2)] {
        assert!(WrappedKey::parse(damaged).unwrap().is_err());
    }
    assert!(WrappedKey::parse("lsm_plain").is_none());
}
