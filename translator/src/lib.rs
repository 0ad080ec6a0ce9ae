//! MissionLab missions (CNL, CDL) and overlays to PARS text. This crate does no I/O.
//!
//! The readers (`cnl`, `fsa`, `cdl`) give each robot's `network` of nodes. `controller` checks it against the
//! `library` of nodes and folds what is constant, and `write` makes one PARS file of all robots and their world.

mod cdl;
mod cnl;
mod controller;
mod fsa;
mod library;
mod literal;
mod names;
mod network;
mod overlay;
mod parsing;
mod signature;
mod write;

use pars::{Diagnostic, FileId, Source, Sources, limits};

use library::Library;

/// The file that a translation uses as its robot. The caller's loader may answer it with any robot model.
pub const ROBOT: &str = "missionlab_robot.pars";

/// Those of a translation's own criteria that are bad when they hold.
pub const MISHAPS: [&str; 2] = ["collision", "still_running"];

/// What to translate, and how.
#[derive(Clone, Debug, Default)]
pub struct Request {
    /// One `.cdl` file, or a `.cnl` file for each robot.
    pub missions: Vec<Source>,
    /// The map. Without one the field is empty and has no borders.
    pub overlay: Option<Source>,
    /// PARS files that add nodes, or replace those of the same names.
    pub nodes: Vec<Source>,
    /// Writes a linear mission as a general automaton too.
    pub general: bool,
    /// Leaves out the criteria on final states and collisions.
    pub omit_criteria: bool,
    /// Leaves out the estimated horizon.
    pub omit_horizon: bool,
}

/// A translated mission.
#[derive(Clone, Debug)]
pub struct Translation {
    /// One PARS file.
    pub text: String,
    /// What was assumed or left out.
    pub warnings: Vec<Diagnostic>,
}

/// Whether a file's name says that it is a MissionLab mission.
pub fn is_mission(name: &str) -> bool {
    has_extension(name, "cnl") || has_extension(name, "cdl")
}

fn has_extension(name: &str, extension: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(extension))
}

/// Translates a mission. Its files are added to `sources`, to which the diagnostics refer.
pub fn translate(request: &Request, sources: &mut Sources) -> Result<Translation, Vec<Diagnostic>> {
    admit(request).map_err(|error| vec![error])?;
    let mut add = |source: &Source| {
        sources.add(Source {
            name: source.name.clone(),
            text: source.text.replace("\r\n", "\n").replace('\r', "\n"),
        })
    };
    let files = Files {
        missions: request.missions.iter().map(&mut add).collect(),
        overlay: request.overlay.as_ref().map(&mut add),
        built_in: library::built_in().map(|source| add(&source)).collect(),
        nodes: request.nodes.iter().map(&mut add).collect(),
        agents: add(&Source { name: "agents.cdl".to_owned(), text: cdl::AGENTS.to_owned() }),
    };
    let mut warnings = Vec::new();
    match run(request, &files, sources, &mut warnings) {
        Ok(text) => Ok(Translation { text, warnings }),
        Err(mut errors) => {
            errors.truncate(limits::DIAGNOSTICS);
            Err(errors)
        }
    }
}

struct Files {
    missions: Vec<FileId>,
    overlay: Option<FileId>,
    built_in: Vec<FileId>,
    nodes: Vec<FileId>,
    agents: FileId,
}

fn admit(request: &Request) -> Result<(), Diagnostic> {
    if request.missions.is_empty() {
        return Err(Diagnostic::error("there is no mission to translate"));
    }
    if let Some(other) = request.missions.iter().find(|mission| !is_mission(&mission.name)) {
        let message =
            format!("`{}` is no MissionLab mission: its name ends in neither `.cnl` nor `.cdl`", other.name);
        return Err(
            Diagnostic::error(message).hint("a map goes after `--overlay`, and a robot after `--env`")
        );
    }
    let mut all = request.missions.iter().chain(&request.overlay).chain(&request.nodes);
    match all.find(|source| source.text.len() > limits::MODEL_BYTES) {
        Some(large) => Err(Diagnostic::error(format!(
            "`{}` is larger than the limit of {} MiB",
            large.name,
            limits::MODEL_BYTES >> 20
        ))),
        None => Ok(()),
    }
}

fn run(
    request: &Request,
    files: &Files,
    sources: &Sources,
    warnings: &mut Vec<Diagnostic>,
) -> Result<String, Vec<Diagnostic>> {
    let library = Library::read(sources, &files.built_in, &files.nodes)?;
    let (mut networks, mut errors) = (Vec::new(), Vec::new());
    for &file in &files.missions {
        let source = sources.get(file);
        let read = if has_extension(&source.name, "cdl") {
            cdl::read(&source.text, file, files.agents, &library, warnings)
        } else {
            cnl::read(&source.text, file).map(|network| vec![network])
        };
        match read {
            Ok(robots) => networks.extend(robots),
            Err(found) => errors.extend(found),
        }
    }
    let overlay =
        files.overlay.map(|file| overlay::read(&sources.get(file).text, file, warnings)).transpose();
    let overlay = overlay.unwrap_or_else(|error| {
        errors.push(error);
        None
    });
    if !errors.is_empty() {
        return Err(errors);
    }
    let team = controller::team(&networks, &library, sources, warnings)?;
    write::file(&team, overlay.as_ref(), &library, request, warnings).map_err(|error| vec![error])
}
