//! The main tree with its subtrees copied in, its ports checked, and each key resolved to one entry of the blackboard.

use std::collections::HashMap;

use indexmap::IndexMap;
use pars::{Diagnostic, Span};

use crate::catalogue::{Category, Hook, Kind, PortType, Status, Trigger, Version};
use crate::document::Document;
use crate::script::{self, Statement};
use crate::xml::{Attribute, Element};
use crate::{Distro, limits, literal};

/// A node's place in [`Tree::nodes`].
pub(crate) type NodeId = usize;
/// An entry's place in [`Tree::entries`].
pub(crate) type EntryId = usize;

pub(crate) struct Tree {
    pub id: String,
    pub version: Version,
    pub distro: Distro,
    /// In depth-first order, so the root is the first and a node comes before all that is below it.
    pub nodes: Vec<Node>,
    pub entries: Vec<Entry>,
}

pub(crate) struct Node {
    /// The ID of its type, or for a `SubTree` that of the tree.
    pub id: String,
    pub name: Option<String>,
    /// Its other attributes as they are written, for a report to show.
    pub attributes: Vec<String>,
    pub span: Span,
    pub kind: Kind,
    /// For a custom leaf, absent unless the file says which it is.
    pub category: Option<Category>,
    pub parent: Option<NodeId>,
    pub children: Vec<NodeId>,
    pub ports: IndexMap<String, Port>,
    pub scripts: IndexMap<Hook, Script>,
}

#[derive(Clone, Debug)]
pub(crate) struct Port {
    pub value: PortValue,
    pub span: Span,
}

#[derive(Clone, Debug)]
pub(crate) enum PortValue {
    Literal(String),
    Entry(EntryId),
}

pub(crate) struct Script {
    pub statements: Vec<Statement>,
    /// The entry of each name in it.
    pub entries: HashMap<String, EntryId>,
    pub span: Span,
}

pub(crate) struct Entry {
    pub key: String,
    /// The `SubTree` whose blackboard it is on, unless it is on the root's.
    pub owner: Option<NodeId>,
    /// Where it is first named.
    pub span: Span,
    /// The literal that a `SubTree` tag writes to it when the tree is loaded.
    pub initial: Option<String>,
}

impl Node {
    /// What messages call it.
    pub fn label(&self) -> &str {
        self.name.as_deref().unwrap_or(&self.id)
    }

    pub fn literal(&self, port: &str) -> Option<&str> {
        if let PortValue::Literal(text) = &self.ports.get(port)?.value { Some(text) } else { None }
    }

    pub fn number(&self, port: &str) -> Option<f64> {
        self.literal(port).and_then(literal::number)
    }

    pub fn flag(&self, port: &str) -> Option<bool> {
        self.literal(port).and_then(literal::boolean)
    }

    /// The value of a port of the type [`PortType::Status`].
    pub fn status(&self, port: &str) -> Status {
        self.literal(port).and_then(Status::parse).unwrap_or(Status::Failure)
    }

    pub fn entry(&self, port: &str) -> Option<EntryId> {
        if let PortValue::Entry(entry) = self.ports.get(port)?.value { Some(entry) } else { None }
    }

    /// The port that limits a `Repeat`, a `RetryUntilSuccessful` or a `RecoveryNode`.
    pub fn limit_port(&self) -> &'static str {
        match self.kind {
            Kind::Repeat(Status::Success) => "num_cycles",
            Kind::Repeat(_) => "num_attempts",
            _ => "number_of_retries",
        }
    }

    /// Whether it is a `Repeat` or a `RetryUntilSuccessful` without a limit.
    pub fn is_endless(&self) -> bool {
        matches!(self.kind, Kind::Repeat(_)) && self.number(self.limit_port()) == Some(-1.0)
    }

    pub fn has_precondition(&self) -> bool {
        Hook::BEFORE.iter().any(|(hook, _)| self.scripts.contains_key(hook))
    }

    /// Whether it notices when the entry `goal` or `goals` changes.
    pub fn watches_goal(&self) -> bool {
        matches!(self.kind, Kind::GoalUpdated | Kind::Throttle(Trigger::Goal | Trigger::Speed))
    }
}

/// One blackboard.
#[derive(Default)]
struct Scope {
    /// The `SubTree` that has it, and the blackboard around that.
    owner: Option<(NodeId, usize)>,
    own: HashMap<String, EntryId>,
    /// Keys that stand for a key of the parent.
    remapped: HashMap<String, String>,
    autoremap: bool,
}

pub(crate) struct Builder<'a> {
    document: &'a Document,
    /// Overrides the kind of a node that is not BehaviorTree.CPP's own, given its ID and name.
    choose: &'a dyn Fn(&str, Option<&str>) -> Option<Kind>,
    tree: Tree,
    scopes: Vec<Scope>,
    /// The IDs of the trees that are being copied, outermost first.
    open: Vec<&'a str>,
}

impl<'a> Builder<'a> {
    pub fn build(
        document: &'a Document,
        main: &'a str,
        (version, distro): (Version, Distro),
        choose: &'a dyn Fn(&str, Option<&str>) -> Option<Kind>,
    ) -> Result<Tree, Diagnostic> {
        let tree = Tree { id: main.to_owned(), version, distro, nodes: Vec::new(), entries: Vec::new() };
        let mut builder = Self { document, choose, tree, scopes: vec![Scope::default()], open: Vec::new() };
        builder.copy_tree(main, None, 0, 0)?;
        Ok(builder.tree)
    }

    fn copy_tree(
        &mut self,
        id: &'a str,
        parent: Option<NodeId>,
        scope: usize,
        depth: usize,
    ) -> Result<(), Diagnostic> {
        let element = &self.document.trees[id];
        let [root] = &element.children[..] else {
            let message = format!("the tree `{id}` must have one child, and has {}", element.children.len());
            return Err(Diagnostic::error(message).at(element.span));
        };
        self.open.push(id);
        self.add(root, parent, scope, depth)?;
        self.open.pop();
        Ok(())
    }

    fn add(
        &mut self,
        element: &'a Element,
        parent: Option<NodeId>,
        scope: usize,
        depth: usize,
    ) -> Result<(), Diagnostic> {
        let (id, kind) = self.classify(element, parent)?;
        self.check_size(element, id, kind, depth)?;
        let number = self.tree.nodes.len();
        let stated = Category::of_tag(&element.tag).or_else(|| self.document.models.get(id)?.category);
        let category = match (kind, element.children.len()) {
            (Kind::Custom, 0) => stated,
            (Kind::Custom, 1) => stated.or(Some(Category::Decorator)),
            (Kind::Custom, _) => stated.or(Some(Category::Control)),
            _ => Some(kind.category()),
        };
        let written = element
            .attributes
            .iter()
            .filter(|it| !it.value.is_empty() && it.name != "ID" && it.name != "name");
        let mut node = Node {
            id: id.to_owned(),
            name: element.value("name").filter(|name| !name.is_empty()).map(str::to_owned),
            attributes: written.map(|it| format!("{}=\"{}\"", it.name, it.value)).collect(),
            span: element.span,
            kind,
            category,
            parent,
            children: Vec::new(),
            ports: IndexMap::new(),
            scripts: IndexMap::new(),
        };
        let attributes = self.read_hooks(element, &mut node, scope)?;
        match kind {
            Kind::SubTree => {}
            Kind::Custom => self.read_custom_ports(&attributes, &mut node, scope),
            _ => self.read_built_in_ports(&attributes, &mut node, scope)?,
        }
        self.tree.nodes.push(node);
        parent.into_iter().for_each(|parent| self.tree.nodes[parent].children.push(number));
        if kind == Kind::SubTree {
            let inner = self.open_scope(element, &attributes, number, scope)?;
            return self.copy_tree(id, Some(number), inner, depth + 1);
        }
        element.children.iter().try_for_each(|child| self.add(child, Some(number), scope, depth + 1))
    }

    fn classify(&self, element: &'a Element, parent: Option<NodeId>) -> Result<(&'a str, Kind), Diagnostic> {
        let Tree { version, distro, .. } = self.tree;
        let error = |message: String| Diagnostic::error(message).at(element.span);
        let is_long_form = Category::of_tag(&element.tag).is_some();
        let mut id = if is_long_form { &element.required("ID")?.value } else { &element.tag };
        let parent_kind = parent.map(|parent| self.tree.nodes[parent].kind);
        if is_long_form
            && version == Version::Four
            && parent_kind == Some(Kind::ReactiveChain(Status::Success))
        {
            let message =
                "BehaviorTree.CPP 4.7 and later refuse this form directly under a `ReactiveSequence`";
            return Err(error(message.into()).hint(format!("write `<{id} …/>`, which means the same")));
        }
        let other_version = if version == Version::Three { Version::Four } else { Version::Three };
        let is_tree = version == Version::Three && self.document.trees.contains_key(id);
        let kind = match Kind::of_library(id, version).or_else(|| (self.choose)(id, element.value("name"))) {
            Some(Kind::SubTree) => {
                id = &element.required("ID")?.value;
                Kind::SubTree
            }
            Some(kind) => kind,
            None if version == Version::Four && Kind::of_library(id, other_version).is_some() => {
                let hint = match id.as_str() {
                    "SequenceStar" => {
                        "it is now `SequenceWithMemory`, which also keeps its place when it is halted"
                    }
                    "SubTreePlus" => "it is now `SubTree`",
                    "RetryUntilSuccesful" => "it is now spelt `RetryUntilSuccessful`",
                    _ => "use `Precondition` or `_while`",
                };
                return Err(error(format!("version 4 of BehaviorTree.CPP has no `{id}`")).hint(hint));
            }
            None => {
                let is_subtree = is_tree && element.children.is_empty() && !self.open.contains(&id.as_str());
                let is_subtree = is_subtree && !is_long_form && !self.document.models.contains_key(id);
                Kind::of_nav2(id, distro).unwrap_or(if is_subtree { Kind::SubTree } else { Kind::Custom })
            }
        };
        if kind == Kind::SubTree && !self.document.trees.contains_key(id) {
            let nearest = pars::nearest(id, self.document.trees.keys().map(String::as_str));
            let hint = nearest
                .map_or("`<include path=\"…\"/>` adds the trees of another file".into(), |name| {
                    format!("did you mean `{name}`?")
                });
            return Err(error(format!("there is no tree called `{id}`")).hint(hint));
        } else if kind == Kind::SubTree && self.open.contains(&id.as_str()) {
            return Err(error(format!("the subtree `{id}` is recursive: {} > {id}", self.open.join(" > "))));
        }
        Ok((id, kind))
    }

    fn check_size(&self, element: &Element, id: &str, kind: Kind, depth: usize) -> Result<(), Diagnostic> {
        let count = element.children.len();
        let stated = Category::of_tag(&element.tag).or_else(|| self.document.models.get(id)?.category);
        let (least, most) = match stated.filter(|_| kind == Kind::Custom) {
            Some(Category::Action | Category::Condition) => (0, 0),
            Some(Category::Decorator) => (1, 1),
            Some(Category::Control) => (1, usize::MAX),
            None => kind.children(self.tree.version),
        };
        let message = if depth >= limits::DEPTH {
            format!("nodes are nested more than {} deep", limits::DEPTH)
        } else if self.tree.nodes.len() >= limits::NODES {
            format!("the tree has more than {} nodes, with its subtrees copied in", limits::NODES)
        } else if count > limits::CHILDREN {
            format!("this node has more than {} children", limits::CHILDREN)
        } else if (least..=most).contains(&count) {
            return Ok(());
        } else {
            let wanted = match (least, most) {
                (0, 0) => "no children".into(),
                (1, 1) => "one child".into(),
                (_, usize::MAX) => format!("{least} or more children"),
                _ if least == most => format!("{least} children"),
                _ => format!("{least} to {most} children"),
            };
            format!("`{id}` takes {wanted}, and has {count}")
        };
        Err(Diagnostic::error(message).at(element.span))
    }

    /// Reads the scripts that any node may have, and gives the attributes that are left as ports.
    fn read_hooks(
        &mut self,
        element: &'a Element,
        node: &mut Node,
        scope: usize,
    ) -> Result<Vec<&'a Attribute>, Diagnostic> {
        let mut ports = Vec::new();
        for attribute in &element.attributes {
            match Hook::named(&attribute.name) {
                Some(_) if self.tree.version == Version::Three => {
                    let message = format!("version 3 of BehaviorTree.CPP has no `{}`", attribute.name);
                    return Err(Diagnostic::error(message).at(attribute.span));
                }
                Some(_) if attribute.value.trim().is_empty() => {}
                Some(hook) => drop(node.scripts.insert(hook, self.script(attribute, scope)?)),
                None if attribute.name == "ID" || attribute.name == "name" => {}
                None if attribute.name.starts_with('_') => check_reserved(attribute)?,
                None => ports.push(attribute),
            }
        }
        Ok(ports)
    }

    fn script(&mut self, attribute: &Attribute, scope: usize) -> Result<Script, Diagnostic> {
        let span = attribute.span;
        if pointer(&attribute.value, &attribute.name).is_some() {
            return Err(
                Diagnostic::error("vipars cannot run a script that is taken from the blackboard").at(span)
            );
        }
        let statements = script::parse(&attribute.value)
            .map_err(|cause| Diagnostic::error(format!("the script cannot be read: {cause}")).at(span))?;
        let mut entries = HashMap::new();
        for statement in &statements {
            for name in
                statement.targets.iter().map(|target| target.0.as_str()).chain(statement.value.names())
            {
                entries.insert(name.to_owned(), self.resolve(scope, name, span));
            }
        }
        Ok(Script { statements, entries, span })
    }

    fn port(&mut self, name: &str, text: &str, span: Span, scope: usize) -> Port {
        let entry = pointer(text, name).map(|key| self.resolve(scope, key, span));
        Port { value: entry.map_or_else(|| PortValue::Literal(text.to_owned()), PortValue::Entry), span }
    }

    fn read_custom_ports(&mut self, attributes: &[&Attribute], node: &mut Node, scope: usize) {
        for attribute in attributes {
            let port = self.port(&attribute.name, &attribute.value, attribute.span, scope);
            node.ports.insert(attribute.name.clone(), port);
        }
        for (name, model) in self.document.models.get(&node.id).iter().flat_map(|model| &model.ports) {
            if let Some(default) = model.default.as_ref().filter(|_| !node.ports.contains_key(name)) {
                let port = self.port(name, &default.value, default.span, scope);
                node.ports.insert(name.clone(), port);
            }
        }
    }

    fn read_built_in_ports(
        &mut self,
        attributes: &[&Attribute],
        node: &mut Node,
        scope: usize,
    ) -> Result<(), Diagnostic> {
        let specs = node.kind.ports(self.tree.version, self.tree.distro);
        if let Some(stranger) = attributes.iter().find(|it| specs.iter().all(|spec| spec.0 != it.name)) {
            let names: Vec<_> = specs.iter().map(|spec| format!("`{}`", spec.0)).collect();
            let hint = match (node.kind, &names[..]) {
                (Kind::RoundRobin, []) => "it has one only with `--distro rolling`".to_owned(),
                (_, []) => "it has none".to_owned(),
                _ => format!("it has {}", names.join(", ")),
            };
            let message = format!("`{}` has no port `{}`", node.id, stranger.name);
            return Err(Diagnostic::error(message).at(stranger.span).hint(hint));
        }
        for (name, ty, default) in specs {
            let given = attributes.iter().find(|attribute| attribute.name == name);
            // Groot writes an empty attribute for a port that is left blank.
            let given =
                given.filter(|it| !it.value.is_empty() || matches!(ty, PortType::Text | PortType::Any));
            let is_goal = node.watches_goal() && name.starts_with("goal");
            let default = default.or(is_goal.then_some("{=}"));
            let (text, span) = match (given, default) {
                (Some(attribute), _) if ty == PortType::Script => {
                    node.scripts.insert(Hook::Code, self.script(attribute, scope)?);
                    continue;
                }
                (Some(attribute), _) => (attribute.value.as_str(), attribute.span),
                (None, Some(default)) => (default, node.span),
                (None, None) if matches!(ty, PortType::Any | PortType::Output) => continue,
                (None, None) => {
                    return Err(
                        Diagnostic::error(format!("`{}` needs the port `{name}`", node.id)).at(node.span)
                    );
                }
            };
            let mut port = self.port(name, text, span, scope);
            let takes_no_braces = self.tree.version == Version::Four && matches!(name, "output_key" | "key");
            let wanted = match (&port.value, ty) {
                (PortValue::Entry(_), PortType::Key) if takes_no_braces => Some("a key without braces"),
                (PortValue::Literal(_), PortType::Key) => {
                    let entry = self.resolve(scope, text, span);
                    // `UnsetBlackboard` removes only what is on its own blackboard, and follows no remapping.
                    let is_own =
                        self.tree.entries[entry].owner == self.scopes[scope].owner.map(|owner| owner.0);
                    if node.kind == Kind::UnsetBlackboard && (!is_own || text.starts_with('@')) {
                        continue;
                    }
                    port.value = PortValue::Entry(entry);
                    None
                }
                (PortValue::Literal(_), PortType::Output) => Some("an entry in braces"),
                (PortValue::Entry(_), PortType::Flag | PortType::Status) => {
                    Some("a literal, for vipars to read it")
                }
                (PortValue::Literal(_), _) => literal::mismatch(text, ty),
                (PortValue::Entry(_), _) => None,
            };
            if let Some(wanted) = wanted {
                return Err(Diagnostic::error(format!("the port `{name}` must be {wanted}")).at(span));
            }
            node.ports.insert(name.to_owned(), port);
        }
        Ok(())
    }

    /// Makes the blackboard of a subtree.
    fn open_scope(
        &mut self,
        element: &Element,
        attributes: &[&Attribute],
        node: NodeId,
        outer: usize,
    ) -> Result<usize, Diagnostic> {
        let is_on = |name| element.value(name).and_then(literal::boolean).unwrap_or(false);
        // Version 3's plain `SubTree` names the parent's keys without braces, and has no literals.
        let is_plain = self.tree.version == Version::Three && element.tag != "SubTreePlus";
        if is_plain && is_on("__shared_blackboard") {
            return Ok(outer);
        }
        let autoremap =
            !is_plain && is_on(if self.tree.version == Version::Four { "_autoremap" } else { "__autoremap" });
        let mut ports: Vec<_> = attributes.iter().map(|&attribute| (&attribute.name, attribute)).collect();
        let model =
            self.document.models.get(&self.tree.nodes[node].id).filter(|model| model.category.is_none());
        for (name, port) in model.iter().flat_map(|model| &model.ports) {
            match &port.default {
                _ if self.tree.version == Version::Three
                    || autoremap
                    || element.attribute(name).is_some() => {}
                Some(default) => ports.push((name, default)),
                None => {
                    let message =
                        format!("the subtree needs the port `{name}`, which has no default in its model");
                    return Err(Diagnostic::error(message).at(element.span));
                }
            }
        }
        let inner = self.scopes.len();
        self.scopes.push(Scope { owner: Some((node, outer)), ..Scope::default() });
        for (name, attribute) in ports {
            match if is_plain { Some(attribute.value.as_str()) } else { pointer(&attribute.value, name) } {
                Some(key) => drop(self.scopes[inner].remapped.insert(name.clone(), key.to_owned())),
                None => {
                    let entry = self.resolve(inner, name, attribute.span);
                    self.tree.entries[entry].initial = Some(attribute.value.clone());
                }
            }
        }
        self.scopes[inner].autoremap = autoremap;
        Ok(inner)
    }

    fn resolve(&mut self, scope: usize, key: &str, span: Span) -> EntryId {
        let (mut scope, mut key) = (scope, key.to_owned());
        loop {
            if let Some(rest) = key.strip_prefix('@') {
                (scope, key) = (0, rest.to_owned());
            }
            let Scope { owner, own, remapped, autoremap } = &mut self.scopes[scope];
            match (own.get(&key), remapped.get(&key), *owner) {
                (Some(&entry), ..) => return entry,
                (_, Some(outer_key), Some((_, outer))) => (scope, key) = (outer, outer_key.clone()),
                (_, _, Some((_, outer))) if *autoremap && !key.starts_with('_') => scope = outer,
                _ => {
                    own.insert(key.clone(), self.tree.entries.len());
                    self.tree.entries.push(Entry {
                        key,
                        owner: owner.map(|owner| owner.0),
                        span,
                        initial: None,
                    });
                    return self.tree.entries.len() - 1;
                }
            }
        }
    }
}

/// The key that a port's text points to, if it is not a literal.
fn pointer<'a>(text: &'a str, port: &'a str) -> Option<&'a str> {
    let text = text.trim_matches(' ');
    let key = text.strip_prefix("${").or(text.strip_prefix('{')).and_then(|rest| rest.strip_suffix('}'));
    match key {
        Some("=") => Some(port),
        None if text == "=" => Some(port),
        key => key.filter(|key| !key.is_empty()),
    }
}

/// Refuses a misspelt `_skipIf` and the like, which would otherwise be dropped in silence.
fn check_reserved(attribute: &Attribute) -> Result<(), Diagnostic> {
    const HOOKS: [&str; 8] =
        ["_failureIf", "_successIf", "_skipIf", "_while", "_onSuccess", "_onFailure", "_post", "_onHalted"];
    let Some(meant) = pars::nearest(&attribute.name, HOOKS) else { return Ok(()) };
    let error = Diagnostic::error(format!("there is no attribute `{}`", attribute.name));
    Err(error.at(attribute.span).hint(format!("did you mean `{meant}`?")))
}
