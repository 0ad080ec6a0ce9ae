//! Verifies a mission, and gathers all that its review shows.

use std::time::Duration;

use vipars_engine::{Distributions, Error, Options, Verification};
use vipars_load::{Inputs, Mission};

use super::{Deadline, Scene, Sensitivity, TreeReview, Variation};

/// How long the parts of a page may take, on fewer runs, after the job was cut short.
const GRACE: Duration = Duration::from_secs(3);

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
    /// How the probabilities respond to the params, if a variation was given and the job was not cut short.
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
        let varied = variation.filter(|_| !result.cut_short).map(vary).transpose();
        let sensitivity = options.unless_cut_short(varied)?;
        result.cut_short |= sensitivity.is_none();
        let distributions =
            if keeps_distributions { result.distributions.clone() } else { result.distributions.take() };
        let (distributions, sensitivity) = (distributions.filter(|_| is_drawn), sensitivity.flatten());
        let mut findings =
            Self { result, distributions, scene: None, deadlines: Vec::new(), tree: None, sensitivity };
        if is_drawn && !findings.result.cut_short {
            let drawn = options.unless_cut_short(findings.draw(mission, options, purpose))?;
            findings.result.cut_short = drawn.is_none();
        }
        if findings.result.cut_short && findings.result.runs > 0 {
            let hurried = options.with_grace(GRACE);
            hurried.unless_cut_short(findings.draw(mission, &hurried, purpose))?;
        }
        Ok(findings)
    }

    /// Finds what the figure or the page shows.
    fn draw(&mut self, mission: &Mission, options: &Options, purpose: Purpose) -> Result<(), Error> {
        let (result, Some(distributions)) = (&self.result, &self.distributions) else { return Ok(()) };
        self.scene = Scene::new(mission, (result, distributions), options)?;
        if purpose == Purpose::Page {
            options.check_stop()?;
            self.deadlines = Deadline::all(mission, (result, &distributions.criteria), options)?;
            self.tree = TreeReview::new(mission, result, options)?;
        }
        // Those parts leave out what they cannot sample, and do not say why.
        Ok(options.check_stop()?)
    }
}
