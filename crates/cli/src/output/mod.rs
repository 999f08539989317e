//! Where a command's results and messages go.

mod console;
mod file;
mod format;
mod replace;
mod table;

pub(crate) use self::console::{note, refuse_terminal, show_error, warn, write};
pub(crate) use self::file::{SecretFile, write_file};
pub(crate) use self::format::Output;
pub(crate) use self::replace::OutputKind;
pub(crate) use self::table::table;
