//! `vipars lsp`.

use std::path::PathBuf;

use super::Exit;
use crate::Error;

#[derive(clap::Args)]
pub(super) struct Serve {
    /// The robot or the world for each mission that has no `Env` of its own, such as pioneer3at.pars
    #[arg(long, value_name = "FILE")]
    env: Vec<PathBuf>,
    /// Some editors add this flag. The server always uses standard input and output.
    #[arg(long, hide = true)]
    stdio: bool,
}

impl Serve {
    pub(super) fn run(self) -> Result<Exit, Error> {
        // The protocol prescribes exit code 1 for an end without `shutdown`.
        Ok(if vipars_editor::serve(self.env)? { Exit::Fine } else { Exit::NotMet })
    }
}
