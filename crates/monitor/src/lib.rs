//! Checks formulas and chronicles on the logs and live streams of real runs, with the logic that verifies a mission.
//!
//! `spec` and `compile` turn text into formulas over `term`s, and `criterion` does the same for a mission's criteria.
//! `log` reads records, `feed` hands them to `sample`, and that steps one `watch` for each formula. `doubt` and
//! `early` withhold a verdict that records which were not read could change.

mod chronicles;
mod compile;
mod criterion;
mod crs;
mod date;
mod doubt;
mod early;
mod event;
mod feed;
mod fields;
mod ids;
mod lists;
pub mod log;
mod reads;
pub mod regions;
mod sample;
mod scene;
mod selection;
mod spec;
pub mod table;
mod term;
#[cfg(test)]
mod tests;
mod time;
mod value;
mod watch;
mod wide;

use std::path::Path;
use std::time::Duration;

use chronicles::Chronicles;
use compile::{Compiler, Declared};
pub use event::{Binding, Event, Outcome, Verdict};
use fields::Fields;
use indexmap::IndexMap;
pub use log::{Clock, LogOptions};
use pars::syntax::{Dialect, Expr, parse_expr_at};
use pars::{Diagnostic, FileId, Source, Sources, Span};
use sample::Sampler;
use scene::Scene;
pub use selection::Selection;
pub use time::{Time, TimeUnit};
pub use value::Value;
use vipars_engine::{Error, with_large_stack};
use watch::{Scratch, State, Watch};

/// How samples are made of what comes in. What is set here wins over a spec file.
#[derive(Clone, Debug)]
pub struct Options {
    /// Samples the latest values at this period, and not whenever any comes.
    pub period: Option<Duration>,
    /// A value that is older than this is unknown.
    pub stale: Option<Duration>,
    /// In metres. Shapes that come this near each other touch.
    pub tolerance: Option<f64>,
    /// Whether to work out the margins of formulas that compare numbers. The default is yes.
    pub margins: bool,
    /// This hidden field forces a struct literal to end in `..Default::default()`, so that a release can add fields.
    /// `#[non_exhaustive]` would forbid literals altogether.
    #[doc(hidden)]
    pub _more: (),
}

impl Default for Options {
    fn default() -> Self {
        Self { period: None, stale: None, tolerance: None, margins: true, _more: () }
    }
}

/// Formulas that are removed together.
#[derive(Debug)]
struct Group {
    members: Vec<String>,
    /// Whether the violation or removal of one member removes the others.
    dependent: bool,
}

/// Watches any number of formulas and chronicles over one stream of samples.
pub struct Monitor {
    options: Options,
    sources: Sources,
    declared: Declared,
    fields: Fields,
    scene: Scene,
    chronicles: Chronicles,
    watches: IndexMap<String, Watch>,
    /// Which of them have to look at a sample, once they read so many fields that it pays to know.
    agenda: Option<wide::Agenda>,
    groups: IndexMap<String, Group>,
    sampler: Sampler,
    scratch: Scratch,
    callbacks: Vec<Callback>,
}

type Callback = Box<dyn FnMut(&Event) + Send>;

impl Monitor {
    /// A monitor that watches nothing yet.
    pub fn new(options: Options) -> Self {
        let (sources, declared, scene, chronicles, watches, groups, sampler, scratch, callbacks) =
            Default::default();
        Self {
            options,
            sources,
            declared,
            fields: Fields::new(),
            scene,
            chronicles,
            watches,
            agenda: None,
            groups,
            sampler,
            scratch,
            callbacks,
        }
    }

    /// Has `callback` called with every event, before the call that caused it returns.
    pub fn on_event(&mut self, callback: impl FnMut(&Event) + Send + 'static) {
        self.callbacks.push(Box::new(callback));
    }

    /// Reads a file of chronicles (`.crs`), a mission whose criteria are to be checked (`.pars`), or a spec.
    pub fn load(&mut self, path: impl AsRef<Path>) -> Result<(), Error> {
        let path = path.as_ref();
        with_large_stack(|| self.load_file(path, &mut Vec::new()))
    }

    /// Reads the text of a spec, which messages call `origin`, or of chronicles if that ends in `.crs`. After an
    /// error, the declarations before it may have taken effect.
    pub fn declare(&mut self, origin: &str, text: &str) -> Result<(), Error> {
        with_large_stack(|| self.read_text(origin, text, &mut Vec::new()))
    }

    /// Watches a formula from the next sample on. The name of one that is decided or removed may be used again.
    pub fn add(&mut self, name: &str, formula: &str) -> Result<(), Error> {
        let span = self.add_source(if name == formula { "formula" } else { name }, formula);
        with_large_stack(|| {
            let expr = parse_expr_at(span, formula, Dialect::Monitor).map_err(|fault| self.error(fault))?;
            self.watch(name, &expr, formula, span).map_err(|fault| self.error(*fault))
        })
    }

    /// Lets formulas call a `field` of the log, and all that it holds, by another `name`, as `field` does in a spec.
    #[doc(hidden)]
    pub fn rename(&mut self, name: &str, field: &str) -> Result<(), Error> {
        // The field is literal text, and names take either kind of quotes.
        self.declare("--field", &format!("field {name} = \"{}\"", field.trim().replace('"', "'")))
    }

    /// Puts formulas in a group, which is made if it is new. If it is `dependent`, then all of them are removed when
    /// one is violated or removed.
    pub fn group(&mut self, name: &str, members: &[&str], dependent: bool) -> Result<(), Error> {
        self.join(name, members, dependent).map_err(Error::from)
    }

    /// Stops a formula with the dependent groups that it is in, or a group with its members, or a chronicle.
    pub fn remove(&mut self, name: &str) -> Result<(), Error> {
        let members = match self.groups.shift_remove(name) {
            Some(group) => group.members,
            None if self.watches.contains_key(name) => vec![name.to_owned()],
            None if self.chronicles.remove(name) => Vec::new(),
            None => return Err(self.no_such(name).into()),
        };
        self.retire(members, name);
        self.dispatch_events();
        Ok(())
    }

    /// How every formula stands, in the order in which they were added.
    pub fn outcomes(&self) -> Vec<Outcome> {
        self.watches.values().map(Watch::outcome).collect()
    }

    /// Each chronicle's name, and how many instances of it have been recognised.
    pub fn instance_counts(&self) -> Vec<(String, u64)> {
        self.chronicles.counts().map(|(name, count)| (name.to_owned(), count)).collect()
    }

    fn add_source(&mut self, name: &str, text: &str) -> Span {
        let file: FileId = self.sources.add(Source { name: name.into(), text: text.into() });
        Span { file, start: 0, end: text.len().try_into().unwrap_or(u32::MAX) }
    }

    fn error(&self, fault: Diagnostic) -> Error {
        Error::located(&self.sources, [fault])
    }

    fn compiler(&mut self, bound: &[(String, compile::Object)]) -> Compiler<'_> {
        let Self { declared, sources, fields, scene, chronicles, sampler, .. } = self;
        let (reversed, state) = (&sampler.reversed, compile::State::under(bound));
        Compiler { declared, sources, fields, scene, chronicles, reversed, state }
    }

    /// Starts to watch a formula, whose `text` stands at `span`.
    fn watch(&mut self, name: &str, formula: &Expr, text: &str, span: Span) -> compile::Result<()> {
        let compiled = self.compiler(&[]).compile(formula)?;
        let watch = Watch::new(name, text, compiled, self.options.margins, None);
        self.insert(watch).map_err(|fault| fault.at(span).into())
    }

    fn insert(&mut self, watch: Watch) -> Result<(), Diagnostic> {
        let name = watch.details.outcome.name.clone();
        let is_open = |old: &Watch| old.is_active() && old.details.outcome.verdict == Verdict::Pending;
        if self.groups.contains_key(&name) || self.watches.get(&name).is_some_and(is_open) {
            return Err(Diagnostic::error(format!("the name `{name}` is taken")));
        }
        self.stop(&name);
        let (index, _) = self.watches.insert_full(name, watch);
        self.agenda
            .iter_mut()
            .for_each(|agenda| agenda.add(index as u32, &self.watches[index].details.needs));
        self.dispatch_events();
        Ok(())
    }

    fn no_such(&self, name: &str) -> Diagnostic {
        let names: Vec<_> = self.watches.keys().chain(self.groups.keys()).map(String::as_str).collect();
        fields::suggest(Diagnostic::error(format!("the monitor has no formula `{name}`")), name, &names)
    }

    fn join(&mut self, name: &str, members: &[&str], dependent: bool) -> Result<(), Diagnostic> {
        if let Some(unknown) = members.iter().find(|member| !self.watches.contains_key(**member)) {
            return Err(self.no_such(unknown));
        }
        if self.watches.contains_key(name) {
            return Err(Diagnostic::error(format!("the name `{name}` is taken")));
        }
        let group = self.groups.entry(name.to_owned()).or_insert(Group { members: Vec::new(), dependent });
        group.dependent |= dependent;
        group.members.extend(members.iter().map(|member| member.to_string()));
        group.members.sort_unstable();
        group.members.dedup();
        Ok(())
    }

    /// Ends a formula's open violations.
    fn stop(&mut self, name: &str) {
        if let Some(watch) = self.watches.get_mut(name) {
            watch.close(self.sampler.time(), &self.sampler.clock, None, &mut self.scratch);
        }
    }

    /// Removes formulas, and all that depend on them.
    fn retire(&mut self, mut names: Vec<String>, cause: &str) {
        while let Some(name) = names.pop() {
            names.extend(self.dependents(&name));
            if self.watches.get(&name).is_some_and(|watch| watch.state != State::Removed) {
                self.stop(&name);
                self.watches[&name].state = State::Removed;
                self.scratch.events.push(Event::Removed { name, because_of: cause.to_owned() });
            }
        }
    }

    /// Dissolves the dependent groups of a formula, and gives their members.
    fn dependents(&mut self, name: &str) -> Vec<String> {
        let groups = self
            .groups
            .extract_if(.., |_, group| group.dependent && group.members.iter().any(|member| member == name));
        groups.flat_map(|(_, group)| group.members.into_iter().rev()).collect()
    }

    /// Hands the events to the callbacks.
    #[inline]
    fn dispatch_events(&mut self) {
        if !self.scratch.events.is_empty() {
            for event in self.scratch.events.drain(..) {
                self.callbacks.iter_mut().for_each(|callback| callback(&event));
            }
        }
    }
}
