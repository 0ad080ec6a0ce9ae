//! Writes changed params into a copy of a mission's parameter file.

use std::path::PathBuf;

use serde_json::Value;
use vipars_engine::{Error, with_large_stack};
use vipars_nav2::Choice;
use vipars_tree::PluginIds;

use super::{ParameterFile, choice};
use crate::files::Files;
use crate::front_ends::read;
use crate::{Inputs, Library, trees};

/// The parameter file of a mission, to be copied with some values changed.
pub struct ParameterRewriter {
    /// Where the file lies.
    pub path: PathBuf,
    text: String,
    /// The plugins that the mission's tree asks for, whose keys are the ones to change.
    choice: Choice,
}

impl ParameterRewriter {
    /// It is an error if the mission has no parameter file.
    pub fn open(inputs: &Inputs) -> Result<Self, Error> {
        let files = Files::new(inputs.files.clone());
        let Some(path) = ParameterFile::find(inputs)? else {
            return Err(Error::new(
                "a design is written as YAML only for a mission with a Nav2 parameter file; name a `.pars` file",
            ));
        };
        let plugins = match trees::is_tree(inputs)? {
            true => with_large_stack(|| trees::plugins(inputs, &files))?,
            false => PluginIds::default(),
        };
        Ok(Self { path: path.clone(), text: read(&files, path)?.text, choice: choice(&plugins) })
    }

    /// The file's text with these values of params, and nothing else changed.
    pub fn with(&self, changes: &[(String, Value)]) -> Result<String, Error> {
        vipars_nav2::rewrite(&self.text, changes, &self.choice, &Library::new(&Files::default()))
            .map_err(|cause| Error::new(format!("{}: {cause}", self.path.display())))
    }
}
