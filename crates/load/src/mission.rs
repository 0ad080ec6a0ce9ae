//! A mission that has been read and checked, and what can be done with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, mpsc};

use indexmap::IndexSet;
use pars::{Diagnostic, Severity};
use serde_json::{Map, Value};
use vipars_engine::{Error, Job, Options, Verification, lint, with_large_stack};
use vipars_flow::Goals;
use vipars_flow::expr::{Fault, LoadedModel, Maps};
use vipars_tree::Outline;

use super::{Inputs, front_ends, read_map, trees};
use crate::files::Files;
use crate::nav2::{self, ParameterFile};
use crate::ros_map::RosMap;

/// A controller with its robot, world and criteria.
pub struct Mission {
    #[doc(hidden)]
    pub loaded: Arc<LoadedModel>,
    files: Arc<Files>,
    /// Those that are known without running it.
    #[doc(hidden)]
    pub warnings: Vec<Diagnostic>,
    /// Its nodes, if it is a behaviour tree.
    #[doc(hidden)]
    pub tree: Option<Outline>,
    /// Whether the tree's leaves follow scripts.
    is_dry_run: bool,
}

/// What reads a model's maps, and the warnings of those that have been read.
fn maps(files: &Arc<Files>) -> (Maps, mpsc::Receiver<String>) {
    let ((sender, warnings), [for_regions, for_cells]) = (mpsc::channel(), [files.clone(), files.clone()]);
    let region = move |yaml: &Path, unknown_is_free| {
        let (region, warning) = read_map(&for_regions, yaml, unknown_is_free)?;
        warning.into_iter().for_each(|warning| _ = sender.send(warning));
        Ok(region)
    };
    (Maps::new(region, move |yaml| Ok(RosMap::read(&for_cells, yaml)?.occupancy)), warnings)
}

impl Mission {
    /// Reads and checks a mission. The error has all that is wrong with it.
    pub fn load(inputs: &Inputs) -> Result<Self, Error> {
        Self::load_from(inputs, Files::new(inputs.files.clone()))
    }

    /// As [`Self::load`], with `files` in place of [`Inputs::files`].
    #[doc(hidden)]
    pub fn load_from(inputs: &Inputs, files: Files) -> Result<Self, Error> {
        with_large_stack(|| {
            let files = Arc::new(files);
            let (compilation, tree) = match (trees::is_tree(inputs)?, ParameterFile::find(inputs)?) {
                (true, _) => {
                    trees::compile(inputs, &files).map(|(compilation, tree)| (compilation, Some(tree)))?
                }
                (false, Some(parameters)) => (nav2::compile(inputs, &files, parameters)?, None),
                (false, None) => (front_ends::compile(inputs, &files)?, None),
            };
            let pars::Compilation { sources, model, mut diagnostics, .. } = compilation;
            let Some(model) = model else { return Err(Error::located(&sources, diagnostics)) };
            let (maps, map_warnings) = maps(&files);
            let loaded = LoadedModel::new(model, sources.clone(), maps)
                .map_err(|errors| Error::located(&sources, errors))?;
            diagnostics.extend(lint(&loaded));
            diagnostics.extend(nav2::check(&loaded));
            diagnostics.extend(Goals::new(&loaded).map_or_else(|fault| vec![*fault], |goals| goals.warnings));
            diagnostics.extend(
                map_warnings.try_iter().collect::<IndexSet<_>>().into_iter().map(Diagnostic::warning),
            );
            if diagnostics.iter().any(|diagnostic| diagnostic.severity == Severity::Error) {
                return Err(Error::located(&sources, diagnostics));
            }
            Ok(Self {
                loaded: loaded.into(),
                files,
                warnings: diagnostics,
                tree,
                is_dry_run: inputs.script.is_some(),
            })
        })
    }

    /// Does some work on the mission as the engines see it.
    #[doc(hidden)]
    pub fn with_job<T: Send>(&self, work: impl FnOnce(&Job) -> Result<T, Error> + Send) -> Result<T, Error> {
        with_large_stack(|| work(&Job::new(&self.loaded).map_err(|fault| self.error(*fault))?))
    }

    fn error(&self, fault: Diagnostic) -> Error {
        Error::in_model(&self.loaded.sources, fault)
    }

    /// Its warnings, with those that watching a few runs gives.
    #[doc(hidden)]
    pub fn diagnose(&self) -> Result<Vec<Diagnostic>, Error> {
        let trial = |job: &Job| vipars_engine::watch_trial_runs(job, 0).map_err(|fault| job.error(*fault));
        let noticed = if self.loaded.model.system.is_some() { self.with_job(trial)? } else { Vec::new() };
        Ok([self.warnings.clone(), noticed].concat())
    }

    /// Watches a few runs for errors, and gives all warnings, each on one line.
    pub fn check(&self) -> Result<Vec<String>, Error> {
        Ok(self.diagnose()?.iter().map(|warning| warning.brief(&self.loaded.sources)).collect())
    }

    /// Finds the probabilities of its criteria and the distributions of its measures.
    pub fn verify(&self, options: &Options) -> Result<Verification, Error> {
        self.with_job(|job| vipars_engine::verify(job, options, Some(&self.warnings)))
    }

    /// Answers shares of runs that [`verify`](Self::verify) has given to its [`Workers`](vipars_engine::Workers). Of the
    /// options, only `threads` and `progress` count.
    pub fn sample(&self, shares: &[String], options: &Options) -> Result<Vec<String>, Error> {
        self.with_job(|job| vipars_engine::answer_shares(job, shares, options))
    }

    /// Plays the run that [`verify`](Self::verify) knows by this seed and number, to the horizon or until `take`
    /// returns false. A row has an instant's `time` in ms, its signals, `random`s and statuses, and on request its
    /// `events`.
    pub fn simulate(
        &self,
        seed: u64,
        run: u64,
        events: bool,
        mut take: impl FnMut(Map<String, Value>) -> bool + Send,
    ) -> Result<(), Error> {
        let dry_run = self.tree.as_ref().filter(|_| self.is_dry_run);
        let mut exception = None;
        let take = |mut row: Map<String, Value>| {
            let Some(tree) = dry_run else { return take(row) };
            let goes_on = tree.describe_tick(&mut row).map_err(|thrown| exception = Some(thrown));
            if !events {
                row.shift_remove("events");
            }
            goes_on.is_ok_and(|goes_on| take(row) && goes_on)
        };
        self.with_job(|job| {
            let played = vipars_engine::simulate(job, seed, run, events || dry_run.is_some(), take);
            played.map_err(|fault: Fault| job.error(*fault))
        })?;
        exception.map_or(Ok(()), |exception| Err(self.error(exception)))
    }

    /// Every file that it has read, maps included. With these as [`Inputs::files`], it loads without a disk.
    pub fn files(&self) -> BTreeMap<PathBuf, Vec<u8>> {
        self.files.contents()
    }
}
