//! Nav2's parameter file to PARS settings, and changed settings back into the file. This crate does no I/O.
//!
//! `yaml` parses the text, and `nodes` finds each ROS node's parameters in it. One module for each part of the stack
//! then tells a `Reader` which key gives which param. The params are those that the library declares (`declared`), and
//! `keys` lists the rest of Nav2's keys, so that one that matters and is not modelled gets a warning.

mod controller;
mod costmap;
mod declared;
mod file;
mod keys;
mod localisation;
mod masks;
mod monitor;
mod nodes;
mod plugins;
mod reader;
mod review;
mod rewrite;
mod sensors;
mod servers;
mod yaml;

use pars::{Diagnostic, FileId, Loader, Span};

use declared::Declared;
use file::File;
use reader::Reader;
pub use rewrite::rewrite;

/// What a parameter file may not exceed. Each limit lies far above real use.
mod limits {
    pub const FILE_BYTES: usize = 1 << 20;
    /// Keys and values, with aliases written out.
    pub const VALUES: usize = 100_000;
    /// Lists and maps inside each other.
    pub const DEPTH: usize = 64;
    /// Bytes in a key, with the keys above it.
    pub const KEY_BYTES: usize = 500;
    /// Names in one list of plugins, critics, sources or zones.
    pub const NAMES: usize = 100;
    /// Corners of a footprint or a zone.
    pub const CORNERS: usize = 200;
}

/// A param's value, and where in the file it comes from.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Setting {
    /// The param.
    pub name: String,
    /// PARS text, with the param's unit.
    pub value: String,
    /// The node and the key, such as `controller_server.FollowPath.lookahead_dist`.
    pub key: String,
    /// The value in the file, or what it was derived from.
    pub span: Span,
}

/// A name or a path as the file gives it. A path may hold a launch substitution such as `$(find-pkg-share …)`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Named {
    /// The text, without quotes.
    pub text: String,
    /// Its place.
    pub span: Span,
}

/// What a parameter file says.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Parameters {
    /// The library file of the controller. There is none for Pure Pursuit, which is the default.
    pub uses: Vec<&'static str>,
    /// Params that the library cannot declare, because the file chooses their names. `settings` read them.
    pub params: Vec<Setting>,
    /// Values for the library's params.
    pub settings: Vec<Setting>,
    /// Each plugin or setting that matters and is not modelled, with what stands in for it, and each likely mistake.
    pub warnings: Vec<Diagnostic>,
    /// Those of the warnings after which a verdict cannot be trusted.
    pub doubts: Vec<Diagnostic>,
    /// The tree for one goal.
    pub tree_to_pose: Option<Named>,
    /// The tree for a path through several.
    pub tree_through_poses: Option<Named>,
    /// The map's YAML file.
    pub map: Option<Named>,
    /// The keep-out mask's YAML file.
    pub keep_out_mask: Option<Named>,
    /// The speed mask's YAML file.
    pub speed_mask: Option<Named>,
    /// Whether a costmap obeys a keep-out mask.
    pub uses_keep_out: bool,
    /// Whether a costmap obeys a speed mask.
    pub uses_speed_mask: bool,
    /// Whether a launch file switches those filters on or off, so that it is no mistake to give no mask.
    pub masks_left_to_launch: bool,
    /// Where AMCL is told that the robot starts: x, y and heading.
    pub initial_pose: Option<[f64; 3]>,
    /// The controllers' IDs, in order.
    pub controllers: Vec<String>,
    /// The planners' IDs, in order.
    pub planners: Vec<String>,
    /// The goal checkers' IDs, in order.
    pub goal_checkers: Vec<String>,
    /// The behaviours' IDs, in order.
    pub behaviors: Vec<String>,
    /// Whether the file is plainly for Iron, Humble or an earlier distribution.
    pub predates_jazzy: bool,
}

/// The IDs of the plugins that the tree asks for.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Choice {
    /// By default `FollowPath`, or else the first.
    pub controller: Option<String>,
    /// By default `GridBased`, or else the first.
    pub planner: Option<String>,
    /// By default the first.
    pub goal_checker: Option<String>,
}

/// Reads a parameter file of any distribution. `library` gives the built-in models.
pub fn read(
    file: FileId,
    text: &str,
    choice: &Choice,
    library: &dyn Loader,
) -> Result<Parameters, Vec<Diagnostic>> {
    let declared = Declared::load(library).map_err(|cause| vec![Diagnostic::error(cause)])?;
    let file = File::parse(file, text).map_err(|error| vec![error])?;
    Ok(read_stack(&file, choice, &declared)?.parameters)
}

fn read_stack<'a>(
    file: &File,
    choice: &Choice,
    declared: &'a Declared,
) -> Result<Reader<'a>, Vec<Diagnostic>> {
    let mut reader = Reader::new(declared, file.start);
    file.review(&mut reader);
    reader.parameters.predates_jazzy = file.predates_jazzy();
    controller::read(&mut reader, file, choice);
    servers::read(&mut reader, file, choice);
    costmap::read(&mut reader, file);
    monitor::read(&mut reader, file);
    localisation::read(&mut reader, file);
    reader.finish()
}
