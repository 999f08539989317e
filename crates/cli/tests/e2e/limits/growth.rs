//! Prints the manual's table of what an input costs at a usual size and at ten times that.

use std::process::Stdio;
use std::time::Duration;

use serde_json::{Map, Value, json};

use super::*;
use crate::api::{Rpc::CreateKey, Via::Http, base64};
use crate::harness::expect;

/// The kernel counts CPU time in ticks of 10 ms, so a request is sent this many times.
const REPEATS: u32 = 20;

struct Cost {
    milliseconds: f64,
    mebibytes: f64,
}

fn cpu_milliseconds(process: u32) -> f64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    let user_and_system = stat.rsplit_once(") ").unwrap().1.split(' ').skip(11).take(2);
    user_and_system.map(|ticks| ticks.parse::<f64>().unwrap() * 10.0).sum()
}

/// Measures a request on a fresh server, after warming it up with the smallest such request.
async fn request_cost(path: &str, body: fn(usize) -> Value, size: usize) -> Cost {
    let server = capped("");
    server.ok(Http, CreateKey, json!({"name": "jwt", "purpose": "jwt"})).await;
    let send = async |body: &str| assert_eq!(server.http("POST", path, body).await.status, 200);
    send(&body(1).to_string()).await;
    let body = body(size).to_string();
    let (peak, time) = (server.mebibytes("VmHWM"), cpu_milliseconds(server.id()));
    send(&body).await;
    let mebibytes = server.mebibytes("VmHWM") - peak;
    for _ in 1..REPEATS {
        send(&body).await;
    }
    Cost { milliseconds: (cpu_milliseconds(server.id()) - time) / f64::from(REPEATS), mebibytes }
}

fn command_cost(server: &Server, arguments: &str, status: i32, file_mebibytes: u64) -> Cost {
    let file = std::fs::File::create(server.home.path("file")).unwrap();
    file.set_len(file_mebibytes << 20).unwrap();
    let mut child = server.client(arguments).stdout(Stdio::null()).spawn().unwrap();
    let mut mebibytes = 0.0;
    // Until its parent waits for it, an exited process still reports its CPU time, but no memory.
    while let Some(peak) = mebibytes_of(child.id(), "VmHWM") {
        mebibytes = peak;
        std::thread::sleep(Duration::from_millis(1));
    }
    let milliseconds = cpu_milliseconds(child.id());
    assert_eq!(child.wait().unwrap().code(), Some(status), "{arguments}");
    Cost { milliseconds, mebibytes }
}

fn print_row(input: &str, costs: &[Cost; 2]) {
    let cell = |cost: &Cost| format!("{:.0} ms, {:.1} MiB", cost.milliseconds, cost.mebibytes);
    println!("| {input} | {} | {} |", cell(&costs[0]), cell(&costs[1]));
}

#[tokio::test]
#[ignore = "measures for the manual"]
async fn ten_times_the_input_takes_bounded_memory() {
    let message: fn(usize) -> Value = |bytes| json!({"message": base64(vec![1; bytes])});
    let batch = |items| json!({"requests": vec![json!({"key": "default", "message": ""}); items]});
    let transit = |items| json!({"batch_input": vec![json!({"input": ""}); items]});
    let claims = |count: usize| {
        let claims: Map<_, _> =
            (0..count).map(|number| (format!("c{number}"), number.into())).collect();
        json!({"claims": claims, "ttl_seconds": 60})
    };
    for (input, path, body, size) in [
        ("A message of 400 kB", "/v1/keys/default/sign", message, 400_000),
        ("A batch of 50", "/v1/sign-batch", batch, 50),
        ("A Transit batch of 50", "/v1/transit/sign/default", transit, 50),
        ("A JWT with 300 claims", "/v1/keys/jwt/jwt", claims, 300),
    ] {
        let costs =
            [request_cost(path, body, size).await, request_cost(path, body, 10 * size).await];
        print_row(input, &costs);
        assert!(costs[1].mebibytes < 64.0, "{input}");
    }

    let server = capped("");
    let run = |arguments| expect(0, &mut server.client(arguments));
    run("key create whole --algorithm Dilithium3");
    run("key public whole --out whole.pub");
    server.home.write("other", "The signature of another file takes as long to check.");
    run("sign other --key whole");
    let verify = "verify file --public-key whole.pub --algorithm Dilithium3 --signature other.sig";
    let holding = "`lattisign verify --public-key` of 20 MiB with Dilithium3, which holds the file";
    for (input, arguments, status, copies) in
        [("`lattisign sign` of 20 MiB", "sign file", 0, 0.0), (holding, verify, 1, 1.0)]
    {
        let costs = [20, 200].map(|size| command_cost(&server, arguments, status, size));
        print_row(input, &costs);
        assert!(costs[1].mebibytes < 100.0 + copies * 200.0, "{input}");
    }
}
