//! MissionLab missions as inputs: translates them, and gives a translation the robot that `--env` names.

use std::cell::Cell;
use std::path::PathBuf;

use pars::model::Bound;
use pars::syntax::{self, Declaration, Expr, ExprKind};
use pars::{Compilation, Diagnostic, FileId, Loader, Request, Source, Sources};
use rustc_hash::FxHashMap;
use vipars_engine::Error;

use super::{Inputs, Library};
use crate::files;
use crate::files::Files;

/// A MissionLab mission in PARS.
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

/// Translates the `.cnl` or `.cdl` files in [`Inputs::mission`], with [`Inputs::overlay`] and [`Inputs::nodes`].
pub fn translate(inputs: &Inputs) -> Result<Translation, Error> {
    translate_as(inputs, &Files::new(inputs.files.clone()), translator::Request::default())
}

/// Translates with the options of `form`, and the files of `inputs`.
pub fn translate_as(inputs: &Inputs, files: &Files, form: translator::Request) -> Result<Translation, Error> {
    let read = |path: &PathBuf| match files.read(path, pars::limits::MODEL_BYTES) {
        Ok(bytes) => Ok(Source { name: path.display().to_string(), text: files::decode(&bytes) }),
        Err(cause) => Err(Error::new(format!("cannot read {}: {cause}", path.display()))),
    };
    let request = translator::Request {
        missions: inputs.mission.iter().map(read).collect::<Result<_, _>>()?,
        overlay: inputs.overlay.as_ref().map(read).transpose()?,
        nodes: inputs.nodes.iter().map(read).collect::<Result<_, _>>()?,
        ..form
    };
    let mut sources = Sources::default();
    match translator::translate(&request, &mut sources) {
        Ok(translated) => {
            Ok(Translation { text: translated.text, diagnostics: translated.warnings, sources })
        }
        Err(errors) => Err(Error::located(&sources, errors)),
    }
}

/// Compiles a mission, translating it first if it is MissionLab's.
pub(super) fn compile(inputs: &Inputs, files: &Files) -> Result<Compilation, Error> {
    let library = Library::new(files);
    let open = |paths: &[PathBuf]| {
        paths.iter().map(|path| library.open(path, path).map_err(Error::new)).collect::<Result<Vec<_>, _>>()
    };
    let (mut mission, mut translation) = (Vec::new(), None);
    let is_foreign = inputs.mission.iter().any(|path| translator::is_mission(&path.to_string_lossy()));
    if !is_foreign {
        if inputs.overlay.is_some() || !inputs.nodes.is_empty() {
            return Err(Error::new(
                "`--overlay` and `--nodes` go with a `.cnl` or `.cdl` mission, not with PARS",
            ));
        }
        mission = open(&inputs.mission)?;
    }
    let env = open(&inputs.env)?;
    let mut has_own_criteria = false;
    if is_foreign {
        let form = form(&inputs.criteria, &env);
        has_own_criteria = !form.omit_criteria;
        let translated = translation.insert(translate_as(inputs, files, form)?);
        let name = format!("{} (translated)", inputs.mission[0].display());
        mission.push(Source { name, text: std::mem::take(&mut translated.text) });
    }

    // A team's robots are instances of the first `--env`, which then is no robot of its own.
    let instance = format!("use \"{}\" as ", translator::ROBOT);
    let is_team =
        mission.iter().flat_map(|source| source.text.lines()).any(|line| line.starts_with(&instance));
    let loader = WithRobot { library: &library, robot: env.first().cloned(), fell_back: Cell::new(false) };
    let request = Request {
        files: mission.into_iter().chain(env.into_iter().skip(usize::from(is_team))).collect(),
        settings: inputs.settings.clone(),
        criteria: inputs.criteria.clone(),
        requirements: inputs.requirements.clone(),
    };
    let mut compilation = pars::compile(&request, &loader);
    for criterion in compilation.model.iter_mut().flat_map(|model| &mut model.criteria) {
        if has_own_criteria && translator::MISHAPS.contains(&criterion.name.as_str()) {
            criterion.leaning = Bound::AtMost;
        }
    }
    if loader.fell_back.get() {
        let warning = Diagnostic::warning("the robot is MissionLab's ideal simulator, which has no noise");
        compilation
            .diagnostics
            .push(warning.hint("name one with `--env pioneer3at.pars` or `--env missionlab.pars`"));
    }
    if let Some(translation) = translation {
        adopt(translation, &mut compilation);
    }
    Ok(compilation)
}

/// Answers a translation's `use` of its robot.
struct WithRobot<'a> {
    library: &'a Library<'a>,
    robot: Option<Source>,
    fell_back: Cell<bool>,
}

impl Loader for WithRobot<'_> {
    fn load(&self, from: &str, path: &str) -> Result<Source, String> {
        if path == translator::ROBOT {
            match &self.robot {
                Some(robot) => return Ok(robot.clone()),
                None => self.fell_back.set(true),
            }
        }
        self.library.load(from, path)
    }
}

/// The translator's own criteria and horizon yield to the user's.
fn form(criteria: &[String], env: &[Source]) -> translator::Request {
    let flags =
        criteria.iter().flat_map(|text| [format!("criterion {text}"), format!("criterion unnamed: {text}")]);
    let texts = flags.chain(env.iter().map(|source| source.text.clone()));
    let (mut asks, mut is_open, mut has_horizon) = (!criteria.is_empty(), false, false);
    for declaration in texts.flat_map(|text| syntax::parse_file(FileId::default(), &text).0.declarations) {
        match declaration {
            Declaration::Criterion(_, question) => {
                asks = true;
                is_open |=
                    is_unbounded(&question.formula) || question.given.as_ref().is_some_and(is_unbounded);
            }
            Declaration::Set(name, _) => has_horizon |= name.text == "horizon",
            _ => {}
        }
    }
    translator::Request {
        omit_criteria: asks,
        omit_horizon: has_horizon || (asks && !is_open),
        ..Default::default()
    }
}

fn is_unbounded(formula: &Expr) -> bool {
    let mut open = vec![formula];
    while let Some(expr) = open.pop() {
        match &expr.kind {
            ExprKind::Temporal(_, None, _) | ExprKind::Until(None, ..) => return true,
            ExprKind::Name(name) if name == "horizon" => return true,
            _ => open.extend(expr.children()),
        }
    }
    false
}

/// Adds a translation's warnings to a compilation, with the files that they point into.
fn adopt(translation: Translation, compilation: &mut Compilation) {
    let mut moved = FxHashMap::default();
    for mut warning in translation.diagnostics {
        for (span, _) in &mut warning.labels {
            let add = || compilation.sources.add(translation.sources.get(span.file).clone());
            span.file = *moved.entry(span.file).or_insert_with(add);
        }
        compilation.diagnostics.push(warning);
    }
}
