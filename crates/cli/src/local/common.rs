//! The flags of every command that opens the store.

use crate::location::Location;
use crate::output::Output;

#[derive(clap::Args)]
pub(crate) struct Common {
    #[command(flatten)]
    pub(super) output: Output,
    #[command(flatten)]
    pub(super) location: Location,
}
