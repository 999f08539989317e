//! The parameters of `--database-url` and their environment variables. Each is honoured or refused
//! by name. No message quotes a value, since a value may be a password.

use std::collections::HashMap;
use std::{env, fmt, time::Duration};

use sqlx::ConnectOptions as _;
use sqlx::postgres::{PgConnectOptions, PgSslMode};
use url::Url;

use crate::error::SetupError;

const DEFAULT_CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

#[derive(Clone, Copy)]
enum Values {
    /// sqlx reads the parameter, and checks its value.
    Driver,
    Any,
    OneOf(&'static [&'static str]),
    Refused,
}

const SSL_MODES: &[&str] = &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];

/// The name, the environment variable, and what is honoured. Other parameters are refused.
const PARAMETERS: &[(&str, &str, Values)] = &[
    ("host", "PGHOST", Values::Driver),
    ("hostaddr", "PGHOSTADDR", Values::Driver),
    ("port", "PGPORT", Values::Driver),
    ("dbname", "", Values::Driver),
    ("user", "", Values::Driver),
    ("password", "", Values::Driver),
    ("application_name", "", Values::Driver),
    ("options", "", Values::Driver),
    ("statement-cache-capacity", "", Values::Driver),
    ("sslcert", "PGSSLCERT", Values::Driver),
    ("sslkey", "PGSSLKEY", Values::Driver),
    ("sslrootcert", "PGSSLROOTCERT", Values::Driver),
    ("sslmode", "PGSSLMODE", Values::OneOf(SSL_MODES)),
    ("connect_timeout", "PGCONNECT_TIMEOUT", Values::Any),
    (
        "target_session_attrs",
        "PGTARGETSESSIONATTRS",
        Values::OneOf(&["any", "read-write", "primary"]),
    ),
    ("channel_binding", "PGCHANNELBINDING", Values::OneOf(&["disable", "prefer"])),
    ("gssencmode", "PGGSSENCMODE", Values::OneOf(&["disable", "prefer"])),
    ("client_encoding", "", Values::OneOf(&["utf8", "utf-8"])),
    ("sslnegotiation", "PGSSLNEGOTIATION", Values::OneOf(&["postgres"])),
    ("ssl_min_protocol_version", "PGSSLMINPROTOCOLVERSION", Values::OneOf(&["tlsv1.2"])),
    ("sslsni", "", Values::OneOf(&["1"])),
    ("sslcompression", "", Values::OneOf(&["0"])),
    // Ignoring these variables would leave out a check that the operator has asked for.
    ("sslcrl", "PGSSLCRL", Values::Refused),
    ("sslcrldir", "PGSSLCRLDIR", Values::Refused),
    ("require_auth", "PGREQUIREAUTH", Values::Refused),
    ("requirepeer", "PGREQUIREPEER", Values::Refused),
];

pub(crate) struct PostgresUrl {
    /// The URL with only the parameters that sqlx knows.
    driver_url: Url,
    settings: HashMap<&'static str, String>,
    pub(super) ssl_mode: PgSslMode,
    pub(super) connect_timeout: Duration,
    /// The host, port and database, which are safe to show.
    address: String,
}

impl PostgresUrl {
    pub(crate) fn parse(text: &str) -> Result<Self, SetupError> {
        let Some(("postgres" | "postgresql", rest)) = text.split_once("://") else {
            return Err(SetupError(
                "--database-url must begin with postgres://; leave it out for SQLite in the data \
                 directory"
                    .into(),
            ));
        };
        let authority = rest.split(['/', '?']).next().unwrap_or_default();
        require_one_host(authority.rsplit('@').next().unwrap_or_default())?;
        let url = Url::parse(text).map_err(bad_url)?;
        let (driver_url, mut settings) = split_parameters(&url)?;
        for &(name, variable, values) in PARAMETERS.iter().filter(|row| !row.1.is_empty()) {
            if let Some(value) = env::var(variable).ok().filter(|value| !value.is_empty())
                && !settings.contains_key(name)
            {
                values.check(variable, &value)?;
                settings.insert(name, value);
            }
        }
        let options = PgConnectOptions::from_url(&driver_url).map_err(bad_url)?;
        require_one_host(options.get_host())?;
        let database = options.get_database().unwrap_or(options.get_username());
        Ok(Self {
            ssl_mode: ssl_mode(&settings)?,
            connect_timeout: connect_timeout(&settings)?,
            address: format!("{}:{}/{database}", options.get_host(), options.get_port()),
            driver_url,
            settings,
        })
    }

    pub(super) fn setting(&self, name: &str) -> Option<&str> {
        self.settings.get(name).map(String::as_str)
    }

    /// Options keep the TLS files and the password file as they first read them. So each connection
    /// gets new options.
    pub(super) fn options(&self) -> Result<PgConnectOptions, sqlx::Error> {
        let options = PgConnectOptions::from_url(&self.driver_url)?
            .ssl_mode(self.ssl_mode)
            // PgBouncer refuses this setting, and the store has no floating-point values.
            .extra_float_digits(None)
            .disable_statement_logging();
        if self.setting("sslrootcert") == Some("system") {
            // sqlx always trusts the system's CAs, and would take the word for a file's name.
            return Ok(options.ssl_root_cert_from_pem(Vec::new()));
        }
        Ok(options)
    }
}

impl fmt::Display for PostgresUrl {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "postgres://{}", self.address)
    }
}

impl Values {
    fn check(self, source: &str, value: &str) -> Result<(), SetupError> {
        match self {
            Self::OneOf(all) if !all.iter().any(|one| one.eq_ignore_ascii_case(value)) => Err(
                SetupError(format!("{source} has an unsupported value; use {}", all.join(", "))),
            ),
            Self::Refused => Err(SetupError(format!(
                "{source} is not supported; docs/reference/configuration.md lists what is"
            ))),
            _ => Ok(()),
        }
    }
}

fn split_parameters(url: &Url) -> Result<(Url, HashMap<&'static str, String>), SetupError> {
    let (mut driver_url, mut settings) = (url.clone(), HashMap::new());
    driver_url.set_query(None);
    for (written, value) in url.query_pairs() {
        // These are sqlx's own spellings.
        let name = match &*written {
            "ssl-mode" => "sslmode",
            "ssl-root-cert" | "ssl-ca" => "sslrootcert",
            "ssl-cert" => "sslcert",
            "ssl-key" => "sslkey",
            name if name.starts_with("options[") => "options",
            name => name,
        };
        let known = PARAMETERS.iter().find(|row| row.0 == name);
        // An unescaped `&` in a password makes its end look like a parameter.
        let is_a_name = written.bytes().all(|byte| byte.is_ascii_alphabetic() || byte == b'_');
        if known.is_none() && (value.is_empty() || !is_a_name) {
            return Err(bad_url("a parameter is not known; write `&` in a password as %26"));
        }
        let &(name, _, values) = known.unwrap_or(&("", "", Values::Refused));
        values.check(&format!("`{written}` in --database-url"), &value)?;
        if let Values::Driver = values {
            driver_url.query_pairs_mut().append_pair(&written, &value);
        }
        if name != "password" {
            settings.insert(name, value.into_owned());
        }
    }
    Ok((driver_url, settings))
}

fn ssl_mode(settings: &HashMap<&str, String>) -> Result<PgSslMode, SetupError> {
    let mode = settings.get("sslmode").map(|mode| mode.parse()).transpose().map_err(bad_url)?;
    Ok(match (mode, settings.get("sslrootcert").map(String::as_str)) {
        (None | Some(PgSslMode::VerifyFull), Some("system")) => PgSslMode::VerifyFull,
        (_, Some("system")) => {
            return Err(bad_url("`sslrootcert=system` needs `sslmode=verify-full`"));
        }
        (Some(PgSslMode::Require), Some(_)) => PgSslMode::VerifyCa,
        // With `allow`, sqlx would never use TLS.
        (None | Some(PgSslMode::Allow), _) => PgSslMode::Prefer,
        (Some(mode), _) => mode,
    })
}

fn connect_timeout(settings: &HashMap<&str, String>) -> Result<Duration, SetupError> {
    match settings.get("connect_timeout").map(|seconds| seconds.trim().parse::<u16>()) {
        None => Ok(DEFAULT_CONNECT_TIMEOUT),
        Some(Ok(0)) => Ok(Duration::MAX),
        Some(Ok(seconds)) => Ok(Duration::from_secs(seconds.into())),
        Some(Err(_)) => Err(bad_url("`connect_timeout` must be a number of seconds")),
    }
}

fn require_one_host(hosts: &str) -> Result<(), SetupError> {
    if hosts.contains(',') {
        return Err(bad_url("several hosts are not supported; use one that leads to the primary"));
    }
    Ok(())
}

fn bad_url(cause: impl fmt::Display) -> SetupError {
    SetupError(format!("bad --database-url: {cause}"))
}
