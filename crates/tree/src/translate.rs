//! The stages of a translation, in order.

use indexmap::IndexMap;
use pars::front_end::{Input, Translation};
use pars::{Diagnostic, Severity, Source, Sources};

use crate::blackboard::{self, Blackboard, Probe};
use crate::catalogue::{Kind, Version};
use crate::definitions::{Definitions, Files};
use crate::document::Document;
use crate::leaves::{self, Leaves};
use crate::names::{Names, identifier};
use crate::stand_ins::{Missing, Unknown};
use crate::tree::{Builder, NodeId, Tree};
use crate::write::{self, Form, Plan};
use crate::{BEHAVIOURS, BehaviorTrees, Demands, Distro, Outline, analysis, is_tree, nav2_library, outline};

type Errors = Vec<Diagnostic>;

/// A tree whose custom nodes have been looked for in the user's files.
pub(crate) struct Linked<'a> {
    options: &'a BehaviorTrees,
    input: &'a Input<'a>,
    tree: Tree,
    stems: Vec<String>,
    definitions: Definitions,
    names: Names,
    /// An unknown node is here as it would be with its stand-in.
    leaves: Leaves,
    unknown: Vec<Unknown>,
    /// Why a behaviour or a Nav2 leaf of the library cannot stand for the unknown node with this ID.
    notes: IndexMap<String, String>,
    /// The library's behaviours, if the tree uses them and the user's files do not.
    behaviours: Option<Source>,
    /// The declarations of a dry run's leaves.
    scripted: Vec<String>,
    warnings: Vec<Diagnostic>,
}

impl<'a> Linked<'a> {
    pub fn new(
        options: &'a BehaviorTrees,
        input: &'a Input<'a>,
        sources: &mut Sources,
    ) -> Result<Self, Errors> {
        if let Some(other) = input.missions.iter().find(|file| !is_tree(&file.name)) {
            let error =
                Diagnostic::error(format!("{} cannot be one mission with a behaviour tree", other.name));
            return Err(vec![
                error.hint("give the tree's leaves with `--nodes`, and a robot or a world with `--env`"),
            ]);
        }
        let mut document =
            Document::read(input.missions, input.loader, sources).map_err(|error| vec![error])?;
        let files = Files { loader: input.loader, library: &options.library };
        let mut definitions = Definitions::default();
        definitions.add(&[input.nodes, input.env].concat(), files, sources)?;
        let tree = build(options, &mut document, &definitions).map_err(|error| vec![error])?;
        let (leaves, unknown, notes, behaviours, scripted) = Default::default();
        let (stems, names) = (outline::stems(&tree), Names::avoiding(&definitions.taken));
        let warnings = std::mem::take(&mut document.warnings);
        let mut linked = Self {
            options,
            input,
            tree,
            stems,
            definitions,
            names,
            leaves,
            unknown,
            notes,
            behaviours,
            scripted,
            warnings,
        };
        linked.offer_behaviours(files, sources)?;
        linked.link(&document)?;
        Ok(linked)
    }

    fn is_scripted(&self, node: NodeId) -> bool {
        let node = &self.tree.nodes[node];
        node.children.is_empty() && self.options.case.as_ref().is_some_and(|case| case.has(node.label()))
    }

    /// Adds the library's behaviours, if one of them is a node that has no other definition, and a robot can run it.
    fn offer_behaviours(&mut self, files: Files, sources: &mut Sources) -> Result<(), Errors> {
        let is_open = |id: &NodeId| {
            let node = &self.tree.nodes[*id];
            node.kind == Kind::Custom
                && !self.is_scripted(*id)
                && leaves::definition(&node.id, &self.definitions).is_none()
                && nav2_library::definition(&self.tree, *id, &self.definitions) == Ok(None)
        };
        let open: Vec<_> =
            (0..self.tree.nodes.len()).filter(is_open).map(|id| &self.tree.nodes[id]).collect();
        let source = if open.is_empty() {
            None
        } else {
            files.loader.load(&self.input.missions[0].name, BEHAVIOURS).ok()
        };
        let Some(source) = source else { return Ok(()) };
        let mut library = Definitions::default();
        library.add(std::slice::from_ref(&source), files, sources)?;
        let mut is_wanted = false;
        for node in open {
            let Some(declaration) = library.get(&node.id) else { continue };
            let obstacle = if !leaves::takes_all_ports(node, declaration) {
                "has other ports".to_owned()
            } else if !self.definitions.has_robot() {
                "needs a robot, such as `--env pioneer3at.pars`".to_owned()
            } else if let Some(name) = self.definitions.clash(&library) {
                format!("comes with a `{name}`, which your files declare too")
            } else {
                is_wanted = true;
                continue;
            };
            self.notes.insert(node.id.clone(), format!("the library's `{}` {obstacle}", node.id));
        }
        if is_wanted {
            self.definitions.add(std::slice::from_ref(&source), files, sources)?;
            self.names = Names::avoiding(&self.definitions.taken);
            self.behaviours = Some(source);
        }
        Ok(())
    }

    fn link(&mut self, document: &Document) -> Result<(), Errors> {
        let pars_names = leaves::pars_names(&self.tree);
        let (mut unknown, mut errors) = (IndexMap::<_, Vec<_>>::new(), Vec::new());
        for (id, node) in self.tree.nodes.iter().enumerate().filter(|(_, node)| node.kind == Kind::Custom) {
            let case = self.options.case.as_ref().filter(|_| node.children.is_empty());
            let name = &pars_names[node.id.as_str()];
            // The user's own definition comes before Nav2's, and Nav2's before a behaviour of the library.
            let is_own =
                [format!("{name}_"), name.clone()].iter().any(|name| self.definitions.own(name).is_some());
            let of_nav2 =
                if is_own { Ok(None) } else { nav2_library::definition(&self.tree, id, &self.definitions) };
            if let Err(why) = &of_nav2 {
                self.notes.insert(node.id.clone(), why.clone());
            }
            if let Some((leaf, text)) =
                case.and_then(|case| case.leaf(node.label(), &self.stems[id], &mut self.names))
            {
                self.leaves.insert(id, leaf);
                self.scripted.push(text);
            } else if let Ok(Some(definition)) = of_nav2 {
                // The library's leaves leave out ports on purpose, so no port is taken for a misspelt one.
                match leaves::bind(node, definition, &self.definitions, &mut Vec::new()) {
                    Ok(mut leaf) => {
                        nav2_library::complete(&self.tree, node, &mut leaf, &mut self.warnings);
                        self.leaves.insert(id, leaf);
                    }
                    Err(error) => errors.push(error),
                }
            } else if let Some(definition) =
                leaves::definition(name, &self.definitions).filter(|_| !self.notes.contains_key(&node.id))
            {
                match leaves::bind(node, definition, &self.definitions, &mut self.warnings) {
                    Ok(leaf) => drop(self.leaves.insert(id, leaf)),
                    Err(error) => errors.push(error),
                }
            } else {
                unknown.entry(name.clone()).or_default().push(id);
            }
        }
        for (name, nodes) in unknown {
            let unknown = Unknown::new(name, nodes, &self.tree, document);
            self.leaves.extend(unknown.nodes.iter().map(|&id| (id, unknown.leaf(&self.tree.nodes[id]))));
            self.unknown.push(unknown);
        }
        if errors.is_empty() { Ok(()) } else { Err(distinct(errors)) }
    }

    pub fn demands(&self) -> Demands {
        Demands::of(&self.tree, &self.leaves)
    }

    pub fn stand_ins(self, sources: &Sources) -> Translation {
        let uses = blackboard::uses::find(&self.tree, &self.leaves);
        let text = Missing::find(&self.tree, &uses, &self.definitions, &self.unknown).stand_ins(sources);
        Translation { text, warnings: distinct(self.warnings), ..Translation::default() }
    }

    pub fn translate(self, sources: &Sources) -> Result<(Translation, Outline), Errors> {
        let Self { options, input, tree, stems, definitions, mut names, leaves, mut warnings, .. } = self;
        let uses = blackboard::uses::find(&tree, &leaves);
        let missing = Missing::find(&tree, &uses, &definitions, &self.unknown).errors(&self.notes);
        if !missing.is_empty() {
            return Err(missing);
        } else if let Some(mission) = definitions.get("Mission") {
            let error = Diagnostic::error("the tree is the mission, so no other file may declare `Mission`");
            return Err(vec![error.at(mission.name().span)]);
        }
        let files: Vec<_> = input.nodes.iter().chain(input.env).chain(&self.behaviours).cloned().collect();
        let probe = Probe { files: &files, loader: input.loader };
        let context = blackboard::Context {
            tree: &tree,
            leaves: &leaves,
            uses: &uses,
            definitions: &definitions,
            stems: &stems,
            probe,
        };
        let board = Blackboard::infer(context, &mut names).map_err(|error| vec![error])?;
        warnings.extend(board.lookalikes(context));

        let case = options.case.as_ref();
        let with_yields =
            case.is_some_and(|case| case.ticks_exactly_once()) || analysis::can_observe_yields(&tree);
        let facts = analysis::analyse(&tree, &leaves, &board, with_yields);
        warnings.extend(analysis::warnings(&tree, &leaves, &board, &facts));

        let plan = Plan {
            tree: &tree,
            leaves: &leaves,
            board: &board,
            facts: &facts,
            definitions: &definitions,
            stems: &stems,
            with_yields,
            case,
        };
        let form = Form {
            omit: input.omit,
            uses: if self.behaviours.is_some() { &[BEHAVIOURS] } else { &[] },
            declarations: &self.scripted,
            included: if options.includes_nodes { input.nodes } else { &[] },
        };
        let write::Output { text, source_map, outline, mishaps, diagnostics } =
            write::write(plan, names, &form, sources);
        let (errors, more): (Vec<_>, Vec<_>) =
            diagnostics.into_iter().partition(|it| it.severity == Severity::Error);
        if !errors.is_empty() {
            return Err(distinct(errors));
        }
        warnings.extend(more);
        Ok((Translation { text, warnings: distinct(warnings), mishaps, source_map }, outline))
    }
}

fn build(
    options: &BehaviorTrees,
    document: &mut Document,
    definitions: &Definitions,
) -> Result<Tree, Diagnostic> {
    let case = options.case.as_ref();
    let distro = options.distro.or(case.and_then(|case| case.nav2));
    let version = case.and_then(|case| case.version()).map_or_else(|| document.version(distro), Ok)?;
    let distro = distro.unwrap_or(if version == Version::Three { Distro::Humble } else { Distro::Jazzy });
    let main = document.main_tree(options.main_tree.as_deref())?;
    // A team's own node takes the place of Nav2's. In a dry run, `GoalUpdated` is Nav2's unless it has a script.
    let choose = |id: &str, name: Option<&str>| {
        let is_scripted =
            case.is_some_and(|case| case.has(name.unwrap_or(id))) && Kind::of_nav2(id, distro).is_none();
        if is_scripted || leaves::definition(&identifier(id), definitions).is_some() {
            Some(Kind::Custom)
        } else {
            (case.is_some() && id == "GoalUpdated").then_some(Kind::GoalUpdated)
        }
    };
    Builder::build(document, &main, (version, distro), &choose)
}

/// Each use of a subtree repeats its faults, so each is reported once. Only so many are worth reading.
fn distinct(diagnostics: Vec<Diagnostic>) -> Vec<Diagnostic> {
    diagnostics
        .into_iter()
        .collect::<indexmap::IndexSet<_>>()
        .into_iter()
        .take(pars::limits::DIAGNOSTICS)
        .collect()
}
