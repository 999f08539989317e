//! Starts the real binary in a home directory of its own.

use std::fs::{self, File};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Output};
use std::time::{Duration, Instant};

use serde_json::Value;
use tempfile::TempDir;

pub(crate) const BINARY: &str = env!("CARGO_BIN_EXE_lattisign");

/// Long enough that only a hung server reaches it.
const WAIT_TIMEOUT: Duration = Duration::from_secs(120);

pub(crate) fn eventually<T>(what: &str, mut check: impl FnMut() -> Option<T>) -> T {
    let started = Instant::now();
    loop {
        if let Some(found) = check() {
            return found;
        }
        assert!(started.elapsed() < WAIT_TIMEOUT, "gave up waiting for {what}");
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// Like [`eventually`], for a condition that needs an asynchronous call.
pub(crate) async fn until(what: &str, mut holds: impl AsyncFnMut() -> bool) {
    let started = Instant::now();
    while !holds().await {
        assert!(started.elapsed() < WAIT_TIMEOUT, "gave up waiting for {what}");
        tokio::time::sleep(Duration::from_millis(20)).await;
    }
}

pub(crate) struct Home {
    directory: TempDir,
    /// Passed to every command as `LATTISIGN_DATABASE_URL`.
    pub(crate) database_url: Option<String>,
}

impl Home {
    pub(crate) fn new() -> Self {
        Self { directory: TempDir::new().unwrap(), database_url: None }
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub(crate) fn data(&self, name: &str) -> PathBuf {
        let data_home =
            if cfg!(target_os = "macos") { "Library/Application Support" } else { ".local/share" };
        self.path(data_home).join("lattisign").join(name)
    }

    pub(crate) fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    pub(crate) fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    /// Copies a file into the data directory.
    pub(crate) fn install(&self, file: &Path, name: &str) {
        fs::create_dir_all(self.data("")).unwrap();
        fs::copy(file, self.data(name)).unwrap();
    }

    /// Prepares a program that sees this home directory and none of the developer's settings.
    pub(crate) fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command.env_clear().env("HOME", self.directory.path()).current_dir(self.directory.path());
        command.env("PATH", std::env::var_os("PATH").unwrap());
        command.envs(self.database_url.iter().map(|url| ("LATTISIGN_DATABASE_URL", url)));
        command
    }

    /// Prepares `lattisign` with these space-separated arguments.
    pub(crate) fn lattisign(&self, arguments: &str) -> Command {
        let mut command = self.command(BINARY);
        command.args(arguments.split_whitespace());
        command
    }

    pub(crate) fn serve(self, flags: &str) -> Server {
        let command = self.serve_command(flags);
        self.launch(command)
    }

    pub(crate) fn serve_command(&self, flags: &str) -> Command {
        let mut command = self.lattisign(&format!("serve {flags}"));
        command.env("LATTISIGN_LISTEN", "127.0.0.1:0");
        command
    }

    pub(crate) fn launch(self, command: Command) -> Server {
        let mut process = self.spawn(command);
        let started = eventually("the server to listen", || {
            let log = self.log();
            assert!(process.0.try_wait().unwrap().is_none(), "the server ended: {}", self.log());
            let mut lines = log.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok());
            lines.find(|line| line["message"] == "listening")
        });
        let token = fs::read_to_string(self.data("admin.token")).ok();
        Server {
            process,
            address: started["address"].as_str().unwrap().into(),
            token: token.map(|token| token.trim().into()),
            headers: Vec::new(),
            started,
            home: self,
        }
    }

    /// Starts a server whose files cannot grow past `blocks` of 512 bytes, as on a full disk.
    pub(crate) fn serve_with_file_limit(self, blocks: u32, flags: &str) -> Server {
        let mut limited = self.command("sh");
        let serve = format!("serve --listen 127.0.0.1:0 {flags}");
        limited.args(["-c", &format!("ulimit -f {blocks}; exec \"$0\" {serve}"), BINARY]);
        self.launch(limited)
    }

    /// Checks that `serve` refuses to start, and returns its error message.
    pub(crate) fn refusal(&self, flags: &str) -> String {
        // This process gets its own log, because a server may be running in the same home.
        let log = self.path("refusal");
        let mut command = self.serve_command(flags);
        let mut process = Process(command.stderr(File::create(&log).unwrap()).spawn().unwrap());
        assert_eq!(process.wait().code(), Some(2));
        fs::read_to_string(log).unwrap()
    }

    pub(crate) fn log(&self) -> String {
        self.read("stderr")
    }

    fn spawn(&self, mut command: Command) -> Process {
        let file = |name| File::create(self.path(name)).unwrap();
        Process(command.stdout(file("stdout")).stderr(file("stderr")).spawn().unwrap())
    }
}

pub(crate) struct Process(pub(crate) Child);

impl Process {
    fn wait(&mut self) -> ExitStatus {
        eventually("the server to end", || self.0.try_wait().unwrap())
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

pub(crate) struct Server {
    process: Process,
    pub(crate) home: Home,
    pub(crate) address: String,
    /// The token that is sent with every call. It starts as the admin token.
    pub(crate) token: Option<String>,
    /// Extra headers that are sent with every call.
    pub(crate) headers: Vec<(&'static str, String)>,
    /// The server's "listening" log line.
    pub(crate) started: Value,
}

impl Server {
    pub(crate) fn start(flags: &str) -> Self {
        Home::new().serve(flags)
    }

    pub(crate) fn client(&self, arguments: &str) -> Command {
        let mut command = self.home.lattisign(arguments);
        command.env("LATTISIGN_SERVER", format!("http://{}", self.address));
        command
    }

    pub(crate) fn id(&self) -> u32 {
        self.process.0.id()
    }

    pub(crate) fn send_sigterm(&self) {
        self.signal("TERM");
    }

    pub(crate) fn signal(&self, name: &str) {
        let kill = format!("kill -{name} {}", self.id());
        expect(0, Command::new("sh").args(["-c", &kill]));
    }

    pub(crate) fn wait_for_clean_exit(mut self) -> Home {
        assert!(self.process.wait().success(), "{}", self.home.log());
        self.home
    }

    pub(crate) fn wait(mut self) -> ExitStatus {
        self.process.wait()
    }

    pub(crate) fn stop(self) -> Home {
        self.send_sigterm();
        self.wait_for_clean_exit()
    }

    pub(crate) fn kill(self) -> Home {
        drop(self.process);
        self.home
    }
}

/// Checks the exit status. Returns standard error for status 2, and otherwise standard output.
#[track_caller]
pub(crate) fn expect(code: i32, command: &mut Command) -> String {
    let program = command.get_program().to_owned();
    let Output { status, stdout, stderr } =
        command.output().unwrap_or_else(|error| panic!("cannot run {program:?}: {error}"));
    let [stdout, stderr] = [stdout, stderr].map(|bytes| String::from_utf8(bytes).unwrap());
    assert_eq!(status.code(), Some(code), "{command:?}\n{stdout}\n{stderr}");
    if code == 2 { stderr } else { stdout }
}

pub(crate) fn manual(page: &str) -> String {
    fs::read_to_string(Path::new(env!("CARGO_MANIFEST_DIR")).join("../../docs").join(page)).unwrap()
}

#[track_caller]
pub(crate) fn assert_mentions(text: &str, expected: &str) {
    assert!(text.contains(expected), "{expected:?} is not in {text:?}");
}
