//! `vipars regions`.

use std::path::PathBuf;

use vipars_load::files;
use vipars_monitor::regions::analyse;
use vipars_report as report;

use super::{Exit, console};
use crate::Error;

/// The most bytes in a file of networks.
const LARGEST: usize = 400 << 20;

#[derive(clap::Args)]
pub(super) struct Regions {
    /// {"regions": COUNT or [NAME, …], "constraints": [[a, b, "DC|EC"], …]}, or one such a line; - is standard input
    file: PathBuf,
    /// Gives up the search for a solution after work that takes about this long
    #[arg(long, value_name = "SECONDS", default_value_t = 30.0)]
    effort: f64,
    /// Writes JSON, a line for each network
    #[arg(long)]
    json: bool,
}

impl Regions {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let name = self.file.display().to_string();
        let read = match name.as_str() {
            "-" => files::read_from(std::io::stdin(), LARGEST),
            _ => files::read(&self.file, LARGEST),
        };
        let text = files::decode(&read.map_err(|cause| Error::new(format!("cannot read {name}: {cause}")))?);
        let analyses = analyse(&name, &text, self.effort)?;
        for analysis in &analyses {
            console::print(&if self.json {
                report::regions::json(analysis).to_string()
            } else {
                report::regions::text(analysis)
            })?;
        }
        let any = |consistent| analyses.iter().any(|analysis| analysis.consistent == consistent);
        Ok(if any(Some(false)) {
            Exit::NotMet
        } else if any(None) {
            Exit::Undecided
        } else {
            Exit::Fine
        })
    }
}
