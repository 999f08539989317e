//! `lattisign ssh-agent`, through its socket.

use std::fs::{self, File};
use std::io::{Read, Write};
use std::os::unix::{fs::PermissionsExt, net::UnixStream};
use std::process::Stdio;

use crate::api::bytes;
use crate::harness::{Process, Server, assert_mentions, eventually};

fn start(server: &Server, flags: &str) -> (Process, UnixStream) {
    let mut command = server.client(&format!("ssh-agent --socket agent {flags}"));
    command.stdout(Stdio::null()).stderr(File::create(server.home.path("agent.log")).unwrap());
    let process = Process(command.spawn().unwrap());
    (process, eventually("the agent", || UnixStream::connect(server.home.path("agent")).ok()))
}

fn strings(parts: &[&[u8]]) -> Vec<u8> {
    parts.iter().flat_map(|part| [&(part.len() as u32).to_be_bytes(), *part].concat()).collect()
}

fn ask(socket: &mut UnixStream, message: &[u8]) -> Vec<u8> {
    socket.write_all(&strings(&[message])).unwrap();
    let mut length = [0; 4];
    socket.read_exact(&mut length).unwrap();
    let mut reply = vec![0; u32::from_be_bytes(length) as usize];
    socket.read_exact(&mut reply).unwrap();
    reply
}

#[test]
fn the_agent_signs_only_signature_files_and_the_logins_that_it_may() {
    let server = Server::start("--audit-log audit");
    server.run(0, "key create k --algorithm MLDSA44-Ed25519-SHA512");
    server.run(0, "key create other --algorithm Ed25519");
    let blob = |name| {
        bytes(&server.run(0, &format!("key public {name} --format ssh")).split(' ').nth(1).into())
    };
    let (key, other) = (blob("k"), blob("other"));
    let sign = |key: &[u8], data: &[u8]| [&[13][..], &strings(&[key, data]), &[0; 4]].concat();
    let file = [&b"SSHSIG"[..], &strings(&[b"git", b"", b"sha512", &[7; 64]])].concat();
    let method = strings(&[b"ada", b"ssh-connection", b"publickey"]);
    let login =
        [strings(&[&[1; 32]]), vec![50], method, vec![1], strings(&[b"type", &key])].concat();

    let (agent, mut socket) = start(&server, "--key k");
    let mode = fs::metadata(server.home.path("agent")).unwrap().permissions().mode();
    assert_eq!(mode & 0o777, 0o600);
    // The key is listed under both names of its type.
    assert_eq!(ask(&mut socket, &[11])[..5], [12, 0, 0, 0, 2]);
    assert_eq!(ask(&mut socket, &sign(&key, &file))[0], 14);
    assert_eq!(server.last_audited()["note"], "ssh-agent namespace=git");
    for (message, cause) in [
        (sign(&key, b"a release"), "neither SSHSIG nor a login"),
        (sign(&key, &[&file[..], b"more"].concat()), "malformed"),
        (sign(&key, &login), "--allow-login"),
        (sign(&other, &file), "not the current version"),
        (vec![13, 0, 0], "malformed"),
        (vec![17], "only lists its keys and signs"),
        (vec![], "only lists its keys and signs"),
    ] {
        assert_eq!(ask(&mut socket, &message), [5]);
        assert_mentions(server.home.read("agent.log").lines().last().unwrap(), cause);
    }
    socket.write_all(&[0xff; 4]).unwrap();
    assert_eq!(socket.read(&mut [0]).unwrap(), 0);
    assert_mentions(&server.run(2, "ssh-agent --socket agent --key k"), "in use");
    assert_mentions(&server.run(2, "ssh-agent --socket new --key default"), "no key type");

    // A killed agent leaves its socket behind.
    drop(agent);
    let (_agent, mut socket) = start(&server, "--key k --key other --allow-login");
    assert_eq!(ask(&mut socket, &sign(&key, &login))[0], 14);
    assert_eq!(server.last_audited()["note"], "ssh-agent login=ada");
    assert_eq!(ask(&mut socket, &sign(&other, &login)), [5]);
    server.run(0, "key disable k");
    assert_eq!(ask(&mut socket, &[11])[..5], [12, 0, 0, 0, 1]);
}

#[test]
#[ignore = "needs bash and OpenSSH"]
fn ssh_keygen_signs_with_each_classical_key() {
    let server = Server::start("");
    let names = ["Ed25519", "ECDSA-P256", "ECDSA-P384", "ECDSA-P521", "RSA-2048"];
    for name in names {
        server.run(0, &format!("key create {name} --algorithm {name}"));
    }
    let names = names.join(" ");
    let _agent = start(&server, &format!("--key {names}"));
    server.shell(&format!(
        r#"
        for name in {names}; do
            lattisign key public $name --format ssh > $name.pub
            SSH_AUTH_SOCK=agent ssh-keygen -Y sign -U -f $name.pub -n file $name.pub
            ssh-keygen -Y check-novalidate -n file -s $name.pub.sig < $name.pub
            lattisign verify $name.pub --key $name
        done
        "#
    ));
}
