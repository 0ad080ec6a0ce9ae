//! Chooses the front end for a mission's files, runs it, and compiles the result with the user's environment.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use pars::front_end::{self, DefaultRobot, FrontEnd, Input, Omit};
use pars::syntax::{Declaration, parse_file};
use pars::{Compilation, Diagnostic, FileId, Loader, Request, Source, Sources};
use translator::MissionLab;
use vipars_engine::{Error, with_large_stack};

use super::{Inputs, Library, trees};
use crate::files::{self, Files};
use crate::nav2::ParameterFile;

/// Every front end but that for behaviour trees, with the options that `inputs` gives it.
fn front_ends(inputs: &Inputs, files: &Files) -> Result<Vec<Box<dyn FrontEnd>>, Error> {
    let overlay = inputs.overlay.as_ref().map(|path| read(files, path)).transpose()?;
    Ok(vec![Box::new(MissionLab { overlay, general: inputs.general })])
}

/// A mission of another format, in PARS.
#[derive(Clone, Debug)]
pub struct Translation {
    /// One PARS file, which runs on any robot with the standard interface.
    pub text: String,
    #[doc(hidden)]
    pub diagnostics: Vec<Diagnostic>,
    #[doc(hidden)]
    pub sources: Sources,
}

impl Translation {
    /// What it assumes or leaves out, each on one line.
    pub fn warnings(&self) -> Vec<String> {
        self.diagnostics.iter().map(|warning| warning.brief(&self.sources)).collect()
    }
}

/// Translates the behaviour tree, or the `.cnl` or `.cdl` files, in [`Inputs::mission`].
pub fn translate(inputs: &Inputs) -> Result<Translation, Error> {
    let files = Files::new(inputs.files.clone());
    let (translation, sources) = if trees::is_tree(inputs)? {
        with_large_stack(|| trees::translate(inputs, &files))?
    } else if ParameterFile::find(inputs)?.is_some() {
        return Err(Error::new("a parameter file is translated alone or with a behaviour tree"));
    } else {
        let front_ends = front_ends(inputs, &files)?;
        // If none recognises the files, the first says what it expects.
        let front_end = choose(&front_ends, inputs).unwrap_or(&*front_ends[0]);
        run(front_end, inputs, &files, &[], Omit::default())?
    };
    Ok(Translation { text: translation.text, diagnostics: translation.warnings, sources })
}

/// Whether a mission is in another format than PARS.
pub fn is_translated(inputs: &Inputs) -> bool {
    trees::is_tree(inputs).unwrap_or(false)
        || front_ends(&Inputs::default(), &Files::default()).is_ok_and(|all| choose(&all, inputs).is_some())
}

fn choose<'f>(front_ends: &'f [Box<dyn FrontEnd>], inputs: &Inputs) -> Option<&'f dyn FrontEnd> {
    let mut all = front_ends.iter().map(Box::as_ref);
    all.find(|front_end| inputs.mission.iter().any(|path| front_end.recognises(&path.to_string_lossy())))
}

pub(crate) fn read(files: &Files, path: &Path) -> Result<Source, Error> {
    match files.read(path, pars::limits::MODEL_BYTES) {
        Ok(bytes) => Ok(Source { name: path.display().to_string(), text: files::decode(&bytes) }),
        Err(cause) => Err(Error::new(format!("cannot read {}: {cause}", path.display()))),
    }
}

/// The translation, and the files that its warnings and its source map point into.
fn run(
    front_end: &dyn FrontEnd,
    inputs: &Inputs,
    files: &Files,
    env: &[Source],
    omit: Omit,
) -> Result<(front_end::Translation, Sources), Error> {
    let read = |paths: &[PathBuf]| paths.iter().map(|path| read(files, path)).collect::<Result<Vec<_>, _>>();
    let (missions, nodes, loader) = (&read(&inputs.mission)?, &read(&inputs.nodes)?, &Library::new(files));
    let mut sources = Sources::default();
    match front_end.translate(&Input { missions, nodes, env, loader, omit }, &mut sources) {
        Ok(translation) => Ok((translation, sources)),
        Err(errors) => Err(Error::located(&sources, errors)),
    }
}

/// Compiles a mission, translating it first if a front end recognises it.
pub(super) fn compile(inputs: &Inputs, files: &Files) -> Result<Compilation, Error> {
    let library = Library::new(files);
    let open = |paths: &[PathBuf]| {
        paths.iter().map(|path| library.open(path, path).map_err(Error::new)).collect::<Result<Vec<_>, _>>()
    };
    let front_ends = front_ends(inputs, files)?;
    let (mission, env, translation) = match choose(&front_ends, inputs) {
        Some(front_end) => {
            let env = open(&inputs.env)?;
            let (mut translation, sources) =
                run(front_end, inputs, files, &env, Omit::given(&inputs.criteria, &env))?;
            let name = format!("{} (translated)", inputs.mission[0].display());
            (
                vec![Source { name, text: std::mem::take(&mut translation.text) }],
                env,
                Some((translation, sources)),
            )
        }
        None if inputs.overlay.is_some() || !inputs.nodes.is_empty() => {
            return Err(Error::new(
                "`--overlay` and `--nodes` go with a `.cnl` or `.cdl` mission, not with PARS; `--nodes` also with a tree",
            ));
        }
        None => (open(&inputs.mission)?, open(&inputs.env)?, None),
    };

    // A translation that was saved as a PARS file still uses its front end's default robot.
    let defaults = front_ends.iter().filter_map(|front_end| front_end.default_robot()).collect();
    let loader =
        WithRobot { library: &library, robot: env.first().cloned(), defaults, warning: RefCell::default() };
    // A team's robots are instances of the first `--env`, which then is not a robot of its own too.
    let is_team = !env.is_empty() && mission.iter().any(|source| loader.has_robot_instances(source));
    let request = Request {
        files: mission.into_iter().chain(env.into_iter().skip(usize::from(is_team))).collect(),
        settings: inputs.settings.clone(),
        criteria: inputs.criteria.clone(),
        requirements: inputs.requirements.clone(),
    };
    let mut compilation = pars::compile(&request, &loader);
    compilation.diagnostics.extend(loader.warning.take());
    if let Some((translation, sources)) = translation {
        translation.apply_to(&mut compilation, &sources);
    }
    Ok(compilation)
}

/// A loader that answers a `use` of a default robot with the user's robot.
struct WithRobot<'a> {
    library: &'a Library<'a>,
    robot: Option<Source>,
    defaults: Vec<DefaultRobot>,
    /// The warning of a default robot that had to be used itself.
    warning: RefCell<Option<Diagnostic>>,
}

impl WithRobot<'_> {
    fn default_robot(&self, path: &str) -> Option<&DefaultRobot> {
        self.defaults.iter().find(|default| default.path == path)
    }

    fn has_robot_instances(&self, mission: &Source) -> bool {
        let (tree, _) = parse_file(FileId::MISSION, &mission.text);
        tree.declarations().any(
            |it| matches!(it, Declaration::Use(path, Some(_)) if self.default_robot(&path.text).is_some()),
        )
    }
}

impl Loader for WithRobot<'_> {
    fn load(&self, from: &str, path: &str) -> Result<Source, String> {
        match (self.default_robot(path), &self.robot) {
            (Some(_), Some(robot)) => return Ok(robot.clone()),
            (Some(default), None) => self.warning.borrow_mut().clone_from(&default.warning),
            (None, _) => {}
        }
        self.library.load(from, path)
    }
}
