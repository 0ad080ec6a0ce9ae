//! Self-contained pages for the person who says go or no-go.
//!
//! All that a page says is written here as HTML and SVG, so it reads and prints without scripts. Its one script
//! moves the time slider and reads values off charts. Text reaches a page only through `maud`, which escapes it.

mod assumptions;
mod chart;
pub mod comparison;
mod criteria;
mod deadline;
mod designs;
mod failures;
mod frame;
mod influence;
mod map;
mod places;
mod plain;
mod signals;
mod states;
pub mod sweep;
pub mod tuning;
mod view;

pub use assumptions::Origin;
use frame::Page;
use map::Map;
use vipars_analysis::review::{Deadline, Scene, Sensitivity};
use vipars_engine::{Distributions, Verification};
use vipars_load::Mission;

/// All that the page of `verify` shows.
pub struct Review<'a> {
    pub origin: Origin<'a>,
    pub mission: &'a Mission,
    /// The words of a command line that name the mission.
    pub words: &'a [String],
    pub result: &'a Verification,
    pub distributions: &'a Distributions,
    pub scene: Option<&'a Scene>,
    pub deadlines: &'a [Deadline],
    pub sensitivity: Option<&'a Sensitivity>,
}

impl Review<'_> {
    /// The page, as HTML.
    pub fn page(&self) -> String {
        let map = self.scene.map(|scene| Map::new(scene, self.distributions, self.result));
        let sections = [
            Some(criteria::section(self)),
            map.as_ref().map(|map| places::journey(self, map)),
            failures::section(self, map.as_ref()),
            deadline::section(self),
            map.as_ref().and_then(|map| places::envelope(self, map)),
            states::section(self.distributions),
            signals::section(self),
            Some(influence::section(self)),
            Some(assumptions::section(&self.origin, &self.result.warnings, assumptions::how(self))),
        ];
        Page {
            kind: "Pre-deployment review",
            origin: &self.origin,
            banner: criteria::banner(self.result),
            sections: sections.into_iter().flatten().collect(),
        }
        .html()
    }

    /// The command that plays a run again.
    fn replay(&self, run: u64) -> String {
        super::verification::replay(self.words, self.result.seed, run)
    }
}

/// The map alone, as an SVG file.
pub fn figure(scene: &Scene, distributions: &Distributions, result: &Verification) -> String {
    places::figure(&Map::new(scene, distributions, result))
}
