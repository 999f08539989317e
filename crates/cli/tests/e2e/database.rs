//! A temporary PostgreSQL cluster, and direct SQL access to a server's store.

use std::fs;
use std::os::unix::fs::{MetadataExt, chown};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::atomic::{AtomicU32, Ordering};

use sqlx::{AssertSqlSafe, Connection, PgConnection, SqliteConnection};
use tempfile::TempDir;

use crate::harness::{Home, expect};

pub(crate) struct Cluster {
    directory: TempDir,
    programs: PathBuf,
    /// The user to run as, if the tests run as root, which PostgreSQL refuses.
    user: Option<u32>,
    pub(crate) port: u16,
    secrets: Home,
}

impl Cluster {
    pub(crate) fn start() -> Self {
        let cluster = Self::prepare();
        cluster.resume();
        cluster
    }

    /// Creates a cluster without starting it.
    pub(crate) fn prepare() -> Self {
        let directory = TempDir::new().unwrap();
        let is_root = directory.path().metadata().unwrap().uid() == 0;
        let user = is_root.then(|| expect(0, Command::new("id").args(["-u", "nobody"])));
        let user = user.map(|id| id.trim().parse().unwrap());
        chown(directory.path(), user, None).unwrap();
        // Without pg_config the directory is empty, so the programs are looked up on PATH.
        let programs = Command::new("pg_config").arg("--bindir").output();
        let programs = programs.map(|found| String::from_utf8(found.stdout).unwrap());
        let programs = programs.unwrap_or_default().trim().into();
        let cluster = Self { directory, programs, user, port: free_port(), secrets: Home::new() };
        expect(0, &mut cluster.secrets.lattisign("init --out ."));
        let options = "--no-sync --no-locale --encoding UTF8 --auth trust --username lattisign";
        expect(0, cluster.program("initdb").args(options.split(' ')));
        cluster.configure(&format!(
            "port = {}\nlisten_addresses = '127.0.0.1'\nunix_socket_directories = ''\n\
             shared_buffers = 8MB\n",
            cluster.port
        ));
        cluster
    }

    pub(crate) fn configure(&self, settings: &str) {
        let path = self.path("data/postgresql.conf");
        fs::write(&path, fs::read_to_string(&path).unwrap() + settings).unwrap();
    }

    /// Copies a file to where the cluster can read it.
    pub(crate) fn adopt(&self, file: &Path, name: &str) {
        fs::copy(file, self.path(name)).unwrap();
        chown(self.path(name), self.user, None).unwrap();
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    /// Makes a replica's home directory, with the secrets that all replicas share.
    pub(crate) fn home(&self) -> Home {
        let mut home = Home::new();
        home.database_url = Some(url_at(self.port));
        for name in ["master.key", "admin.token"] {
            home.install(&self.secrets.path(name), name);
        }
        home
    }

    pub(crate) fn resume(&self) {
        expect(0, self.program("pg_ctl").args(["start", "--wait", "--log", "log"]));
    }

    /// Stops the cluster at once, as a crash would.
    pub(crate) fn halt(&self) {
        expect(0, self.program("pg_ctl").args(["stop", "--wait", "--mode", "immediate"]));
    }

    /// Starts a streaming standby of this cluster.
    pub(crate) fn standby(&self) -> Self {
        let standby = Self::prepare();
        fs::remove_dir_all(standby.path("data")).unwrap();
        let copy = ["--write-recovery-conf", "--no-sync", "--checkpoint=fast", "--pgdata=data"];
        expect(0, standby.program("pg_basebackup").args(copy).args(["-d", &url_at(self.port)]));
        standby.configure(&format!("port = {}\n", standby.port));
        standby.resume();
        standby
    }

    /// Prepares one of PostgreSQL's programs, or any other by its absolute path.
    pub(crate) fn program(&self, name: &str) -> Command {
        let mut command = Command::new(self.programs.join(name));
        command.env_clear().env("PATH", std::env::var_os("PATH").unwrap());
        command.env("PGDATA", self.path("data")).current_dir(self.directory.path());
        if let Some(user) = self.user {
            command.uid(user);
        }
        command
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        let _ = self.program("pg_ctl").args(["stop", "--wait", "--mode", "immediate"]).output();
    }
}

pub(crate) fn url_at(port: u16) -> String {
    format!("postgres://lattisign@127.0.0.1:{port}/postgres")
}

/// Finds a free port below the ephemeral range, so that it is still free after a restart.
pub(crate) fn free_port() -> u16 {
    static NEXT: AtomicU32 = AtomicU32::new(0);
    let next =
        || 20_000 + (std::process::id() * 64 + NEXT.fetch_add(1, Ordering::Relaxed)) % 12_000;
    let mut candidates = (0..100).map(|_| next() as u16);
    candidates.find(|port| std::net::TcpListener::bind(("127.0.0.1", *port)).is_ok()).unwrap()
}

impl Home {
    /// Runs the statements, and returns the first column of what they select, which must be text.
    pub(crate) async fn sql(&self, statements: &str) -> Vec<String> {
        macro_rules! run {
            ($connection:ty, $url:expr) => {{
                let mut connection = <$connection>::connect($url).await.unwrap();
                let rows =
                    sqlx::raw_sql(AssertSqlSafe(statements)).fetch_all(&mut connection).await;
                connection.close().await.unwrap();
                rows.unwrap().iter().map(|row| sqlx::Row::get(row, 0)).collect()
            }};
        }
        match &self.database_url {
            Some(url) => run!(PgConnection, url),
            None => run!(SqliteConnection, self.data("lattisign.db").to_str().unwrap()),
        }
    }
}
