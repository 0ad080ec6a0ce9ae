//! What the name at the cursor stands for.

use std::ops::Range;
use std::path::Path;

use pars::syntax::Token;
use pars::syntax::TokenKind::{Close, Label, Name, Number, Text};
use pars::{Loader, Source, Span, Symbol, SymbolKind, Symbols};
use serde_json::{Value, json};
use vipars_load::Library;

use super::locals::{self, Local, Role};
use super::outline::{self, Entry, nesting};
use super::places::Positions;
use super::workspace::{Document, Workspace, is_document};
use crate::Language;

/// A place in a document, with all that can be named there.
pub(super) struct Cursor<'a> {
    pub workspace: &'a Workspace,
    pub document: &'a Document,
    pub offset: usize,
    /// The tokens of the document, without its comments.
    pub code: Vec<Token<'a>>,
    /// The document as a model of its own, and then as a part of each other open model that uses it.
    pub models: Vec<Scope<'a>>,
}

/// The global names of one model, as the document sees them.
pub(super) struct Scope<'a> {
    /// The model's first file.
    pub root: &'a Document,
    pub symbols: Symbols,
    /// The prefixes under which the document's names are looked up, innermost first. Of several instances of the
    /// document, these are the first one's.
    pub prefixes: Vec<String>,
}

/// What a name stands for.
pub(super) enum Target<'c> {
    Local(Local<'c>),
    Global(&'c Scope<'c>, &'c Symbol),
    /// A declaration of the document that is no global: a criterion, an instance, one of a spec, or one that is broken.
    Entry(Entry<'c>),
    /// A built-in function or a basic process, as it is written.
    BuiltIn(String),
    /// The file that a `use` names.
    File(Source),
}

impl<'a> Cursor<'a> {
    pub fn new(workspace: &'a Workspace, document: &'a Document, offset: usize) -> Self {
        let others = workspace.models().filter(|other| other.uri != document.uri);
        let roots = [document].into_iter().chain(others).filter(|_| document.language == Language::Model);
        let scope = |root| {
            let symbols = workspace.symbols(root);
            let file = symbols.sources.iter().position(|source| is_document(source, document))?;
            let prefixes = symbols.scopes.iter().find(|scope| scope.0.0 as usize == file)?.1.clone();
            Some(Scope { root, symbols, prefixes })
        };
        Self {
            workspace,
            document,
            offset,
            code: outline::code(document),
            models: roots.filter_map(scope).collect(),
        }
    }

    /// The tokens of the declaration that the cursor is in or after.
    pub fn declaration(&self) -> &[Token<'a>] {
        let begun =
            outline::declarations(&self.code).take_while(|it| it[0].span.start as usize <= self.offset);
        begun.last().unwrap_or_default()
    }

    pub fn locals(&self) -> Vec<Local<'a>> {
        let is_param = |name: &str| {
            let mut globals = self.models.iter().flat_map(|scope| &scope.symbols.all);
            globals.any(|it| it.kind == SymbolKind::Param && it.name == name)
        };
        let mut locals = locals::visible_at(self.declaration(), self.offset);
        locals.retain(|local| local.role != Role::Member || !is_param(local.token.text));
        locals
    }

    /// The full names, without the prefix of the document's own instance, that the dotted name at the end of these
    /// tokens may have. A team, or a name that stands for a member of one, is taken for the first member.
    pub fn paths(&self, scope: &Scope, tokens: &[Token]) -> Vec<String> {
        let path = dotted_name(tokens);
        let (head, rest) = path.split_at(path.find(['.', '[']).unwrap_or(path.len()));
        if rest.starts_with('[') {
            return vec![path];
        }
        let prefixes = scope.symbols.scopes.iter().filter_map(|(_, prefixes)| prefixes.first());
        let mut teams: Vec<_> =
            prefixes.filter_map(|it| it.strip_suffix("[0].")?.rsplit('.').next()).collect();
        let local = self.locals().into_iter().find(|local| local.token.text == head);
        if let Some(Local { role, .. }) = local {
            teams.retain(|_| matches!(role, Role::Item | Role::Member));
            teams.sort_by_key(|team| !self.declaration().iter().any(|token| token.text == *team));
            return teams.iter().map(|team| format!("{team}[0]{rest}")).collect();
        }
        vec![if teams.contains(&head) { format!("{head}[0]{rest}") } else { path }]
    }

    /// The bytes of the name at the cursor, and what it stands for.
    pub fn target(&self) -> Option<(Range<usize>, Target<'_>)> {
        let declaration = self.declaration();
        let at = declaration.iter().rposition(|token| {
            matches!(token.kind, Name | Text | Label)
                && (token.span.start..=token.span.end).contains(&(self.offset as u32))
        })?;
        let (token, before, next) = (&declaration[at], &declaration[..at], declaration.get(at + 1));
        let (keyword, previous) = (declaration[0].text, before.last().map_or("", |token| token.text));
        let is_field_label = matches!(previous, "{" | ",") && next.is_some_and(|next| next.text == ":");
        let is_call = next.is_some_and(|next| next.text == "(");
        let entry = |is_wanted: &dyn Fn(&Entry) -> bool| {
            outline::entries(&self.code).into_iter().find(|entry| is_wanted(entry)).map(Target::Entry)
        };
        let local =
            || self.locals().into_iter().find(|local| local.token.text == token.text).map(Target::Local);
        let target = match token.kind {
            Text | Label if keyword == "use" => self.used_file(declaration).map(Target::File),
            _ if at == 1 && matches!(keyword, "criterion" | "measure") && local().is_none() => {
                entry(&|entry| entry.name == token.span.range())
            }
            Text => None,
            _ if is_field_label => None,
            _ => {
                let is_port = matches!(before, [.., callee, _] if matches!(callee.text, "In" | "Out"));
                let name = dotted_name(&declaration[..=at]);
                let own = if previous == "." || is_port || is_call { None } else { local() };
                own.or_else(|| self.global(&declaration[..=at], is_port, is_call))
                    .or_else(|| built_in(&name, is_call).map(Target::BuiltIn))
                    .or_else(|| {
                        let declares =
                            |entry: &Entry| self.document.text[entry.name.clone()].split('[').next();
                        entry(&|entry| entry.keyword != "set" && declares(entry) == Some(&name))
                    })
            }
        };
        Some((token.span.range(), target?))
    }

    /// The global that the dotted name at the end of these tokens stands for. Ports have names of their own, and a
    /// call passes over a value that has the name of a built-in function.
    fn global(&self, tokens: &[Token], is_port: bool, is_call: bool) -> Option<Target<'_>> {
        let find = |wants_port: bool| {
            self.models.iter().find_map(|scope| {
                let paths = self.paths(scope, tokens);
                let names =
                    paths.iter().flat_map(|path| scope.prefixes.iter().map(move |it| format!("{it}{path}")));
                let fits = |symbol: &Symbol| match symbol.kind {
                    SymbolKind::Port => wants_port,
                    SymbolKind::Function | SymbolKind::Process => !wants_port,
                    _ => !wants_port && !is_call,
                };
                let mut symbols =
                    names.filter_map(|name| scope.symbols.all.iter().find(|it| it.name == name && fits(it)));
                symbols.next().map(|symbol| Target::Global(scope, symbol))
            })
        };
        find(is_port).or_else(|| find(true).filter(|_| !is_call))
    }

    fn used_file(&self, declaration: &[Token]) -> Option<Source> {
        let path =
            &self.document.text[outline::bytes(&declaration[1..=outline::name_length(&declaration[1..])])?];
        let files = self.workspace.files();
        Library::new(&files).load(&self.document.path.display().to_string(), path.trim_matches('"')).ok()
    }

    /// The answer to `definition`.
    pub fn definition(&self) -> Option<Value> {
        let location = |uri: String, text: &str, bytes| {
            Some(json!({"uri": uri, "range": Positions::new(text).range(bytes)}))
        };
        let here = |bytes| location(self.document.uri.clone(), &self.document.text, bytes);
        let elsewhere = |source: &Source, bytes| {
            let mut open =
                self.models.iter().map(|scope| scope.root).filter(|root| is_document(source, root));
            let uri = open.next().map(|root| root.uri.clone()).or_else(|| self.workspace.uri_of(source))?;
            location(uri, &source.text, bytes)
        };
        match self.target()?.1 {
            Target::Local(local) => here(local.token.span.range()),
            Target::Entry(entry) => here(entry.name),
            Target::Global(scope, symbol) => {
                let span = Some(symbol.span).filter(|span| *span != Span::default()).or(symbol.setting)?;
                elsewhere(scope.symbols.sources.get(span.file), span.range())
            }
            Target::File(source) => elsewhere(&source, 0..0),
            Target::BuiltIn(_) => None,
        }
    }

    /// The folder from which the document's `use`s start.
    pub fn folder(&self) -> &Path {
        self.document.path.parent().filter(|folder| !folder.as_os_str().is_empty()).unwrap_or(Path::new("."))
    }
}

/// The dotted name that these tokens end with. An index that is no plain number becomes 0.
fn dotted_name(mut tokens: &[Token]) -> String {
    let mut parts = Vec::new();
    loop {
        let mut index = String::new();
        if tokens.last().is_some_and(|last| (last.kind, last.text) == (Close, "]")) {
            let mut depth = 0;
            let is_start = |token: &Token| {
                depth += nesting(token);
                depth == 0
            };
            let (before, bracket) = tokens.split_at(tokens.iter().rposition(is_start).unwrap_or_default());
            let number =
                if let [_, only, _] = bracket { Some(only).filter(|it| it.kind == Number) } else { None };
            (tokens, index) = (before, format!("[{}]", number.map_or("0", |number| number.text)));
        }
        // What is no name, such as a call before a field, makes a path that nothing has.
        let Some((name, before)) = tokens.split_last() else { break };
        parts.push(format!("{}{index}", name.text));
        match before {
            [earlier @ .., dot] if dot.text == "." => tokens = earlier,
            _ => break,
        }
    }
    parts.reverse();
    parts.join(".")
}

/// How a built-in function or a basic process is written.
fn built_in(name: &str, is_call: bool) -> Option<String> {
    let function = Symbols::built_in_functions().find(|function| is_call && function.0 == name);
    let process = || Symbols::basic_processes().find(|process| process.0 == name);
    function
        .map(|(name, parameters)| format!("{name}({parameters})"))
        .or_else(|| Some(process()?.1.replace('`', "")))
}
