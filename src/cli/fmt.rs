//! `vipars fmt`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use pars::Source;
use pars::limits::SOURCE_BYTES;
use vipars_editor::{Language, format};
use vipars_load::files;

use super::{Exit, console};
use crate::Error;

#[derive(clap::Args)]
pub(super) struct Format {
    /// Models (.pars) and monitor specs (.monitor); - reads a model from standard input, and prints the result
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,
    /// Change nothing, but list the files that are not formatted, and exit with 1 if there are any
    #[arg(long)]
    check: bool,
}

impl Format {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let mut exit = Exit::Fine;
        for path in &self.files {
            match self.file(path) {
                Ok(false) if self.check && exit == Exit::Fine => exit = Exit::NotMet,
                Ok(_) => {}
                Err(error) => {
                    console::note(&error.render(console::has_colour()));
                    exit = Exit::BadInput;
                }
            }
        }
        Ok(exit)
    }

    /// Formats or checks one file, and says whether it was formatted already.
    fn file(&self, path: &Path) -> Result<bool, Error> {
        let is_piped = path == Path::new("-");
        let name = if is_piped { "standard input".into() } else { path.display().to_string() };
        let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
        let language = match extension.to_str() {
            Some("monitor") => Language::Spec,
            _ if is_piped || extension == "pars" => Language::Model,
            _ => {
                let hint = "name files that end in `.pars` or `.monitor`, as in `vipars fmt missions/*.pars`";
                return Err(
                    Error::new(format!("{name} is neither a model nor a monitor spec")).hint(hint.into())
                );
            }
        };
        let bytes = if is_piped {
            files::read_from(io::stdin(), SOURCE_BYTES)
        } else {
            files::read(path, SOURCE_BYTES)
        };
        let bytes = bytes.map_err(|cause| Error::new(format!("cannot read {name}: {cause}")))?;
        // To decode it in any other way would change what is written back.
        let text = String::from_utf8(bytes).map_err(|_| Error::new(format!("{name} is not in UTF-8")))?;
        let source = Source { name, text };
        let formatted = format(&source, language)?;
        let is_formatted = formatted == source.text;
        if self.check && !is_formatted {
            let lines = source.text.split_inclusive('\n').zip(formatted.split_inclusive('\n'));
            let line = 1 + lines.take_while(|(old, new)| old == new).count();
            console::print(&format!("{}:{line}: not formatted", source.name))?;
        } else if is_piped && !self.check {
            console::still_open(io::stdout().write_all(formatted.as_bytes()))?;
        } else if !is_formatted {
            files::write(path, formatted.as_bytes())?;
        }
        Ok(is_formatted)
    }
}
