//! The descriptors of the .proto files.

use std::{collections::BTreeSet, fs, path::Path};

use prost::Message;
use prost_types::FileDescriptorSet;

use super::snapshot::{self, HOW_TO_RECORD};
use crate::harness::{Home, expect};

fn current() -> FileDescriptorSet {
    FileDescriptorSet::decode(lattisign_proto::FILE_DESCRIPTOR_SET).unwrap()
}

fn facts(api: &FileDescriptorSet) -> BTreeSet<String> {
    let mut facts = BTreeSet::new();
    for file in &api.file {
        let mut add = |fact: String| facts.insert(format!("{}.{fact}", file.package()));
        let options = file.options.clone().unwrap_or_default();
        add(format!(
            "{} is the Go package {}, and in Java {}.{} with multiple files {}",
            file.name().rsplit('/').next().unwrap(),
            options.go_package(),
            options.java_package(),
            options.java_outer_classname(),
            options.java_multiple_files(),
        ));
        for message in &file.message_type {
            add(format!("{} is in {}", message.name(), file.name()));
            for field in &message.field {
                let kind = field.type_name.clone().unwrap_or(format!("{:?}", field.r#type()));
                let label = match field.label() {
                    prost_types::field_descriptor_proto::Label::Repeated => "repeated ",
                    _ if field.proto3_optional() => "optional ",
                    _ => "",
                };
                let (message, name, number) = (message.name(), field.name(), field.number());
                add(format!("{message}.{name} = {number} is {label}{kind}"));
            }
        }
        for service in &file.service {
            for method in &service.method {
                let side =
                    |streams, name| format!("{}{name}", if streams { "stream " } else { "" });
                let request = side(method.client_streaming(), method.input_type());
                let reply = side(method.server_streaming(), method.output_type());
                add(format!(
                    "{}/{} takes {request} and gives {reply}",
                    service.name(),
                    method.name()
                ));
            }
        }
    }
    facts
}

#[test]
fn services_keep_their_calls_and_fields() {
    snapshot::check("grpc.txt", &facts(&current()));
}

#[test]
#[ignore = "needs buf"]
fn buf_finds_no_break() {
    let (image, home) = (snapshot::path("grpc.binpb"), Home::new());
    let mut buf = home.command("buf");
    buf.arg("breaking").arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../proto"));
    expect(0, buf.arg("--against").arg(&image));

    // If the recorded image were out of date, `buf` would not notice the removal of a newer field.
    let mut api = current();
    api.file.iter_mut().for_each(|file| file.source_code_info = None);
    if snapshot::is_recording() {
        fs::write(&image, api.encode_to_vec()).unwrap();
    }
    let recorded = FileDescriptorSet::decode(&*fs::read(image).unwrap()).unwrap();
    assert!(recorded == api, "the API has grown: run `{HOW_TO_RECORD}`");
}
