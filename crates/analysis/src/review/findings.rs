//! Verifies a mission, and gathers all that its review shows.

use vipars_engine::{Distributions, Error, Options, Verification};
use vipars_load::{Inputs, Mission};

use super::{Deadline, Scene, Sensitivity, TreeReview, Variation};

/// What the findings are needed for. Each takes more work than the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Purpose {
    /// The verdicts, as text or JSON.
    Verdicts,
    /// A figure of the map.
    Figure,
    /// The whole review page.
    Page,
}

/// A verification, with the further analyses that a review shows.
pub struct Findings {
    /// The verification. It has distributions only if the options asked for them.
    pub result: Verification,
    /// How signals, states and places are distributed over time. It is absent for [`Purpose::Verdicts`].
    pub distributions: Option<Distributions>,
    /// What stands on the map. It is absent for [`Purpose::Verdicts`], and if no signal is a position.
    pub scene: Option<Scene>,
    /// The curves of the criteria that have deadlines. They are computed only for [`Purpose::Page`].
    pub deadlines: Vec<Deadline>,
    /// How the nodes of a behaviour tree fare. It is computed only for [`Purpose::Page`].
    pub tree: Option<TreeReview>,
    /// How the probabilities respond to the params, if a variation was given.
    pub sensitivity: Option<Sensitivity>,
}

impl Findings {
    /// Verifies `mission`, which must have been loaded from `inputs`, and analyses it as far as `purpose` needs.
    pub fn new(
        (inputs, mission): (&Inputs, &Mission),
        options: &Options,
        variation: Option<&Variation>,
        purpose: Purpose,
    ) -> Result<Self, Error> {
        // A misspelt param is reported before the verification, which may take long.
        variation.map(|variation| variation.choose(mission)).transpose()?;
        let (keeps_distributions, is_drawn) = (options.distributions, purpose != Purpose::Verdicts);
        let options = &Options { distributions: keeps_distributions || is_drawn, ..options.clone() };
        let mut result = mission.verify(options)?;
        let vary = |variation| Sensitivity::new((inputs, mission), options, &result, variation);
        let sensitivity = variation.map(vary).transpose()?;
        let distributions =
            if keeps_distributions { result.distributions.clone() } else { result.distributions.take() };
        let (distributions, mut scene, mut deadlines) =
            (distributions.filter(|_| is_drawn), None, Vec::new());
        if let Some(distributions) = &distributions {
            scene = Scene::new(mission, (&result, distributions), options)?;
            if purpose == Purpose::Page {
                deadlines = Deadline::all(mission, &distributions.criteria, result.seed)?;
            }
        }
        let tree = if purpose == Purpose::Page { TreeReview::new(mission, &result, options)? } else { None };
        Ok(Self { result, distributions, scene, deadlines, tree, sensitivity })
    }
}
