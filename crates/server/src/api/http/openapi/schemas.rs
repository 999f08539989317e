//! The messages as schemas, by the rules of `lattisign_proto::json`.

use std::collections::HashMap;

use prost::Message;
use prost_types::field_descriptor_proto::{Label, Type};
use prost_types::{FieldDescriptorProto, FileDescriptorProto, FileDescriptorSet};
use serde_json::{Map, Value, json};

// The field numbers by which descriptor.proto locates a comment.
const MESSAGES_OF_FILE: i32 = 4;
const SERVICES_OF_FILE: i32 = 6;
const MEMBERS: i32 = 2;

#[derive(Clone)]
pub(super) struct Rpc {
    pub(super) service: String,
    pub(super) comment: String,
    pub(super) request: String,
    pub(super) reply: String,
}

struct MessageInfo {
    comment: String,
    fields: Vec<(FieldDescriptorProto, String)>,
}

#[derive(Default)]
pub(super) struct Schemas {
    rpcs: HashMap<String, Rpc>,
    messages: HashMap<String, MessageInfo>,
    /// The schemas that the document refers to.
    components: Map<String, Value>,
}

impl Schemas {
    pub(super) fn new() -> Self {
        let api = FileDescriptorSet::decode(lattisign_proto::FILE_DESCRIPTOR_SET);
        let mut schemas = Self::default();
        for file in &api.expect("the descriptors are valid").file {
            for (index, message) in (0..).zip(&file.message_type) {
                let fields = (0..).zip(&message.field).map(|(member, field)| {
                    (field.clone(), comment(file, &[MESSAGES_OF_FILE, index, MEMBERS, member]))
                });
                let comment = comment(file, &[MESSAGES_OF_FILE, index]);
                let info = MessageInfo { comment, fields: fields.collect() };
                schemas.messages.insert(message.name().into(), info);
            }
            for (index, service) in (0..).zip(&file.service) {
                for (member, method) in (0..).zip(&service.method) {
                    let rpc = Rpc {
                        service: service.name().into(),
                        comment: comment(file, &[SERVICES_OF_FILE, index, MEMBERS, member]),
                        request: short_name(method.input_type()).into(),
                        reply: short_name(method.output_type()).into(),
                    };
                    schemas.rpcs.insert(method.name().into(), rpc);
                }
            }
        }
        schemas
    }

    pub(super) fn rpc(&self, name: &str) -> Rpc {
        self.rpcs[name].clone()
    }

    pub(super) fn comment(&self, message: &str) -> String {
        self.messages[message].comment.clone()
    }

    pub(super) fn into_components(self) -> Map<String, Value> {
        self.components
    }

    /// Refers to a message, or to a request without the field that its route has in the path.
    pub(super) fn reference(&mut self, message: &str, in_path: Option<&str>) -> Value {
        let name =
            if in_path.is_some() { message.replace("Request", "Body") } else { message.into() };
        let properties = self.fields(message, in_path);
        let mut schema = json!({"type": "object", "description": self.comment(message)});
        let fields = self.messages[message].fields.iter().map(|(field, _)| field);
        let always = fields.filter(|field| !field.proto3_optional()).map(|field| field.name());
        let always: Vec<_> = always.filter(|name| *name != "error").collect();
        if message.ends_with("Request") {
            schema["additionalProperties"] = false.into();
        } else if properties.contains_key("error") {
            schema["oneOf"] = json!([{"required": always}, {"required": ["error"]}]);
        } else {
            schema["required"] = always.into();
        }
        schema["properties"] = properties.into();
        self.components.insert(name.clone(), schema);
        json!({"$ref": format!("#/components/schemas/{name}")})
    }

    pub(super) fn fields(&mut self, message: &str, except: Option<&str>) -> Map<String, Value> {
        let fields = self.messages[message].fields.clone().into_iter();
        let wanted = fields.filter(|(field, _)| Some(field.name()) != except);
        wanted.map(|(field, comment)| (field.name().into(), self.field(&field, comment))).collect()
    }

    fn field(&mut self, field: &FieldDescriptorProto, comment: String) -> Value {
        let one = match field.r#type() {
            Type::String if field.name() == "claims" => {
                json!({"type": "object", "additionalProperties": true})
            }
            Type::String => json!({"type": "string"}),
            Type::Bytes => json!({"type": "string", "format": "byte"}),
            Type::Bool => json!({"type": "boolean"}),
            Type::Double => json!({"type": "number", "format": "double"}),
            Type::Int64 => json!({"type": "integer", "format": "int64"}),
            Type::Uint32 => {
                json!({"type": "integer", "format": "int64", "minimum": 0, "maximum": u32::MAX})
            }
            Type::Message => self.reference(short_name(field.type_name()), None),
            other => unreachable!("no message of an HTTP route has a field of type {other:?}"),
        };
        let mut schema = match (field.label(), field.r#type()) {
            (Label::Repeated, _) => json!({"type": "array", "items": one}),
            // OpenAPI ignores the siblings of a reference, so the description needs this wrapper.
            (_, Type::Message) => json!({"allOf": [one]}),
            _ => one,
        };
        if field.name() == "requests" {
            schema["maxItems"] = lattisign_proto::MAX_BATCH_ITEMS.into();
        }
        schema["description"] = comment.into();
        schema
    }
}

fn short_name(full: &str) -> &str {
    full.trim_start_matches(".lattisign.v1.")
}

fn comment(file: &FileDescriptorProto, path: &[i32]) -> String {
    let mut locations = file.source_code_info.iter().flat_map(|info| &info.location);
    let text = locations
        .find(|location| location.path == path)
        .map_or("", |found| found.leading_comments());
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
