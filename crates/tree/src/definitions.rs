//! What the user's PARS files declare, with all the files that they use.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};
use pars::model::Composition;
use pars::syntax::{self, Declaration, ExprKind, Term, TermKind};
use pars::{Diagnostic, Loader, Source, Sources};

use crate::results::CertainResults;

#[derive(Clone, Default)]
pub(crate) struct Definitions {
    /// Params, signals, functions, processes and the like, by name.
    declarations: IndexMap<String, Declaration>,
    /// Those of them that come from the built-in library.
    built_in: HashSet<String>,
    /// Every name that generated text must keep clear of: the above, and aliases, ports and undeclared signals.
    pub taken: HashSet<String>,
    /// The names of criteria and measures.
    pub questions: HashSet<String>,
    /// Every word in the files.
    pub words: HashSet<String>,
    /// Each `name` of a `Text.name`.
    pub texts: IndexSet<String>,
    /// Whether one of the files sets `horizon`.
    pub sets_horizon: bool,
    files: HashSet<String>,
    certain_results: CertainResults,
    abilities: HashMap<String, Abilities>,
}

/// What a process may do, as far as its text shows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct Abilities {
    pub stops: bool,
    pub aborts: bool,
    /// Whether it has anything that may take time.
    pub waits: bool,
}

impl Abilities {
    pub const ALL: Self = Self { stops: true, aborts: true, waits: true };
}

/// Where the files come from.
#[derive(Clone, Copy)]
pub(crate) struct Files<'a> {
    pub loader: &'a dyn Loader,
    /// What the names of the built-in library's files begin with.
    pub library: &'a str,
}

impl Definitions {
    /// Adds files and all that they use.
    pub fn add(
        &mut self,
        given: &[Source],
        files: Files,
        sources: &mut Sources,
    ) -> Result<(), Vec<Diagnostic>> {
        let mut open: Vec<_> = given.iter().rev().cloned().collect();
        while let Some(source) = open.pop() {
            if !self.files.insert(source.name.clone()) {
                continue;
            }
            let (file, errors) = syntax::parse_file(sources.add(source.clone()), &source.text);
            if errors.iter().any(|error| error.severity == pars::Severity::Error) {
                return Err(errors);
            }
            self.words.extend(syntax::words(&source.text).map(str::to_owned));
            for declaration in file.declarations() {
                self.scan(declaration);
                let name = declaration.name();
                match declaration {
                    Declaration::Use(_, Some(alias)) => drop(self.taken.insert(alias.text.clone())),
                    Declaration::Use(path, None) => {
                        let used = files.loader.load(&source.name, &path.text);
                        open.push(used.map_err(|cause| vec![Diagnostic::error(cause).at(path.span)])?);
                    }
                    Declaration::Criterion(..) | Declaration::Measure(..) => {
                        _ = self.questions.insert(name.text.clone())
                    }
                    Declaration::Set(..) => self.sets_horizon |= name.text == "horizon",
                    Declaration::Shared(_) => {}
                    _ => {
                        self.taken.insert(name.text.clone());
                        self.declarations.insert(name.text.clone(), declaration.clone());
                        if source.name.starts_with(files.library) {
                            self.built_in.insert(name.text.clone());
                        }
                    }
                }
            }
        }
        self.find_abilities();
        self.certain_results = CertainResults::find(self.declarations.values());
        Ok(())
    }

    /// Notes the ports, signals and texts that a declaration names.
    fn scan(&mut self, declaration: &Declaration) {
        let (mut exprs, mut terms) = (Vec::new(), Vec::new());
        match declaration {
            Declaration::Param(_, e) | Declaration::Set(_, e) | Declaration::Random(_, e) => exprs.push(e),
            Declaration::Signal(_, e) | Declaration::Function(_, _, e) => exprs.push(e),
            Declaration::Criterion(_, question) => {
                exprs.extend(question.given.iter().chain([&question.formula]))
            }
            Declaration::Measure(_, it) => exprs.extend(it.condition.iter().chain([&it.value])),
            Declaration::Process(process) => {
                exprs.extend(process.parameters.iter().filter_map(|parameter| parameter.default.as_ref()));
                terms.push(&process.body);
            }
            _ => {}
        }
        while let Some(term) = terms.pop() {
            terms.extend(term.children());
            match &term.kind {
                TermKind::Let(_, e) | TermKind::If(e, ..) => exprs.push(e),
                TermKind::TimeLimit(_, e) | TermKind::Retry(_, e) => exprs.push(e),
                TermKind::Call(call) => {
                    exprs.extend(call.arguments.iter().chain(call.results.iter().flatten()));
                    if matches!(call.name.text.as_str(), "In" | "Out" | "At" | "Set") {
                        self.taken.extend(call.arguments.first().and_then(syntax::Expr::path));
                    }
                    self.taken.extend(call.ports.iter().flatten().map(|port| port.text.clone()));
                }
                _ => {}
            }
        }
        let paths = exprs.into_iter().flat_map(syntax::Expr::descendants).filter_map(syntax::Expr::path);
        self.texts.extend(paths.filter_map(|path| path.strip_prefix("Text.").map(str::to_owned)));
    }

    pub fn get(&self, name: &str) -> Option<&Declaration> {
        self.declarations.get(name)
    }

    /// A declaration that is not the built-in library's.
    pub fn own(&self, name: &str) -> Option<&Declaration> {
        self.get(name).filter(|_| !self.built_in.contains(name))
    }

    pub fn has_all(&self, names: &[&str]) -> bool {
        names.iter().all(|name| self.declarations.contains_key(*name))
    }

    /// Whether the files have a robot with the library's interface.
    pub fn has_robot(&self) -> bool {
        self.has_all(&["Env", "position", "robot", "obstacles"])
    }

    /// A name that both declare, in different files.
    pub fn clash<'a>(&self, other: &'a Self) -> Option<&'a str> {
        let differs =
            |(name, declaration): &(&String, _)| self.get(name).is_some_and(|own| own != *declaration);
        other.declarations.iter().find(differs).map(|(name, _)| name.as_str())
    }

    pub fn abilities(&self, process: &str) -> Abilities {
        self.abilities.get(process).copied().unwrap_or(Abilities::ALL)
    }

    /// Whether a process has bound the result at this place whenever it stops.
    pub fn surely_binds(&self, process: &str, result: usize) -> bool {
        self.certain_results.has(process, result)
    }

    /// Whether some processes, or those that they call, have an `In` or an `Out` (the `basic` process) on this port.
    pub fn reach<'a>(
        &'a self,
        processes: impl IntoIterator<Item = &'a str>,
        basic: &str,
        port: &str,
    ) -> bool {
        let body = |name: &str| match self.get(name) {
            Some(Declaration::Process(process)) => Some(&process.body),
            _ => None,
        };
        let mut seen: HashSet<_> = processes.into_iter().collect();
        let mut open: Vec<_> = seen.iter().filter_map(|name| body(name)).collect();
        while let Some(term) = open.pop() {
            open.extend(term.children());
            let TermKind::Call(call) = &term.kind else { continue };
            if call.name.text == basic
                && call.arguments.first().and_then(syntax::Expr::path).as_deref() == Some(port)
            {
                return true;
            }
            open.extend(body(&call.name.text).filter(|_| seen.insert(&call.name.text)));
        }
        false
    }

    /// Starts from processes that can do nothing, and widens until nothing changes.
    fn find_abilities(&mut self) {
        let processes = self.declarations.iter().filter_map(|(name, declaration)| match declaration {
            Declaration::Process(process) => Some((name, &process.body)),
            _ => None,
        });
        let mut known: HashMap<_, _> =
            processes.clone().map(|(name, _)| (name.clone(), Abilities::default())).collect();
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for (name, body) in processes.clone() {
                let found = abilities_of(body, &known);
                changed |= known.insert(name.clone(), found) != Some(found);
            }
        }
        self.abilities = known;
    }
}

fn abilities_of(term: &Term, processes: &HashMap<String, Abilities>) -> Abilities {
    let parts: Vec<_> = term.children().into_iter().map(|part| abilities_of(part, processes)).collect();
    let (aborts, waits) = (parts.iter().any(|part| part.aborts), parts.iter().any(|part| part.waits));
    let stops = match &term.kind {
        TermKind::Call(call) => {
            let constant = match &call.arguments[..] {
                [syntax::Expr { kind: ExprKind::Bool(truth), .. }] => Some(*truth),
                _ => None,
            };
            let (stops, aborts, waits) = match call.name.text.as_str() {
                "Stop" | "Ran" | "Set" => (true, false, false),
                "Abort" => (false, true, false),
                "Cond" => (constant != Some(false), constant != Some(true), false),
                "Delay" | "In" | "Out" => (true, false, true),
                "At" => (false, false, true),
                name => return processes.get(name).copied().unwrap_or(Abilities::ALL),
            };
            return Abilities { stops, aborts, waits };
        }
        TermKind::Fallback(_) => {
            let stops = parts.iter().any(|part| part.stops);
            return Abilities { stops, aborts: parts.iter().all(|part| part.aborts), waits };
        }
        TermKind::TimeLimit(..) => return Abilities { aborts: aborts || waits, ..parts[0] },
        // The number of attempts may be zero.
        TermKind::Retry(..) => return Abilities { aborts: true, ..parts[0] },
        TermKind::Sequence(_) | TermKind::Parallel(Composition::Joint, _) => {
            parts.iter().all(|part| part.stops)
        }
        TermKind::If(..) | TermKind::Parallel(Composition::Disabling, _) => {
            parts.iter().any(|part| part.stops)
        }
        _ => true,
    };
    Abilities { stops, aborts, waits }
}
