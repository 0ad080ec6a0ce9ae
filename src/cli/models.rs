//! `vipars models` and `vipars new`.

use std::path::PathBuf;

use serde_json::json;
use vipars_load::{Library, STARTER, files};
use vipars_report::catalogue::Catalogue;
use vipars_report::words::command;

use super::{Exit, console};
use crate::Error;

#[derive(clap::Args)]
pub(super) struct Models {
    /// Print this model's source, to read it or to begin your own from it
    name: Option<PathBuf>,
    /// Print the list as JSON
    #[arg(long, conflicts_with = "name")]
    json: bool,
    /// Print the library's behaviours as a TreeNodesModel, to draw a mission with them in Groot2
    #[arg(long, conflicts_with_all = ["name", "json"])]
    groot: bool,
}

impl Models {
    pub(super) fn run(self) -> Result<Exit, Error> {
        match self.name {
            Some(name) => console::print(&Library::open_built_in(&name, &name).map_err(Error::new)?.text)?,
            None if self.groot => console::print(&vipars_load::tree_nodes_model()?)?,
            None if self.json => console::print_json(&Catalogue::built_in())?,
            None => console::print(&Catalogue::built_in().text())?,
        }
        Ok(Exit::Fine)
    }
}

#[derive(clap::Args)]
pub(super) struct New {
    /// The folder for mission.pars; it is made if it does not exist
    #[arg(value_name = "DIR")]
    folder: PathBuf,
    /// Print the file's path as JSON
    #[arg(long)]
    json: bool,
}

impl New {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let path = self.folder.join("mission.pars");
        let name = path.display().to_string();
        if path.symlink_metadata().is_ok() {
            return Err(Error::new(format!("{name} exists already, and is left as it is")));
        }
        std::fs::create_dir_all(&self.folder)
            .map_err(|cause| Error::new(format!("cannot make {}: {cause}", self.folder.display())))?;
        files::write(&path, STARTER.as_bytes())?;
        if self.json {
            console::print_json(&json!({"mission": name}))?;
        } else {
            console::print(&format!(
                "Wrote {name}. Verify it with\n  {}",
                command(["verify", &name, "--env", "pioneer3at.pars"])
            ))?;
        }
        Ok(Exit::Fine)
    }
}
