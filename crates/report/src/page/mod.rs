//! Self-contained pages for the person who says go or no-go.
//!
//! Everything on a page is rendered here as HTML and SVG, so it can be read and printed without scripts. Its
//! scripts move the time sliders and show values on charts and maps. Text reaches a page only through `maud`, which escapes
//! it.

mod assumptions;
pub mod calibration;
mod chart;
pub mod comparison;
mod criteria;
mod deadline;
mod designs;
pub mod diff;
pub mod error;
mod failures;
mod film;
mod frame;
mod influence;
mod labels;
mod legend;
mod map;
mod navigation;
mod palette;
mod places;
mod plain;
mod signals;
mod states;
pub mod sweep;
mod table;
mod tolerance;
mod tree;
pub mod tuning;
mod view;
pub mod worst;

pub use assumptions::Origin;
use frame::Page;
use map::Map;
use vipars_analysis::review::{Deadline, Findings, Scene, Sensitivity, TreeReview};
use vipars_analysis::safety::Tolerance;
use vipars_engine::{Distributions, Error, Verification, with_large_stack};
use vipars_load::Mission;

use crate::verification;

/// The page of `vipars verify --report`, as HTML. The findings must have been gathered for a page, about the mission
/// of `origin`. `words` are the arguments that name that mission on a command line.
pub fn review(
    origin: Origin,
    words: &[String],
    findings: &Findings,
    tolerances: Option<&[Tolerance]>,
) -> Result<String, Error> {
    let Findings { result, deadlines, .. } = findings;
    let (mission, distributions) =
        origin.mission.zip(findings.distributions.as_ref()).expect("a page has both");
    let (scene, sensitivity) = (findings.scene.as_ref(), findings.sensitivity.as_ref());
    let tree = findings.tree.as_ref();
    let review =
        Review { origin, mission, words, result, distributions, scene, deadlines, tree, sensitivity };
    // Putting a criterion into words recurses as deeply as its formula nests.
    with_large_stack(|| Ok(review.page(tolerances.map(|all| tolerance::section(all, result.verdict)))))
}

/// What the sections of a review page are drawn from.
struct Review<'a> {
    origin: Origin<'a>,
    mission: &'a Mission,
    /// The words of a command line that name the mission.
    words: &'a [String],
    result: &'a Verification,
    distributions: &'a Distributions,
    scene: Option<&'a Scene>,
    deadlines: &'a [Deadline],
    tree: Option<&'a TreeReview>,
    sensitivity: Option<&'a Sensitivity>,
}

impl Review<'_> {
    /// The page, as HTML.
    fn page(&self, tolerances: Option<frame::Section>) -> String {
        let map = self.scene.map(|scene| Map::new(scene, self.distributions, self.result));
        let sections = [
            Some(criteria::section(self)),
            map.as_ref().map(|map| places::journey(self, map)),
            tree::section(self),
            failures::section(self, map.as_ref()),
            map.as_ref().and_then(|map| navigation::section(self, map)),
            deadline::section(self),
            map.as_ref().and_then(|map| places::envelope(self, map)),
            states::section(self),
            signals::section(self),
            tolerances,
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
        verification::replay(self.words, self.result.seed, run)
    }
}

/// The map alone, as the text of an SVG file. There is none if the findings have no scene.
pub fn figure(findings: &Findings) -> Option<String> {
    let map = Map::new(findings.scene.as_ref()?, findings.distributions.as_ref()?, &findings.result);
    Some(places::figure(&map))
}
