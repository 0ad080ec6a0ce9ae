//! The namespaces: what every name in every instance stands for. Knows no types.

mod basic;
mod channels;
mod declare;
mod settings;

pub(crate) use basic::{Basic, bindings, calls};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::load::Program;
use crate::syntax::{Expr, Name, Process, Question};
use crate::{Diagnostic, Span, limits, nearest};

/// What a global name stands for, as an index into the list of its kind.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Entity {
    Definition(usize),
    Random(usize),
    Signal(usize),
    Enum(usize),
    Function(usize),
    Process(usize),
}

pub(crate) const TICK: usize = 0;
pub(crate) const HORIZON: usize = 1;

/// A declaration in one instance.
pub(crate) struct Declared<T> {
    /// With the instance's prefix.
    pub name: String,
    pub span: Span,
    pub unit: usize,
    pub item: T,
}

/// An expression, with the unit in which its names are looked up.
pub(crate) type Placed<'a> = (usize, &'a Expr);

pub(crate) struct Definition<'a> {
    pub is_region: bool,
    /// `tick` and `horizon` have none.
    pub declared: Option<&'a Expr>,
    /// The `set` that won.
    pub setting: Option<Placed<'a>>,
}

pub(crate) struct Names<'a> {
    pub program: &'a Program,
    pub definitions: Vec<Declared<Definition<'a>>>,
    pub randoms: Vec<Declared<&'a Expr>>,
    /// Each with its declared value.
    pub signals: Vec<Declared<Option<&'a Expr>>>,
    pub enums: Vec<Declared<&'a [Name]>>,
    pub functions: Vec<Declared<(&'a [Name], &'a Expr)>>,
    pub processes: Vec<Declared<&'a Process>>,
    pub criteria: Vec<Declared<&'a Question>>,
    pub measures: Vec<Declared<&'a crate::syntax::Measure>>,
    /// Every port that some process names.
    pub ports: FxHashSet<String>,
    /// The `set`s of names that nobody declares, with their units.
    pub stray_settings: Vec<(usize, &'a Name)>,
    table: FxHashMap<String, Entity>,
    /// A name in a port list may stand for a signal, although nothing declares or publishes it by that name.
    listed: FxHashMap<String, usize>,
    /// The names that `shared` keeps unprefixed, with the prefix that they would have had.
    shared: FxHashSet<String>,
    /// The greatest number of dots in any full name.
    dots: usize,
}

impl<'a> Names<'a> {
    pub fn collect(program: &'a Program, diagnostics: &mut Vec<Diagnostic>) -> Self {
        let mut names = Self {
            program,
            definitions: Vec::new(),
            randoms: Vec::new(),
            signals: Vec::new(),
            enums: Vec::new(),
            functions: Vec::new(),
            processes: Vec::new(),
            criteria: Vec::new(),
            measures: Vec::new(),
            ports: FxHashSet::default(),
            stray_settings: Vec::new(),
            table: FxHashMap::default(),
            listed: FxHashMap::default(),
            shared: FxHashSet::default(),
            dots: 0,
        };
        names.declare_all(diagnostics);
        names.find_channels(diagnostics);
        names.apply_settings(diagnostics);
        let dots = names.table.keys().chain(names.listed.keys()).map(|name| name.matches('.').count());
        names.dots = dots.max().unwrap_or(0).min(limits::PREFIX_BYTES);
        names
    }

    /// What a name means in a unit: the instance's own, or else the outer one.
    pub fn lookup(&self, unit: usize, name: &str) -> Option<Entity> {
        self.search(&self.table, unit, name)
    }

    /// The signal that a name from some port list would be.
    pub fn lookup_listed(&self, unit: usize, name: &str) -> Option<Entity> {
        self.search(&self.listed, unit, name).map(Entity::Signal)
    }

    fn search<T: Copy>(&self, table: &FxHashMap<String, T>, unit: usize, name: &str) -> Option<T> {
        self.program.scopes_around(unit).find_map(|scope| {
            let full = format!("{}{name}", scope.prefix);
            table
                .get(&full)
                .or_else(|| table.get(last(name)).filter(|_| self.shared.contains(&full)))
                .copied()
        })
    }

    /// How many parts of a dotted path may belong to a name.
    pub fn most_parts(&self) -> usize {
        self.dots + 1
    }

    pub fn process(&self, unit: usize, name: &str) -> Option<usize> {
        if let Entity::Process(index) = self.lookup(unit, name)? { Some(index) } else { None }
    }

    /// The full name of a port, or of a signal that is published.
    pub fn channel(&self, unit: usize, name: &str) -> String {
        let holder = name.split_once('.').and_then(|(alias, _)| {
            self.program.scopes_around(unit).find(|scope| scope.instances.contains_key(alias))
        });
        let full = format!("{}{name}", holder.map_or(self.program.prefix(unit), |scope| &scope.prefix));
        if self.shared.contains(&full) { last(name).to_owned() } else { full }
    }

    /// What has this full name.
    pub fn entity(&self, full: &str) -> Option<Entity> {
        self.table.get(full).copied()
    }

    /// The signal that a name in a port list stands for, should it be used as one.
    pub fn listed_signal(&self, unit: usize, name: &str) -> Option<usize> {
        match self.lookup(unit, name) {
            Some(Entity::Signal(signal)) => Some(signal),
            _ => self.listed.get(&self.channel(unit, name)).copied(),
        }
    }

    /// The place and the unit of a declaration.
    pub fn origin(&self, entity: Entity) -> (Span, usize) {
        fn of<T>(declared: &Declared<T>) -> (Span, usize) {
            (declared.span, declared.unit)
        }
        match entity {
            Entity::Definition(index) => of(&self.definitions[index]),
            Entity::Random(index) => of(&self.randoms[index]),
            Entity::Signal(index) => of(&self.signals[index]),
            Entity::Enum(index) => of(&self.enums[index]),
            Entity::Function(index) => of(&self.functions[index]),
            Entity::Process(index) => of(&self.processes[index]),
        }
    }

    /// Its kind, with the article.
    pub fn kind(&self, entity: Entity) -> &'static str {
        match entity {
            Entity::Definition(index) if self.definitions[index].item.is_region => "a region",
            Entity::Definition(_) => "a param",
            Entity::Random(_) => "a `random`",
            Entity::Signal(_) => "a signal",
            Entity::Enum(_) => "an enum",
            Entity::Function(_) => "a function",
            Entity::Process(_) => "a process",
        }
    }

    /// What `name` may have meant in a unit: a wanted global or one of `others`, spelt alike or in an instance.
    pub fn suggest(
        &self,
        unit: usize,
        name: &str,
        wanted: fn(Entity) -> bool,
        others: &[&str],
    ) -> Option<String> {
        let prefixes: Vec<&str> =
            self.program.scopes_around(unit).map(|scope| scope.prefix.as_str()).collect();
        let globals = self.table.iter().filter(|(_, entity)| wanted(**entity));
        let globals =
            globals.filter_map(|(full, _)| prefixes.iter().find_map(|prefix| full.strip_prefix(prefix)));
        similar(name, &globals.chain(others.iter().copied()).collect::<Vec<_>>())
    }
}

/// The candidate that differs from `name` by a typing error, or only by an instance's prefix.
pub(crate) fn similar(name: &str, candidates: &[&str]) -> Option<String> {
    let candidates = candidates.iter().copied();
    let namesakes = candidates.clone().filter(|other| *other != name && last(other) == last(name));
    nearest(name, candidates).or_else(|| namesakes.min()).map(str::to_owned)
}

fn last(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}
