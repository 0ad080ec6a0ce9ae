//! Missions with a Nav2 parameter file. The file, the map, the start and the goals become one PARS file of `use` and
//! `set` lines, the *prelude*, which is compiled beside the tree or the PARS mission.

mod default_tree;
mod first_plans;
mod pose;
mod prelude;
mod rewriter;
mod settings;
mod users_files;

use std::path::{Path, PathBuf};

use pars::{Diagnostic, Loader, Source, Sources};
use vipars_engine::Error;
use vipars_nav2::{Choice, Named, Parameters};
use vipars_tree::{Distro, PluginIds};

use crate::files::Files;
use crate::front_ends::read;
use crate::{Inputs, Library};
pub(crate) use first_plans::check;
pub use prelude::OUTLINE_PARAMS;
pub(crate) use prelude::{Prelude, Purpose};
pub use rewriter::ParameterRewriter;
pub use settings::{is_beside_the_point, outline_from_parameters};

/// The file of Nav2's own default tree, in every distribution.
const DEFAULT_TREE: &str = "navigate_to_pose_w_replanning_and_recovery.xml";

/// Whether a mission's file is Nav2's parameter file.
pub fn is_parameter_file(path: &Path) -> bool {
    path.extension().is_some_and(|end| end.eq_ignore_ascii_case("yaml") || end.eq_ignore_ascii_case("yml"))
}

/// A parameter file that has been read.
pub(crate) struct ParameterFile {
    path: PathBuf,
    parameters: Parameters,
    /// The texts that its spans and its warnings point into.
    sources: Sources,
    warnings: Vec<Diagnostic>,
    /// Whether something stands in for a part on which the result may well depend.
    has_stand_in: bool,
}

impl ParameterFile {
    /// The path of the mission's parameter file. The flags that need one are an error without it.
    pub fn find(inputs: &Inputs) -> Result<Option<&PathBuf>, Error> {
        let flags = [
            ("--map", inputs.map.is_some()),
            ("--keep-out", inputs.keep_out.is_some()),
            ("--speed-mask", inputs.speed_mask.is_some()),
            ("--start", inputs.start.is_some()),
            ("--goal", !inputs.goals.is_empty()),
        ];
        let mut paths = inputs.mission.iter().filter(|path| is_parameter_file(path));
        match (paths.next(), paths.next(), flags.iter().find(|flag| flag.1)) {
            (Some(first), Some(second), _) => Err(Error::new(format!(
                "a mission has one Nav2 parameter file, not both {} and {}; give a map with `--map`",
                first.display(),
                second.display()
            ))),
            (None, _, Some((flag, _))) => {
                Err(Error::new(format!("`{flag}` goes with a Nav2 parameter file, such as nav2_params.yaml")))
            }
            (path, ..) => Ok(path),
        }
    }

    /// Reads the settings of the plugins that a tree asks for, or else of the file's first ones.
    pub fn read(path: &Path, files: &Files, ids: &PluginIds) -> Result<Self, Error> {
        let (source, mut sources) = (read(files, path)?, Sources::default());
        let file = sources.add(source.clone());
        let parameters = vipars_nav2::read(file, &source.text, &choice(ids), &Library::new(files))
            .map_err(|errors| Error::located(&sources, errors))?;
        let (warnings, has_stand_in) = (parameters.warnings.clone(), !parameters.doubts.is_empty());
        let mut file = Self { path: path.into(), parameters, sources, warnings, has_stand_in };
        file.doubt_changes_of_plugin(ids);
        Ok(file)
    }

    /// One controller, one planner and one goal checker serve for the whole run.
    fn doubt_changes_of_plugin(&mut self, ids: &PluginIds) {
        let Parameters { controllers, planners, goal_checkers, .. } = &self.parameters;
        let kinds = [
            ("controller", &ids.controller, controllers),
            ("planner", &ids.planner, planners),
            ("goal checker", &ids.goal_checker, goal_checkers),
        ];
        for (kind, asked, offered) in kinds {
            if offered.len() > 1 && (asked.named.len() > 1 || asked.is_computed) {
                let used = asked.named.first().unwrap_or(&offered[0]);
                self.warnings.push(Diagnostic::warning(format!(
                    "the tree can change the {kind} during a run, which is not modelled: `{used}` stands in for all"
                )));
                self.has_stand_in = true;
            }
        }
    }

    /// Where a file lies that the parameters name. Launch files put a package's folder before such names, so the
    /// file is also looked for by its bare name, beside the parameters and in the usual `folder` of a package.
    fn locate(&self, named: &Named, folder: &str, files: &Files) -> Option<PathBuf> {
        let (here, path) = (self.path.parent()?, Path::new(&named.text));
        let name = path.file_name()?;
        let places = [
            here.join(path),
            here.join(name),
            here.join(folder).join(name),
            here.join("..").join(folder).join(name),
        ];
        places.into_iter().find(|place| files.read(place, pars::limits::MODEL_BYTES).is_ok())
    }

    fn named_tree(&self, files: &Files) -> Option<PathBuf> {
        self.locate(self.parameters.tree_to_pose.as_ref()?, "behavior_trees", files)
    }

    /// The tree of a mission that gives none: the one that the file names, or else one that acts as Nav2's default.
    pub fn tree(&self, files: &Files, distro: Distro) -> Result<Source, Error> {
        self.named_tree(files).map_or_else(|| Ok(default_tree::source(distro)), |path| read(files, &path))
    }

    /// Warns if [`Self::tree`] gives the default in the place of another tree.
    pub fn doubt_missing_tree(&mut self, files: &Files) {
        let Some(named) = &self.parameters.tree_to_pose else { return };
        if self.named_tree(files).is_none() && !named.text.ends_with(DEFAULT_TREE) {
            let warning = Diagnostic::warning("this tree was not found, so Nav2's default stands in for it");
            self.warnings.push(warning.at(named.span).hint("name the tree's file before the parameter file"));
            self.has_stand_in = true;
        }
    }

    /// Its warnings, made to point into `sources`.
    pub fn take_warnings(&mut self, sources: &mut Sources) -> Vec<Diagnostic> {
        let mut warnings = std::mem::take(&mut self.warnings);
        sources
            .import(&self.sources, warnings.iter_mut().flat_map(|it| &mut it.labels).map(|(span, _)| span));
        warnings
    }
}

/// The plugins whose settings count.
fn choice(ids: &PluginIds) -> Choice {
    let [controller, planner, goal_checker] =
        [&ids.controller, &ids.planner, &ids.goal_checker].map(|asked| asked.named.first().cloned());
    Choice { controller, planner, goal_checker }
}

/// A loader for a PARS mission that has a parameter file. `navigation.pars` then gives only its actions, and not its
/// usual values, since what a parameter file leaves out takes Nav2's own default.
pub(crate) struct WithoutUsualValues<'a>(pub &'a Library<'a>);

impl Loader for WithoutUsualValues<'_> {
    fn load(&self, from: &str, path: &str) -> Result<Source, String> {
        let source = self.0.load(from, path)?;
        match source.name.strip_prefix(crate::BUILT_IN) {
            Some("navigation.pars") => self.0.load(&source.name, "nav2_actions.pars"),
            _ => Ok(source),
        }
    }
}

/// Compiles a PARS mission together with its parameter file.
pub(crate) fn compile(inputs: &Inputs, files: &Files, path: &Path) -> Result<pars::Compilation, Error> {
    if !inputs.goals.is_empty() {
        return Err(Error::new(
            "`--goal` goes with a behaviour tree; a PARS mission gives its goals to `NavigateTo`",
        ));
    } else if !inputs.nodes.is_empty() || inputs.overlay.is_some() {
        return Err(Error::new("`--nodes` and `--overlay` do not go with a PARS mission"));
    }
    let library = Library::new(files);
    let paths = inputs.mission.iter().filter(|path| !is_parameter_file(path)).chain(&inputs.env);
    let mut given =
        paths.map(|path| library.open(path, path).map_err(Error::new)).collect::<Result<Vec<_>, _>>()?;
    let (mut file, loader) =
        (ParameterFile::read(path, files, &PluginIds::default())?, WithoutUsualValues(&library));
    let prelude =
        Prelude { inputs, files, given: &given, loader: &loader, purpose: Purpose::Pars, is_saved: false };
    given.push(prelude.write(&mut file)?);
    let request = pars::Request {
        files: given,
        settings: inputs.settings.clone(),
        criteria: inputs.criteria.clone(),
        requirements: inputs.requirements.clone(),
    };
    let mut compilation = pars::compile(&request, &loader);
    let warnings = file.take_warnings(&mut compilation.sources);
    compilation.diagnostics.extend(warnings);
    Ok(compilation)
}
