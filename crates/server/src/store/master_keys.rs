//! Finding a master key in plain files, in wrapped files, or in a command's output.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{sync::Arc, thread};

use tokio::sync::{Mutex, oneshot};
use zeroize::Zeroizing;

use super::error::StoreError;
use super::files::{INIT_ADVICE, MAX_SECRET_FILE_LEN, SecretFile};
use super::seal::MasterKey;
use crate::config::{Config, Custody};
use crate::custody::{Keeper, WrappedKey, run_command};
use crate::error::SetupError;

/// A server that lacks its key looks for it at every poll, and must not flood a KMS.
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(5);
/// An HSM's module cannot be interrupted, so its caller gives up on it.
const TIMEOUT: Duration = Duration::from_secs(60);

pub(crate) struct MasterKeys {
    sources: Arc<Sources>,
    search: Mutex<Option<Search>>,
}

struct Sources {
    files: Vec<PathBuf>,
    custody: Custody,
}

/// A search outlives its caller, so that a slow KMS can answer the next poll if not this one.
struct Search {
    id: Option<Vec<u8>>,
    state: SearchState,
}

enum SearchState {
    /// The flag says whether it asked a KMS, an HSM or the command.
    Running(oneshot::Receiver<(Result<MasterKey, StoreError>, bool)>),
    Failed {
        message: String,
        until: Instant,
    },
}

impl MasterKeys {
    pub(crate) fn of(config: &Config) -> Self {
        Self::new(config.master_key_files.clone(), config.custody.clone())
    }

    pub(crate) fn in_file(path: &Path, custody: &Custody) -> Self {
        let mut custody = custody.clone();
        custody.command = None;
        Self::new(vec![path.into()], custody)
    }

    fn new(files: Vec<PathBuf>, custody: Custody) -> Self {
        Self { sources: Arc::new(Sources { files, custody }), search: Mutex::default() }
    }

    /// Returns the master key with this id, or the first if no id is given. During a rotation, some
    /// of the files may be missing.
    pub(crate) async fn find(&self, id: Option<&[u8]>) -> Result<MasterKey, StoreError> {
        let mut search = self.search.lock().await;
        search.take_if(|search| match search.state {
            _ if search.id.as_deref() != id => true,
            SearchState::Failed { until, .. } => until <= Instant::now(),
            SearchState::Running(_) => false,
        });
        let state = &mut search.get_or_insert_with(|| self.start_search(id)).state;
        let answer = match state {
            SearchState::Failed { message, .. } => return Err(SetupError(message.clone()).into()),
            SearchState::Running(receiver) => wait_for(receiver).await,
        };
        let (found, has_asked) = answer.unwrap_or_else(|error| (Err(error.into()), true));
        match &found {
            Err(error) if has_asked => {
                let until = Instant::now() + PAUSE_AFTER_FAILURE;
                *state = SearchState::Failed { message: error.to_string(), until };
            }
            _ => *search = None,
        }
        found
    }

    fn start_search(&self, id: Option<&[u8]>) -> Search {
        let (sources, wanted) = (self.sources.clone(), id.map(Vec::from));
        let search = on_own_thread(async move || {
            let mut has_asked = false;
            (sources.find(wanted.as_deref(), &mut has_asked).await, has_asked)
        });
        Search { id: id.map(Vec::from), state: SearchState::Running(search) }
    }

    /// Returns the text of a file that holds, under `uri`, the key in `from` or else a new one.
    pub(crate) async fn wrap(
        from: Option<&Path>,
        uri: &str,
        custody: &Custody,
    ) -> Result<String, SetupError> {
        let keeper = Keeper::named(uri).map_err(|why| SetupError(format!("bad --with: {why}")))?;
        let sources = Sources { files: Vec::new(), custody: custody.clone() };
        let (from, uri) = (from.map(PathBuf::from), uri.to_owned());
        wait_for(&mut on_own_thread(async move || {
            let text = match from {
                Some(path) => (sources.read(&path, None, &mut false).await?)
                    .map_err(|_| SetupError(format!("{} is missing", path.display())))?,
                None => SecretFile::master_key(Path::new("")).random()?,
            };
            let failed = |cause| SetupError(format!("cannot wrap with {uri}: {cause}"));
            let (id, custody) = (MasterKey::new(&text).id, &sources.custody);
            let ciphertext = keeper.wrap(custody, &id, text.as_bytes()).await.map_err(failed)?;
            // A file that could not be opened again would lose every key.
            if *keeper.unwrap(custody, &id, &ciphertext).await.map_err(failed)? != *text.as_bytes()
            {
                return Err(failed("it does not give back what it was given".into()));
            }
            Ok(WrappedKey { uri: uri.clone(), id, ciphertext }.to_text())
        }))
        .await?
    }

    /// The plain files that other users can read.
    pub(crate) fn exposed_files(&self) -> impl Iterator<Item = &PathBuf> {
        self.sources.files.iter().filter(|path| {
            let file = SecretFile::master_key(path);
            // Reading a pipe again would block.
            path.is_file() && file.is_exposed() && matches!(file.read(), Ok(Some(_)))
        })
    }
}

/// Why a file gave no key.
enum Miss {
    NoFile,
    OtherKey,
}

impl Sources {
    async fn find(&self, id: Option<&[u8]>, has_asked: &mut bool) -> Result<MasterKey, StoreError> {
        let is_wanted = |key: &MasterKey| id.is_none_or(|id| id == key.id);
        let (mut error, mut refusal) = (StoreError::WrongMasterKey, None);
        for path in &self.files {
            let mut has_asked_now = false;
            let found = self.read(path, id, &mut has_asked_now).await;
            *has_asked |= has_asked_now;
            match found.map(|text| text.map(|text| MasterKey::new(&text))) {
                Ok(Ok(key)) if is_wanted(&key) => return Ok(key),
                Ok(Ok(_) | Err(Miss::OtherKey)) => {}
                Ok(Err(Miss::NoFile)) => error = missing(path, id.is_some()).into(),
                // Another file may hold the same key under a keeper that is up.
                Err(cause) if has_asked_now && id.is_some() => refusal = refusal.or(Some(cause)),
                Err(cause) => return Err(cause.into()),
            }
        }
        if let Some(command) = &self.custody.command {
            *has_asked = true;
            let output = run_command(command, MAX_SECRET_FILE_LEN)
                .map_err(|cause| SetupError(format!("--master-key-command failed: {cause}")))?;
            let key = MasterKey::new(&parse_key(&output, "from --master-key-command")?);
            if is_wanted(&key) {
                return Ok(key);
            }
        }
        Err(refusal.map_or(error, Into::into))
    }

    /// A wrapped key goes to its keeper only if its id is the one that is wanted.
    async fn read(
        &self,
        path: &Path,
        id: Option<&[u8]>,
        has_asked: &mut bool,
    ) -> Result<Result<Zeroizing<String>, Miss>, SetupError> {
        let file = SecretFile::master_key(path);
        let Some(text) = file.read_whole()? else { return Ok(Err(Miss::NoFile)) };
        let Some(wrapped) = WrappedKey::parse(text.trim_start_matches('\u{feff}').trim()) else {
            return file.parse(&text, &file.place()).map(Ok);
        };
        let bad = |why| SetupError(format!("the wrapped master key {} {why}", path.display()));
        let WrappedKey { uri, id: own_id, ciphertext } = wrapped.map_err(|why| bad(why.into()))?;
        if id.is_some_and(|id| id != own_id) {
            return Ok(Err(Miss::OtherKey));
        }
        let keeper = Keeper::named(&uri).map_err(|why| bad(format!("is damaged: {why}")))?;
        *has_asked = true;
        let secret = (keeper.unwrap(&self.custody, &own_id, &ciphertext).await)
            .map_err(|cause| bad(format!("cannot be opened with {uri}: {cause}")))?;
        let text = parse_key(&secret, &file.place())?;
        if MasterKey::new(&text).id != own_id {
            return Err(bad("is damaged: its `id` is not its key's".into()));
        }
        Ok(Ok(text))
    }
}

fn parse_key(bytes: &[u8], place: &str) -> Result<Zeroizing<String>, SetupError> {
    SecretFile::master_key(Path::new("")).parse(str::from_utf8(bytes).unwrap_or_default(), place)
}

fn missing(path: &Path, has_store: bool) -> SetupError {
    let advice = match has_store {
        true => "nothing can be read without it; put it back",
        false => &format!("{INIT_ADVICE}; do that"),
    };
    SetupError(format!(
        "the master key {} is missing: {advice}, or name it with --master-key-file",
        path.display()
    ))
}

/// A KMS, an HSM or a command may block, and must hold up no call.
fn on_own_thread<T: Send + 'static>(
    work: impl AsyncFnOnce() -> T + Send + 'static,
) -> oneshot::Receiver<T> {
    let (sender, receiver) = oneshot::channel();
    // After a failure to start, the sender is dropped, and the receiver reports that.
    let _ = thread::Builder::new().name("master-key".into()).spawn(move || {
        if let Ok(runtime) = tokio::runtime::Builder::new_current_thread().enable_all().build() {
            let _ = sender.send(runtime.block_on(work()));
        }
    });
    receiver
}

async fn wait_for<T>(answer: &mut oneshot::Receiver<T>) -> Result<T, SetupError> {
    let cause = match tokio::time::timeout(TIMEOUT, answer).await {
        Ok(Ok(answer)) => return Ok(answer),
        Ok(Err(_)) => "the thread for it did not start".into(),
        Err(_) => format!("there was no answer within {TIMEOUT:?}"),
    };
    Err(SetupError(format!("cannot read the master key: {cause}")))
}
