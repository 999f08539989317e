//! Opening a session.

use sqlx::{ConnectOptions as _, PgConnection};

use super::settings::PostgresUrl;
use crate::store::error::StoreError;

/// A replica that freezes in the middle of a change must not block the others for long. A
/// commit must be on disk whatever the database's default, or a key that has signed could be lost.
const SESSION: &str = "
    SET lock_timeout = '30s';
    SET idle_in_transaction_session_timeout = '15s';
    SELECT set_config('synchronous_commit', 'on', false)
    WHERE current_setting('synchronous_commit') = 'off'";

impl PostgresUrl {
    pub(crate) async fn connect(&self) -> Result<PgConnection, StoreError> {
        let connect = async {
            let options = self.options()?;
            #[cfg(target_os = "linux")]
            let (options, _accepting) = super::tunnel::open_if_needed(self, options).await?;
            Ok::<_, StoreError>(options.connect().await?)
        };
        let mut connection = tokio::time::timeout(self.connect_timeout, connect).await??;
        sqlx::raw_sql(SESSION).execute(&mut connection).await?;
        let is_refused =
            match self.setting("target_session_attrs").map(str::to_lowercase).as_deref() {
                Some("read-write") => "SELECT current_setting('transaction_read_only') = 'on'",
                Some("primary") => "SELECT pg_is_in_recovery()",
                _ => return Ok(connection),
            };
        if sqlx::query_scalar(is_refused).fetch_one(&mut connection).await? {
            return Err(StoreError::ReadOnly);
        }
        Ok(connection)
    }
}
