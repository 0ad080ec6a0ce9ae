//! `vipars translate`: a MissionLab mission as PARS.

use std::path::PathBuf;

use super::{Exit, console};
use crate::{Error, files};

#[derive(clap::Args)]
pub(super) struct Arguments {
    /// A `.cdl` file, or a `.cnl` file for each robot
    #[arg(value_name = "MISSION", required = true)]
    missions: Vec<PathBuf>,
    /// The mission's map
    #[arg(long, value_name = "FILE.ovl")]
    overlay: Option<PathBuf>,
    /// Adds CNL nodes that are written in PARS
    #[arg(long, value_name = "FILE.pars")]
    nodes: Vec<PathBuf>,
    /// Writes a linear mission as a general automaton too
    #[arg(long)]
    general: bool,
    /// Writes to this file, not to standard output
    #[arg(short, long, value_name = "FILE.pars")]
    output: Option<PathBuf>,
}

impl Arguments {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let read = |path: &PathBuf| pars::Source { name: path.display().to_string(), text: files::decode(&files::read(path, 1 << 24).unwrap()) };
        let request = translator::Request { missions: self.missions.iter().map(read).collect(), overlay: self.overlay.as_ref().map(read), nodes: self.nodes.iter().map(read).collect(), general: self.general, ..Default::default() };
        let mut sources = pars::Sources::default();
        let translation = translator::translate(&request, &mut sources).map_err(|e| Error::located(&sources, e))?;
        for w in &translation.warnings { console::note(&w.brief(&sources)); }
        match &self.output { Some(path) => files::write(path, translation.text.as_bytes())?, None => console::print(&translation.text)? }
        Ok(Exit::Fine)
    }
}
