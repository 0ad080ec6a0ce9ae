//! MissionLab missions (CNL, CDL) and overlays to PARS text. [`MissionLab`] is the front end; it does no I/O.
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

use pars::front_end::{DefaultRobot, FrontEnd, Input, Translation};
use pars::{Diagnostic, FileId, Source, Sources, limits};

use library::Library;

/// The library file that a translation uses as its robot, unless the user names another.
const ROBOT: &str = "missionlab_robot.pars";

/// The front end for MissionLab. A mission is one `.cdl` file, or a `.cnl` file for each robot.
#[derive(Clone, Debug, Default)]
pub struct MissionLab {
    /// The map. Without one the field is empty and has no borders.
    pub overlay: Option<Source>,
    /// Writes a linear mission as a general automaton too.
    pub general: bool,
}

fn is_mission(name: &str) -> bool {
    has_extension(name, "cnl") || has_extension(name, "cdl")
}

fn has_extension(name: &str, extension: &str) -> bool {
    name.rsplit_once('.').is_some_and(|(_, own)| own.eq_ignore_ascii_case(extension))
}

impl FrontEnd for MissionLab {
    fn recognises(&self, name: &str) -> bool {
        is_mission(name)
    }

    fn translate(&self, input: &Input, sources: &mut Sources) -> Result<Translation, Vec<Diagnostic>> {
        admit(self, input).map_err(|error| vec![error])?;
        let mut add = |source: &Source| {
            sources.add(Source {
                name: source.name.clone(),
                text: source.text.replace("\r\n", "\n").replace('\r', "\n"),
            })
        };
        let files = Files {
            missions: input.missions.iter().map(&mut add).collect(),
            overlay: self.overlay.as_ref().map(&mut add),
            built_in: library::built_in().map(|source| add(&source)).collect(),
            nodes: input.nodes.iter().map(&mut add).collect(),
            agents: add(&Source { name: "agents.cdl".to_owned(), text: cdl::AGENTS.to_owned() }),
        };
        run(self, input, &files, sources)
            .map_err(|errors| errors.into_iter().take(limits::DIAGNOSTICS).collect())
    }

    fn default_robot(&self) -> Option<DefaultRobot> {
        let warning = Diagnostic::warning("the robot is MissionLab's ideal simulator, which has no noise")
            .hint("name one with `--env pioneer3at.pars` or `--env missionlab.pars`");
        Some(DefaultRobot { path: ROBOT, warning: Some(warning) })
    }
}

struct Files {
    missions: Vec<FileId>,
    overlay: Option<FileId>,
    built_in: Vec<FileId>,
    nodes: Vec<FileId>,
    agents: FileId,
}

fn admit(options: &MissionLab, input: &Input) -> Result<(), Diagnostic> {
    if input.missions.is_empty() {
        return Err(Diagnostic::error("there is no mission to translate"));
    }
    if let Some(other) = input.missions.iter().find(|mission| !is_mission(&mission.name)) {
        let message =
            format!("`{}` is no MissionLab mission: its name ends in neither `.cnl` nor `.cdl`", other.name);
        return Err(
            Diagnostic::error(message).hint("a map goes after `--overlay`, and a robot after `--env`")
        );
    }
    let mut all = input.missions.iter().chain(&options.overlay).chain(input.nodes);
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
    options: &MissionLab,
    input: &Input,
    files: &Files,
    sources: &Sources,
) -> Result<Translation, Vec<Diagnostic>> {
    let mut translation = Translation::default();
    let warnings = &mut translation.warnings;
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
    write::file(&team, overlay.as_ref(), &library, options, input, &mut translation)
        .map_err(|error| vec![error])?;
    Ok(translation)
}
