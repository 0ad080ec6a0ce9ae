//! From files and flags to a mission that can be verified.

pub mod files;
mod front_ends;
mod library;
mod mission;
mod nav2;
mod ros_map;
mod trees;

use std::collections::BTreeMap;
use std::path::PathBuf;

pub use front_ends::{Translation, is_translated, translate};
pub use library::{BUILT_IN, Library, STARTER, built_in};
pub use mission::Mission;
pub use nav2::{
    OUTLINE_PARAMS, ParameterRewriter, is_beside_the_point, is_parameter_file, outline_from_parameters,
};
pub use ros_map::read_map;
pub use trees::{is_tree, tree_nodes_model};
pub use vipars_tree::{Category, Distro, NodeOutline, Outline};

/// What makes up a mission. Begin with [`Inputs::new`], and change what you need.
#[derive(Clone, Debug, Default)]
pub struct Inputs {
    /// The mission's files: at their paths, or else in the built-in library. MissionLab's `.cnl` and `.cdl`
    /// files are translated, and several make one team. So are behaviour trees, in `.xml` or `.btproj` files.
    /// A `.yaml` file holds Nav2's parameters, and may stand alone or beside a tree or a PARS mission.
    pub mission: Vec<PathBuf>,
    /// Robots and worlds, likewise.
    pub env: Vec<PathBuf>,
    /// The map of a MissionLab mission.
    pub overlay: Option<PathBuf>,
    /// PARS files that define the leaves of a behaviour tree, or add nodes to a MissionLab mission.
    pub nodes: Vec<PathBuf>,
    /// The ID of the behaviour tree to run, in place of the one that its file names.
    pub tree: Option<String>,
    /// Whose version of Nav2's nodes a behaviour tree has. By default Humble's for format 3, and otherwise Jazzy's.
    pub distro: Option<Distro>,
    /// The YAML file of Nav2's map.
    pub map: Option<PathBuf>,
    /// The YAML file of Nav2's keep-out mask.
    pub keep_out: Option<PathBuf>,
    /// The YAML file of Nav2's speed mask.
    pub speed_mask: Option<PathBuf>,
    /// Where Nav2's robot starts, as `x,y` or `x,y,heading` in the map's frame, such as `3,8,90deg`.
    pub start: Option<String>,
    /// Where it must go in turn, each written like [`Self::start`].
    pub goals: Vec<String>,
    /// A JSON file of scripts for a tree's leaves. [`Mission::simulate`] is then a dry run, whose rows have `tree`.
    pub script: Option<PathBuf>,
    /// Whether [`translate`] gives stand-ins for what a tree leaves undefined, in place of the tree itself.
    pub leaves: bool,
    /// Whether a linear MissionLab mission is written as a general automaton too.
    #[doc(hidden)]
    pub general: bool,
    /// Overrides of params and regions, such as `speed = 0.4 m/s`.
    pub settings: Vec<String>,
    /// More criteria, such as `eventually [0, 20 s] done` or `quick >= 0.9: eventually [0, 20 s] done`.
    pub criteria: Vec<String>,
    /// Thresholds for criteria, such as `docked >= 0.9`.
    pub requirements: Vec<String>,
    /// Files to read in place of the disk, as [`Mission::files`] gives them.
    pub files: Option<BTreeMap<PathBuf, Vec<u8>>>,
    /// Makes a literal end in `..`, so that a release can add fields. Unlike `#[non_exhaustive]`, it allows one.
    #[doc(hidden)]
    pub _more: (),
}

impl Inputs {
    /// A mission of one file.
    pub fn new(mission: impl Into<PathBuf>) -> Self {
        Self { mission: vec![mission.into()], ..Self::default() }
    }
}
