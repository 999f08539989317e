//! A field of JSON text, which a JSON body holds as the value itself. The text is never
//! interpreted here, so its numbers stay exactly as they were written.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::value::RawValue;

pub(crate) fn serialize<S: Serializer>(text: &str, serializer: S) -> Result<S::Ok, S::Error> {
    match serde_json::from_str::<&RawValue>(if text.is_empty() { "{}" } else { text }) {
        Ok(value) => value.serialize(serializer),
        // Only a client can have set invalid JSON. It is sent as a string, and the server then
        // reports what is wrong.
        Err(_) => serializer.serialize_str(text),
    }
}

pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<String, D::Error> {
    let value = Option::<Box<RawValue>>::deserialize(deserializer)?;
    let text: String = value.map(|value| Box::<str>::from(value).into()).unwrap_or_default();
    // To proto3's JSON the field is a string, so it writes the object's text in quotes.
    let unquoted = serde_json::from_str::<String>(&text).ok();
    Ok(unquoted
        .filter(|text| text.is_empty() || text.trim_start().starts_with('{'))
        .unwrap_or(text))
}
