//! `lattisign completions`.

use anyhow::Result;

use crate::output;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  lattisign completions bash > ~/.local/share/bash-completion/completions/lattisign
  lattisign completions fish > ~/.config/fish/completions/lattisign.fish")]
pub(crate) struct Args {
    /// The shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

pub(crate) fn run(args: &Args, mut program: clap::Command) -> Result<()> {
    // The script is collected in memory, because the generator panics if a write fails.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut program, "lattisign", &mut script);
    output::write(&script)
}
