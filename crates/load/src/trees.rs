//! Behaviour trees as missions. Unlike MissionLab's, their `--nodes` files stay files of their own, so that errors in
//! a leaf point into the user's text.

use std::path::{Path, PathBuf};

use pars::front_end::{Input, Omit, Translation};
use pars::{Compilation, Request, Source, Sources};
use vipars_engine::Error;
use vipars_tree::{BehaviorTrees, Case, Outline};

use crate::files::Files;
use crate::front_ends::read;
use crate::{BUILT_IN, Inputs, Library};

/// Whether the mission is a behaviour tree. Options that belong to the other kinds of mission are an error.
pub fn is_tree(inputs: &Inputs) -> Result<bool, Error> {
    let is_tree = inputs.mission.iter().any(|path| vipars_tree::is_tree(&path.to_string_lossy()));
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
}

impl<'a> Given<'a> {
    fn read(inputs: &Inputs, files: &'a Files, includes_nodes: bool) -> Result<Self, Error> {
        let library = Library::new(files);
        let open = |paths: &[PathBuf]| -> Result<Vec<_>, _> {
            paths.iter().map(|path| library.open(path, path).map_err(Error::new)).collect()
        };
        let missions = inputs.mission.iter().map(|path| read(files, path)).collect::<Result<_, _>>()?;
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
        Ok(Self { front_end, library, missions, nodes, env, omit })
    }

    fn input(&self) -> Input<'_> {
        let Self { missions, nodes, env, library, omit, .. } = self;
        Input { missions, nodes, env, loader: library, omit: *omit }
    }
}

/// The translation as one file that holds the user's leaves, or with [`Inputs::leaves`] the stand-ins for them.
pub(crate) fn translate(inputs: &Inputs, files: &Files) -> Result<(Translation, Sources), Error> {
    let (given, mut sources) = (Given::read(inputs, files, true)?, Sources::default());
    let translation = match inputs.leaves {
        true => given.front_end.stand_ins(&given.input(), &mut sources),
        false => given.front_end.translate_with_outline(&given.input(), &mut sources).map(|done| done.0),
    };
    Ok((translation.map_err(|errors| Error::located(&sources, errors))?, sources))
}

pub(crate) fn compile(inputs: &Inputs, files: &Files) -> Result<(Compilation, Outline), Error> {
    let (given, mut sources) = (Given::read(inputs, files, false)?, Sources::default());
    let translated = given.front_end.translate_with_outline(&given.input(), &mut sources);
    let (mut translation, mut outline) = translated.map_err(|errors| Error::located(&sources, errors))?;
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
