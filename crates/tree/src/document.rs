//! The files of a mission together: their includes, their trees, their `TreeNodesModel`s, and which tree is the main one.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;
use pars::{Diagnostic, Loader, Source, Sources, Span};

use crate::catalogue::{self, Category, Version};
use crate::xml::{self, Attribute, Element};
use crate::{Distro, limits};

/// What a `TreeNodesModel` says of one type of node.
#[derive(Clone, Debug)]
pub(crate) struct NodeModel {
    /// Absent for a subtree.
    pub category: Option<Category>,
    pub ports: IndexMap<String, PortModel>,
}

#[derive(Clone, Debug)]
pub(crate) struct PortModel {
    pub is_input: bool,
    pub is_output: bool,
    pub default: Option<Attribute>,
}

#[derive(Default)]
pub(crate) struct Document {
    /// The `BehaviorTree` elements by their IDs.
    pub trees: IndexMap<String, Element>,
    pub models: HashMap<String, NodeModel>,
    /// `main_tree_to_execute` and `BTCPP_format`, from the first file that has each.
    main: Option<Attribute>,
    format: Option<Attribute>,
    /// The first file's `root`.
    root: Span,
    /// The names of the files that have been read.
    read: HashSet<String>,
    pub warnings: Vec<Diagnostic>,
}

impl Document {
    pub fn read(files: &[Source], loader: &dyn Loader, sources: &mut Sources) -> Result<Self, Diagnostic> {
        let mut document = Self::default();
        for file in files {
            document.add(file.clone(), loader, sources, &mut Vec::new())?;
        }
        Ok(document)
    }

    /// `including` names the files whose includes have led here.
    fn add(
        &mut self,
        source: Source,
        loader: &dyn Loader,
        sources: &mut Sources,
        including: &mut Vec<String>,
    ) -> Result<(), Diagnostic> {
        let name = source.name.clone();
        if !self.read.insert(name.clone()) {
            return Ok(());
        }
        let file = sources.add(source);
        let root = xml::parse(file, &sources.get(file).text)?;
        if root.tag != "root" {
            let message = format!("this is no behaviour tree: it begins with `<{}>`, not `<root>`", root.tag);
            return Err(Diagnostic::error(message).at(root.span));
        }
        if self.read.len() == 1 {
            self.root = root.span;
        }
        self.main = self.main.take().or_else(|| root.attribute("main_tree_to_execute").cloned());
        self.format = self.format.take().or_else(|| root.attribute("BTCPP_format").cloned());
        including.push(name.clone());
        for include in root.children.iter().filter(|child| child.tag == "include") {
            let included = self.find(include, &name, loader)?;
            if including.contains(&included.name) {
                return Err(Diagnostic::error(format!("{} includes itself", included.name)).at(include.span));
            } else if self.read.len() >= limits::FILES || including.len() >= limits::DEPTH {
                let (files, depth) = (limits::FILES, limits::DEPTH);
                let message = format!("the includes exceed {files} files, or {depth} inside each other");
                return Err(Diagnostic::error(message).at(include.span));
            }
            self.add(included, loader, sources, including)?;
        }
        including.pop();
        for child in root.children {
            match child.tag.as_str() {
                "BehaviorTree" => self.add_tree(child),
                "TreeNodesModel" => self.models.extend(child.children.iter().filter_map(node_model)),
                _ => {}
            }
        }
        Ok(())
    }

    fn add_tree(&mut self, tree: Element) {
        let id = tree.value("ID").map_or_else(|| format!("BehaviorTree_{}", self.trees.len()), str::to_owned);
        let span = tree.span;
        if let Some(earlier) = self.trees.insert(id.clone(), tree) {
            let warning = Diagnostic::warning(format!("there are two trees called `{id}`"));
            self.warnings.push(warning.label(span, "this one counts").label(earlier.span, "and not this"));
        }
    }

    /// The file that an `include` names. Without ROS, a package can only be looked for round the including file.
    fn find(&mut self, include: &Element, from: &str, loader: &dyn Loader) -> Result<Source, Diagnostic> {
        const MOST_LEVELS_UP: usize = 8;
        let path = &include.required("path")?.value;
        let missing =
            |cause: &str| Diagnostic::error(format!("cannot include `{path}`: {cause}")).at(include.span);
        let Some(package) = include.value("ros_pkg").filter(|_| !path.starts_with('/')) else {
            return loader.load(from, path).map_err(|cause| missing(&cause));
        };
        let mut in_package = (0..=MOST_LEVELS_UP).map(|up| format!("{}{package}/{path}", "../".repeat(up)));
        if let Some(source) = in_package.find_map(|path| loader.load(from, &path).ok()) {
            return Ok(source);
        }
        let beside = [path.clone(), format!("../{path}"), path.rsplit('/').next().unwrap_or(path).to_owned()];
        let source = beside.iter().find_map(|path| loader.load(from, path).ok().filter(|it| it.name != from));
        let source = source.ok_or_else(|| {
            missing(&format!("the package `{package}` is in no folder above this file"))
                .hint("copy the included file beside this one")
        })?;
        let message = format!("the package `{package}` was not found, so {} is included", source.name);
        self.warnings.push(Diagnostic::warning(message).at(include.span));
        Ok(source)
    }

    /// The version of BehaviorTree.CPP that runs the tree. Version 4 also takes files that state no format.
    pub fn version(&mut self, distro: Option<Distro>) -> Result<Version, Diagnostic> {
        if let Some(format) = &self.format {
            return match format.value.trim() {
                "3" => Ok(Version::Three),
                "4" => Ok(Version::Four),
                other => Err(Diagnostic::error(format!("vipars reads the formats 3 and 4, not `{other}`"))
                    .at(format.span)),
            };
        }
        if let Some(distro) = distro {
            return Ok(if distro == Distro::Humble { Version::Three } else { Version::Four });
        }
        let mut elements = self.trees.values().flat_map(Element::descendants);
        let Some(newer) = elements.find(|element| catalogue::needs_version_4(element)) else {
            return Ok(Version::Three);
        };
        let warning = Diagnostic::warning("the file states no format, and is read as version 4")
            .label(newer.span, "version 3 would refuse this")
            .hint("add `BTCPP_format=\"4\"` to `<root>`");
        self.warnings.push(warning);
        Ok(Version::Four)
    }

    /// The ID of the tree to run. `chosen` is the user's choice.
    pub fn main_tree(&mut self, chosen: Option<&str>) -> Result<String, Diagnostic> {
        let ids: Vec<_> = self.trees.keys().map(String::as_str).collect();
        if ids.is_empty() {
            return Err(Diagnostic::error("the file has no `<BehaviorTree>`").at(self.root));
        }
        let choices = format!("choose one with `--tree`: {}", ids.join(", "));
        let named = self.main.as_ref().map(|main| (main.value.as_str(), main.span));
        match (chosen.map(|id| (id, self.root)).or(named), &ids[..]) {
            (Some((id, _)), _) if ids.contains(&id) => return Ok(id.to_owned()),
            (Some((id, span)), _) => {
                return Err(Diagnostic::error(format!("there is no tree called `{id}`"))
                    .at(span)
                    .hint(choices));
            }
            (None, [only]) => return Ok((*only).to_owned()),
            (None, _) => {}
        }
        let subtrees =
            self.trees.values().flat_map(Element::descendants).filter(|it| it.tag.starts_with("SubTree"));
        let used: HashSet<_> = subtrees.filter_map(|subtree| subtree.value("ID")).collect();
        let unused: Vec<_> = ids.iter().filter(|id| !used.contains(*id)).collect();
        let [&only] = unused[..] else {
            let error = Diagnostic::error("the file has several trees, and names none as the main one");
            return Err(error.at(self.root).hint(choices));
        };
        let message = format!("no main tree is named, so `{only}` is run: all the others are its subtrees");
        self.warnings.push(Diagnostic::warning(message).at(self.trees[only].span).hint(choices));
        Ok(only.to_owned())
    }
}

fn node_model(element: &Element) -> Option<(String, NodeModel)> {
    let ports = element.children.iter().filter_map(|port| {
        let (is_input, is_output) = match port.tag.as_str() {
            "input_port" => (true, false),
            "output_port" => (false, true),
            "inout_port" | "bidirectional_port" => (true, true),
            _ => return None,
        };
        let default = port.attribute("default").filter(|default| !default.value.is_empty()).cloned();
        Some((port.value("name")?.to_owned(), PortModel { is_input, is_output, default }))
    });
    let model = NodeModel { category: Category::of_tag(&element.tag), ports: ports.collect() };
    Some((element.value("ID")?.to_owned(), model))
}
