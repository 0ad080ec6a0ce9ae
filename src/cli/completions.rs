//! `vipars completions`.

use clap::CommandFactory;

use super::{Arguments, Exit, console};
use crate::Error;

const EXAMPLES: &str = "\
Examples:
  vipars completions bash > ~/.local/share/bash-completion/completions/vipars
  vipars completions zsh > ~/.zfunc/_vipars
  vipars completions fish > ~/.config/fish/completions/vipars.fish";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(super) struct Completions {
    /// The shell
    #[arg(ignore_case = true)]
    shell: clap_complete::Shell,
}

impl Completions {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut Arguments::command(), "vipars", &mut script);
        console::print(&String::from_utf8_lossy(&script))?;
        Ok(Exit::Fine)
    }
}
