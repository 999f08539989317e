//! moto, which stands in for AWS KMS.

use std::{net::TcpStream, process::Stdio};

use crate::database::free_port;
use crate::harness::{Home, Process, eventually};

pub(crate) struct Moto {
    /// The variables that point AWS's clients at it, and nowhere else.
    pub(crate) variables: Vec<(&'static str, String)>,
    _process: Process,
    _home: Home,
}

impl Moto {
    pub(crate) fn start() -> Self {
        let (home, port) = (Home::new(), free_port());
        let variables = vec![
            ("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{port}")),
            ("AWS_ACCESS_KEY_ID", "made-up".into()),
            ("AWS_SECRET_ACCESS_KEY", "made-up".into()),
            ("AWS_REGION", "eu-west-1".into()),
            ("AWS_DEFAULT_REGION", "eu-west-1".into()),
            ("AWS_EC2_METADATA_DISABLED", "true".into()),
        ];
        let mut moto = home.command("moto_server");
        moto.args(["-H", "127.0.0.1", "-p", &port.to_string()]).envs(variables.clone());
        let process = Process(moto.stdout(Stdio::null()).stderr(Stdio::null()).spawn().unwrap());
        eventually("moto to listen", || TcpStream::connect(("127.0.0.1", port)).ok());
        Self { variables, _process: process, _home: home }
    }
}
