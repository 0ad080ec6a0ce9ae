//! Follows `use`: parses each text once, and lays out the instances that hold it.

use std::path::{Component, Path, PathBuf};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::compile::with_large_stack;
use crate::model::{Bound, Written};
use crate::syntax::{self, Declaration, Expr, ExprKind, File, Item, Name};
use crate::teams::{self, Sizes};
use crate::{Diagnostic, FileId, Loader, Request, Source, Sources, Span, limits};

/// The top level, or one instance.
#[derive(Default)]
pub(crate) struct Scope {
    /// What the full names in it start with: the aliases that lead here, each with its dot.
    pub prefix: String,
    pub parent: Option<usize>,
    /// The scopes directly inside it, by their aliases. That of a team's member is spelt like `team[0]`.
    pub instances: FxHashMap<String, usize>,
    /// The scopes of the members of each team.
    pub teams: FxHashMap<String, Vec<usize>>,
}

/// One text in one scope. A file that several instances use is parsed once, and has a unit in each.
#[derive(Default)]
pub(crate) struct Unit {
    pub file: FileId,
    pub scope: usize,
    /// How far it is from the user: [`FLAG_LEVEL`], [`MISSION_LEVEL`], then one more for each `use`.
    pub level: usize,
    /// Its declarations with the teams written out, if those differ from its file's.
    pub expanded: Option<Vec<Declaration>>,
    uses: Vec<usize>,
    first_user: Option<usize>,
}

impl Unit {
    fn of_flag(file: FileId) -> Self {
        Self { file, level: FLAG_LEVEL, uses: vec![0], ..Self::default() }
    }
}

pub(crate) const FLAG_LEVEL: usize = 0;
pub(crate) const MISSION_LEVEL: usize = 1;

/// All the syntax of a model. Unit 0 is the mission, and scope 0 the top level.
#[derive(Default)]
pub(crate) struct Program {
    /// The tree of each text, by its [`FileId`].
    pub trees: Vec<File>,
    pub scopes: Vec<Scope>,
    pub units: Vec<Unit>,
    pub requirements: Vec<(Name, Bound, Expr)>,
    /// The words of declarations with syntax errors. They may be declared there, so they are not reported as unknown.
    pub unparsed_words: FxHashSet<String>,
    /// Whether there was a syntax error.
    pub has_syntax_errors: bool,
    /// Whether a file or a flag is missing. Most names would then be unknown, so the later stages report nothing.
    pub is_incomplete: bool,
    /// Whether loading stopped at a limit, so that the later stages must not run.
    pub is_abandoned: bool,
}

impl Program {
    pub fn load(request: &Request, loader: &dyn Loader) -> (Self, Sources, Vec<Diagnostic>) {
        let mut reader = Reader::default();
        if let Err(error) = reader.read(request, loader) {
            reader.diagnostics.push(error);
            reader.program.is_abandoned = true;
        }
        reader.program.has_syntax_errors = !reader.diagnostics.is_empty();
        (reader.program, reader.sources, reader.diagnostics)
    }

    /// A program of one file.
    pub fn of(declarations: Vec<Declaration>) -> Self {
        let items = declarations.into_iter().map(|it| Item::new(Some(it), Span::default())).collect();
        let unit = Unit { level: MISSION_LEVEL, ..Unit::default() };
        let trees = vec![File { items, comments: Vec::new() }];
        Self { trees, scopes: vec![Scope::default()], units: vec![unit], ..Self::default() }
    }

    /// Every declaration, with its unit.
    pub fn declarations(&self) -> impl Iterator<Item = (usize, &Declaration)> {
        self.units.iter().enumerate().flat_map(|(index, unit)| {
            let written =
                self.trees[unit.file.0 as usize].declarations().take_while(|_| unit.expanded.is_none());
            written.chain(unit.expanded.iter().flatten()).map(move |declaration| (index, declaration))
        })
    }

    /// The documentation of the declaration that holds a span.
    pub fn doc(&self, span: Span) -> Arc<str> {
        self.trees[span.file.0 as usize].item_at(span).map(|item| item.doc.clone()).unwrap_or_default()
    }

    /// What the declaration or the `set` that gives this value says besides the value.
    pub fn written(&self, value: &Expr) -> Written {
        let has_units =
            value.descendants().any(|it| matches!(&it.kind, ExprKind::Number(n) if n.unit.is_some()));
        Written { doc: self.doc(value.span), unit: value.unit(), has_units }
    }

    /// The scope of a unit, then those around it.
    pub fn scopes_around(&self, unit: usize) -> impl Iterator<Item = &Scope> {
        let own = &self.scopes[self.units[unit].scope];
        std::iter::successors(Some(own), |scope| Some(&self.scopes[scope.parent?]))
    }

    pub fn prefix(&self, unit: usize) -> &str {
        &self.scopes[self.units[unit].scope].prefix
    }

    /// The units that these use, directly or not.
    pub fn used_by(&self, units: impl IntoIterator<Item = usize>) -> FxHashSet<usize> {
        let mut open: Vec<usize> = units.into_iter().collect();
        let mut found = FxHashSet::default();
        while let Some(unit) = open.pop() {
            open.extend(self.units[unit].uses.iter().filter(|used| found.insert(**used)));
        }
        found
    }
}

#[derive(Default)]
struct Reader {
    program: Program,
    sources: Sources,
    diagnostics: Vec<Diagnostic>,
    files: FxHashMap<PathBuf, FileId>,
    /// What each `use` led to.
    targets: FxHashMap<Span, Option<FileId>>,
    placed: FxHashMap<(usize, FileId), usize>,
    bytes: usize,
    /// The sizes with which teams are laid out. A team whose size is not yet known has one member.
    sizes: Sizes,
    /// The texts that hold the values of flags.
    flags: Vec<FileId>,
}

impl Reader {
    fn read(&mut self, request: &Request, loader: &dyn Loader) -> Result<(), Diagnostic> {
        if request.files.is_empty() {
            return Err(Diagnostic::error("there is no file to read"));
        }
        let files: Vec<_> = request.files.iter().map(|source| self.file(source.clone())).collect();
        self.lay_out(&files, loader)?;
        self.flags(request);
        if self.program.is_abandoned || !self.program.trees.iter().any(teams::are_in) {
            return Ok(());
        }
        // The size of a team may be set by any file or flag, so it is known only after a first layout. That of a team
        // inside a member is known after the second, and so on.
        for _ in 0..teams::ROUNDS {
            let (sizes, errors) = with_large_stack(|| teams::expand(&mut self.program, &self.sources))??;
            if sizes == self.sizes {
                self.program.is_incomplete |= !errors.is_empty();
                // After another error, these may be no more than its effects.
                if self.diagnostics.is_empty() {
                    self.diagnostics = errors;
                }
                return Ok(());
            }
            self.sizes = sizes;
            self.lay_out(&files, loader)?;
        }
        Err(teams::unsettled(&self.program))
    }

    /// Makes the scopes and the units anew.
    fn lay_out(&mut self, files: &[FileId], loader: &dyn Loader) -> Result<(), Diagnostic> {
        (self.program.scopes, self.program.units) = (vec![Scope::default()], Vec::new());
        (self.placed, self.bytes) = Default::default();
        for (index, &file) in files.iter().enumerate() {
            self.place(file, 0, (index > 0).then_some(0))?;
        }
        let mut unit = 0;
        while let Some(&Unit { file, .. }) = self.program.units.get(unit) {
            let declarations = self.program.trees[file.0 as usize].declarations();
            let uses: Vec<_> =
                declarations.filter(|it| matches!(it, Declaration::Use(..))).cloned().collect();
            for declaration in uses {
                if let Declaration::Use(path, alias) = declaration {
                    self.follow(unit, &path, alias.as_ref(), loader)?;
                }
            }
            unit += 1;
        }
        self.program.units.extend(self.flags.iter().copied().map(Unit::of_flag));
        Ok(())
    }

    fn file(&mut self, source: Source) -> FileId {
        let key = normalised(&source.name);
        if let Some(file) = self.files.get(&key) {
            return *file;
        }
        let file = self.sources.add(source);
        let text = &self.sources.get(file).text;
        let (tree, errors) = syntax::parse_file(file, text);
        let program = &mut self.program;
        program.is_abandoned |= text.len() > limits::SOURCE_BYTES || errors.len() > limits::DIAGNOSTICS;
        for broken in tree.items.iter().filter(|item| item.declaration.is_none() && !program.is_abandoned) {
            program.unparsed_words.extend(syntax::words(&text[broken.span.range()]).map(str::to_owned));
        }
        program.is_incomplete |= program.unparsed_words.contains("use");
        program.trees.push(tree);
        self.diagnostics.extend(errors);
        self.files.insert(key, file);
        file
    }

    fn place(&mut self, file: FileId, scope: usize, user: Option<usize>) -> Result<(), Diagnostic> {
        let units = &mut self.program.units;
        let unit = *self.placed.entry((scope, file)).or_insert_with(|| {
            let level = user.map_or(MISSION_LEVEL, |user| units[user].level + 1);
            units.push(Unit { file, scope, level, first_user: user, ..Unit::default() });
            self.bytes += self.sources.get(file).text.len().min(limits::SOURCE_BYTES);
            units.len() - 1
        });
        if let Some(user) = user {
            units[user].uses.push(unit);
        }
        if self.bytes > limits::MODEL_BYTES {
            let message = format!("the model is larger than the limit of {} MiB", limits::MODEL_BYTES >> 20);
            return Err(Diagnostic::error(message).hint("a file counts once for each instance that holds it"));
        }
        Ok(())
    }

    fn follow(
        &mut self,
        unit: usize,
        path: &Name,
        alias: Option<&Name>,
        loader: &dyn Loader,
    ) -> Result<(), Diagnostic> {
        if !self.targets.contains_key(&path.span) {
            let file = match loader.load(&self.sources.get(path.span.file).name, &path.text) {
                Ok(source) => Some(self.file(source)),
                Err(cause) => {
                    self.diagnostics.push(Diagnostic::error(cause).at(path.span));
                    self.program.is_incomplete = true;
                    None
                }
            };
            self.targets.insert(path.span, file);
        }
        let Some(file) = self.targets[&path.span] else { return Ok(()) };
        let own = self.program.units[unit].scope;
        let scopes = match alias.map(|alias| (alias, teams::named_by(alias))) {
            None => vec![own],
            Some((alias, None)) => vec![self.instance(unit, file, alias)?],
            Some((alias, Some(team))) => {
                let size = self.sizes.get(&format!("{}{team}", self.program.prefix(unit))).copied();
                let members = (0..size.unwrap_or(1)).map(|number| {
                    self.instance(unit, file, &Name { text: format!("{team}[{number}]"), span: alias.span })
                });
                let members = members.collect::<Result<Vec<_>, _>>()?;
                self.program.scopes[own].teams.insert(team.to_owned(), members.clone());
                members
            }
        };
        scopes
            .into_iter()
            .try_for_each(|scope| self.place(file, scope, Some(unit)))
            .map_err(|error| error.at(path.span))
    }

    fn instance(&mut self, unit: usize, file: FileId, alias: &Name) -> Result<usize, Diagnostic> {
        let Program { units, scopes, .. } = &mut self.program;
        let mut users = std::iter::successors(Some(&units[unit]), |unit| Some(&units[unit.first_user?]));
        if users.any(|user| user.file == file) {
            let message = format!("`{}` would hold an instance of itself", self.sources.get(file).name);
            let hint = "put what the instance needs in a file that does not use this one";
            return Err(Diagnostic::error(message).at(alias.span).hint(hint));
        }
        let (parent, next) = (units[unit].scope, scopes.len());
        let scope = *scopes[parent].instances.entry(alias.text.clone()).or_insert(next);
        if scope == next {
            let prefix = format!("{}{}.", scopes[parent].prefix, alias.text);
            let excess = if next > limits::INSTANCES {
                Some(format!("there are more instances than the limit of {}", limits::INSTANCES))
            } else {
                (prefix.len() > limits::PREFIX_BYTES).then(|| {
                    format!(
                        "the name of this instance is longer than the limit of {} bytes",
                        limits::PREFIX_BYTES
                    )
                })
            };
            if let Some(message) = excess {
                return Err(Diagnostic::error(message).at(alias.span));
            }
            scopes.push(Scope { prefix, parent: Some(parent), ..Scope::default() });
        }
        Ok(scope)
    }

    fn flags(&mut self, request: &Request) {
        for (index, text) in request.settings.iter().enumerate() {
            self.flag("--set", index, text, |file, _| syntax::parse_setting(file, text).map(Some));
        }
        let mut unnamed = 0;
        for (index, text) in request.criteria.iter().enumerate() {
            self.flag("--criterion", index, text, |file, _| {
                let (name, question) = syntax::parse_criterion(file, text)?;
                let name = name.unwrap_or_else(|| {
                    unnamed += 1;
                    Name { text: format!("criterion_{unnamed}"), span: question.formula.span }
                });
                Ok(Some(Declaration::Criterion(name, question)))
            });
        }
        for (index, text) in request.requirements.iter().enumerate() {
            self.flag("--require", index, text, |file, program| {
                program.requirements.push(syntax::parse_requirement(file, text)?);
                Ok(None)
            });
        }
    }

    /// Makes a flag's value a text of its own at the top level.
    fn flag(
        &mut self,
        flag: &str,
        index: usize,
        text: &str,
        parse: impl FnOnce(FileId, &mut Program) -> Result<Option<Declaration>, Diagnostic>,
    ) {
        let name = if index == 0 { flag.to_owned() } else { format!("{flag} ({})", index + 1) };
        let file = self.sources.add(Source { name, text: text.to_owned() });
        let declaration = parse(file, &mut self.program).unwrap_or_else(|error| {
            self.diagnostics.push(error);
            self.program.is_incomplete = true;
            None
        });
        self.program.trees.push(File {
            items: vec![Item::new(declaration, syntax::whole(file, text))],
            comments: Vec::new(),
        });
        self.program.units.push(Unit::of_flag(file));
        self.flags.push(file);
    }
}

/// A source's name without `.` and `folder/..`, so that two spellings of a path are one file.
fn normalised(name: &str) -> PathBuf {
    let mut path = PathBuf::new();
    for component in Path::new(name).components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if path.file_name().is_some() => _ = path.pop(),
            other => path.push(other),
        }
    }
    path
}
