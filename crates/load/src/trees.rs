//! Behaviour trees as missions. Unlike MissionLab's, their `--nodes` files stay files of their own, so that errors in
//! a leaf point into the user's text.

use std::path::{Path, PathBuf};

use pars::front_end::{Input, Omit, Translation};
use pars::{Compilation, Request, Source, Sources};
use vipars_engine::Error;
use vipars_tree::{BehaviorTrees, Case, Outline, PluginIds};

use crate::files::Files;
use crate::front_ends::read;
use crate::nav2::{ParameterFile, Prelude, Purpose, is_parameter_file};
use crate::{BUILT_IN, Distro, Inputs, Library};

/// Whether the mission is a behaviour tree. Options that belong to the other kinds of mission are an error.
pub fn is_tree(inputs: &Inputs) -> Result<bool, Error> {
    // A parameter file by itself runs the tree that it names, or the default.
    let is_tree = inputs.mission.iter().any(|path| vipars_tree::is_tree(&path.to_string_lossy()))
        || !inputs.mission.is_empty() && inputs.mission.iter().all(|path| is_parameter_file(path));
    let for_trees = [
        ("--tree", inputs.tree.is_some()),
        ("--distro", inputs.distro.is_some()),
        ("--script", inputs.script.is_some()),
        ("--leaves", inputs.leaves),
    ];
    let for_missionlab = [("--overlay", inputs.overlay.is_some()), ("--general", inputs.general)];
    let (others, owner) = match is_tree {
        true => (&for_missionlab[..], "a `.cnl` or `.cdl` mission"),
        false => (&for_trees[..], "a behaviour tree, in a `.xml` or `.btproj` file"),
    };
    match others.iter().find(|option| option.1) {
        Some((flag, _)) => Err(Error::new(format!("`{flag}` goes with {owner}"))),
        None => Ok(is_tree),
    }
}

/// A tree's files and options.
struct Given<'a> {
    front_end: BehaviorTrees,
    library: Library<'a>,
    missions: Vec<Source>,
    nodes: Vec<Source>,
    env: Vec<Source>,
    omit: Omit,
    parameters: Option<ParameterFile>,
    /// With a parameter file, the plugins that the tree asks for.
    plugins: PluginIds,
}

impl<'a> Given<'a> {
    fn read(inputs: &Inputs, files: &'a Files, includes_nodes: bool) -> Result<Self, Error> {
        let library = Library::new(files);
        let open = |paths: &[PathBuf]| -> Result<Vec<_>, _> {
            paths.iter().map(|path| library.open(path, path).map_err(Error::new)).collect()
        };
        let trees = inputs.mission.iter().filter(|path| !is_parameter_file(path));
        let missions = trees.map(|path| read(files, path)).collect::<Result<_, _>>()?;
        let (nodes, env) = (open(&inputs.nodes)?, open(&inputs.env)?);
        let case = |path: &PathBuf| {
            let Source { name, text } = read(files, path)?;
            Case::parse(&text)
                .map_err(|cause| Error::new(format!("cannot read the scripts in {name}: {cause}")))
        };
        let front_end = BehaviorTrees {
            main_tree: inputs.tree.clone(),
            distro: inputs.distro,
            case: inputs.script.as_ref().map(case).transpose()?,
            includes_nodes,
            library: BUILT_IN.to_owned(),
        };
        let omit = Omit::given(&inputs.criteria, &[&nodes[..], &env].concat());
        let mut given = Self {
            front_end,
            library,
            missions,
            nodes,
            env,
            omit,
            parameters: None,
            plugins: PluginIds::default(),
        };
        if let Some(path) = ParameterFile::find(inputs)? {
            given.add_nav2(inputs, files, path)?;
        }
        Ok(given)
    }

    /// Adds the prelude for a parameter file to the nodes, and a tree if the user has given none.
    fn add_nav2(&mut self, inputs: &Inputs, files: &Files, path: &Path) -> Result<(), Error> {
        if inputs.script.is_some() {
            return Err(Error::new("a dry run follows its scripts, and takes no parameter file"));
        }
        let has_no_tree = self.missions.is_empty();
        if has_no_tree {
            let file = ParameterFile::read(path, files, &PluginIds::default())?;
            self.missions.push(file.tree(files, inputs.distro.unwrap_or(Distro::Jazzy))?);
        }
        let mut sources = Sources::default();
        let demands = self.front_end.demands(&self.input(), &mut sources);
        let demands = demands.map_err(|errors| Error::located(&sources, errors))?;
        let mut file = ParameterFile::read(path, files, &demands.plugins)?;
        if has_no_tree {
            file.doubt_missing_tree(files);
        }
        let purpose = match inputs.leaves {
            true => Purpose::StandIns,
            false => Purpose::Tree {
                distro: demands.distro,
                needs_goal: demands.needs_goal,
                needs_horizon: !self.omit.horizon,
            },
        };
        let (given, is_saved) = (&[&self.nodes[..], &self.env].concat(), self.front_end.includes_nodes);
        let prelude =
            Prelude { inputs, files, given, loader: &self.library, purpose, is_saved }.write(&mut file)?;
        self.nodes.insert(0, prelude);
        (self.parameters, self.plugins) = (Some(file), demands.plugins);
        Ok(())
    }

    /// Adds the parameter file's warnings to those of a translation.
    fn warn(&mut self, translation: &mut Translation, sources: &mut Sources) {
        let warnings = self.parameters.as_mut().map(|file| file.take_warnings(sources));
        translation.warnings.splice(0..0, warnings.unwrap_or_default());
    }

    fn input(&self) -> Input<'_> {
        let Self { missions, nodes, env, library, omit, .. } = self;
        Input { missions, nodes, env, loader: library, omit: *omit }
    }
}

/// The translation as one file that holds the user's leaves, or with [`Inputs::leaves`] the stand-ins for them.
pub(crate) fn translate(inputs: &Inputs, files: &Files) -> Result<(Translation, Sources), Error> {
    let (mut given, mut sources) = (Given::read(inputs, files, true)?, Sources::default());
    let translation = match inputs.leaves {
        true => given.front_end.stand_ins(&given.input(), &mut sources),
        false => given.front_end.translate_with_outline(&given.input(), &mut sources).map(|done| done.0),
    };
    let mut translation = translation.map_err(|errors| Error::located(&sources, errors))?;
    given.warn(&mut translation, &mut sources);
    Ok((translation, sources))
}

/// The plugins of the parameter file that the tree asks for.
pub(crate) fn plugins(inputs: &Inputs, files: &Files) -> Result<PluginIds, Error> {
    Given::read(inputs, files, false).map(|given| given.plugins)
}

pub(crate) fn compile(inputs: &Inputs, files: &Files) -> Result<(Compilation, Outline), Error> {
    let (mut given, mut sources) = (Given::read(inputs, files, false)?, Sources::default());
    let translated = given.front_end.translate_with_outline(&given.input(), &mut sources);
    let (mut translation, mut outline) = translated.map_err(|errors| Error::located(&sources, errors))?;
    given.warn(&mut translation, &mut sources);
    let name = format!("{} (translated)", inputs.mission[0].display());
    let mission = Source { name, text: std::mem::take(&mut translation.text) };
    let request = Request {
        files: [mission].into_iter().chain(given.nodes).chain(given.env).collect(),
        settings: inputs.settings.clone(),
        criteria: inputs.criteria.clone(),
        requirements: inputs.requirements.clone(),
    };
    let mut compilation = pars::compile(&request, &given.library);
    translation.apply_to(&mut compilation, &sources);
    compilation.sources.import(&sources, outline.spans_mut());
    Ok((compilation, outline))
}

/// A `TreeNodesModel` of the library's behaviours, from which Groot2 offers them as nodes.
pub fn tree_nodes_model() -> Result<String, Error> {
    let path = Path::new(vipars_tree::BEHAVIOURS);
    Ok(vipars_tree::tree_nodes_model(&[Library::open_built_in(path, path).map_err(Error::new)?]))
}
