//! BehaviorTree.CPP's XML files to PARS, tick for tick. This crate does no I/O.
//!
//! The stages, which `translate` runs in order:
//!
//! - `xml` and `document` read the files, and `tree` copies the subtrees into the main tree and resolves its keys.
//! - `definitions` reads the user's PARS, and `leaves` ties custom nodes to it. `stand_ins` deals with what is missing.
//! - `blackboard` gives each entry a type, and `analysis` finds how each node can end.
//! - `write` writes the PARS.

mod analysis;
mod blackboard;
mod catalogue;
mod definitions;
mod document;
mod dry_run;
mod leaves;
pub mod limits;
mod literal;
mod names;
mod nav2;
mod nav2_library;
mod outline;
mod palette;
mod results;
mod script;
mod stand_ins;
mod translate;
mod tree;
mod write;
mod xml;

use pars::front_end::{FrontEnd, Input, Translation};
use pars::{Diagnostic, Sources};

pub use catalogue::Category;
pub use dry_run::Case;
pub use nav2_library::{Asked, Demands, PluginIds};
pub use outline::{NodeOutline, Outline};
pub use palette::tree_nodes_model;
use translate::Linked;
pub use write::Exception;

/// The library file whose processes can be leaves without being declared.
pub const BEHAVIOURS: &str = "behaviors.pars";

/// A distribution of ROS 2, which decides the version of Nav2's nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Distro {
    /// Humble, with version 3 of BehaviorTree.CPP.
    Humble,
    /// Jazzy.
    Jazzy,
    /// Kilted.
    Kilted,
    /// Rolling: Nav2's branch `main`. Lyrical has the same nodes.
    #[serde(alias = "main", alias = "lyrical")]
    Rolling,
}

impl std::fmt::Display for Distro {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

impl std::str::FromStr for Distro {
    type Err = String;

    fn from_str(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.to_lowercase().into())
            .map_err(|_| format!("the distribution must be humble, jazzy, kilted or rolling, not `{name}`"))
    }
}

/// Whether a file with this name is a behaviour tree or a Groot2 project.
pub fn is_tree(name: &str) -> bool {
    name.rsplit_once('.')
        .is_some_and(|(_, end)| end.eq_ignore_ascii_case("xml") || end.eq_ignore_ascii_case("btproj"))
}

/// The front end for behaviour trees, with its options.
#[derive(Clone, Debug, Default)]
pub struct BehaviorTrees {
    /// The ID of the tree to run, in place of the one that the file names.
    pub main_tree: Option<String>,
    /// By default Humble for a tree of version 3, and otherwise Jazzy.
    pub distro: Option<Distro>,
    /// Makes it a dry run, whose leaves follow these scripts.
    pub case: Option<Case>,
    /// Whether the translation holds the files of [`Input::nodes`]. If not, they must be compiled with it.
    pub includes_nodes: bool,
    /// What the names of the built-in library's files begin with.
    pub library: String,
}

impl BehaviorTrees {
    /// Translates a tree, and says which signals of the translation speak of which node.
    pub fn translate_with_outline(
        &self,
        input: &Input,
        sources: &mut Sources,
    ) -> Result<(Translation, Outline), Vec<Diagnostic>> {
        Linked::new(self, input, sources)?.translate(sources)
    }

    /// What the tree asks of Nav2. Its leaves need no definitions for this.
    pub fn demands(&self, input: &Input, sources: &mut Sources) -> Result<Demands, Vec<Diagnostic>> {
        Ok(Linked::new(self, input, sources)?.demands())
    }

    /// A PARS file with a stand-in for all that the tree needs and the user's files do not define.
    pub fn stand_ins(&self, input: &Input, sources: &mut Sources) -> Result<Translation, Vec<Diagnostic>> {
        Ok(Linked::new(self, input, sources)?.stand_ins(sources))
    }
}

impl FrontEnd for BehaviorTrees {
    fn recognises(&self, name: &str) -> bool {
        is_tree(name)
    }

    fn translate(&self, input: &Input, sources: &mut Sources) -> Result<Translation, Vec<Diagnostic>> {
        self.translate_with_outline(input, sources).map(|(translation, _)| translation)
    }
}

/// Whether a script can be read, for the fuzzer.
#[doc(hidden)]
pub fn parses_as_script(text: &str) -> bool {
    script::parse(text).is_ok()
}
