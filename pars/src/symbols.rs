//! What a model declares and where, for an editor. It needs no types, so it is there however broken the model is.

use crate::load::Program;
use crate::names::{Basic, Declared, Names, calls};
use crate::syntax::File;
use crate::{FileId, Loader, Request, Sources, Span, check};

/// The global names of a model.
#[derive(Clone, Debug, Default)]
pub struct Symbols {
    /// Every text that was read. The mission is the first.
    pub sources: Sources,
    /// The syntax tree of each text, by its [`FileId`].
    pub trees: Vec<File>,
    /// Each declaration, once for each instance that holds it. A port is here once for each place that names it.
    pub all: Vec<Symbol>,
    /// Each file in each instance, with the prefixes under which its names are looked up, innermost first.
    pub scopes: Vec<(FileId, Vec<String>)>,
}

/// One global name.
#[derive(Clone, Debug)]
pub struct Symbol {
    /// With its instance's prefix.
    pub name: String,
    /// What it stands for.
    pub kind: SymbolKind,
    /// The name in the declaration, or else where it is first published. `tick` and `horizon` have an empty span.
    pub span: Span,
    /// The value in the `set` that won.
    pub setting: Option<Span>,
}

/// What a [`Symbol`] stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[expect(missing_docs, reason = "each is the language's own word")]
pub enum SymbolKind {
    Param,
    Region,
    Random,
    Signal,
    Enum,
    Variant,
    Function,
    Process,
    Port,
}

impl Symbols {
    /// Follows the `use`s of a request, and collects what the files declare.
    pub fn collect(request: &Request, loader: &dyn Loader) -> Self {
        let (program, sources, _) = Program::load(request, loader);
        let (mut all, mut scopes) = (Vec::new(), Vec::new());
        if !program.is_abandoned {
            all = declared(&Names::collect(&program, &mut Vec::new()));
            let prefixes = |unit| program.scopes_around(unit).map(|scope| scope.prefix.clone()).collect();
            scopes = program.units.iter().enumerate().map(|(unit, own)| (own.file, prefixes(unit))).collect();
        }
        Self { sources, trees: program.trees, all, scopes }
    }

    /// The built-in functions, each with its parameters.
    pub fn built_in_functions() -> impl Iterator<Item = (&'static str, &'static str)> {
        check::signatures()
    }

    /// The built-in values, such as `time`.
    pub fn built_in_values() -> impl Iterator<Item = &'static str> {
        check::VALUES.into_iter()
    }

    /// The basic processes, each with the ways in which it is written.
    pub fn basic_processes() -> impl Iterator<Item = (&'static str, &'static str)> {
        Basic::NAMES.into_iter().filter_map(|name| Some((name, Basic::named(name)?.usage())))
    }
}

fn declared(names: &Names) -> Vec<Symbol> {
    fn symbol<T>(kind: SymbolKind, declared: &Declared<T>) -> Symbol {
        Symbol { name: declared.name.clone(), kind, span: declared.span, setting: None }
    }
    let mut all = Vec::new();
    for definition in &names.definitions {
        let kind = if definition.item.is_region { SymbolKind::Region } else { SymbolKind::Param };
        let setting = definition.item.setting.map(|(_, value)| value.span);
        all.push(Symbol { setting, ..symbol(kind, definition) });
    }
    all.extend(names.randoms.iter().map(|it| symbol(SymbolKind::Random, it)));
    let signals = names.signals.iter().filter(|it| names.entity(&it.name).is_some());
    all.extend(signals.map(|it| symbol(SymbolKind::Signal, it)));
    all.extend(names.functions.iter().map(|it| symbol(SymbolKind::Function, it)));
    all.extend(names.processes.iter().map(|it| symbol(SymbolKind::Process, it)));
    for (unit, declaration) in names.program.declarations() {
        let crate::syntax::Declaration::Enum(own, variants) = declaration else { continue };
        let name = format!("{}{own}", names.program.prefix(unit));
        all.extend(variants.iter().map(|variant| Symbol {
            name: format!("{name}.{variant}"),
            kind: SymbolKind::Variant,
            span: variant.span,
            setting: None,
        }));
        all.push(Symbol { name, kind: SymbolKind::Enum, span: own.span, setting: None });
    }
    // Senders come first, since the first place of a name is taken for its definition.
    for basic in ["Out", "In"] {
        for process in &names.processes {
            let ports = calls(&process.item.body).filter(|call| call.name.text == basic);
            all.extend(ports.filter_map(|call| call.channel()).map(|(name, span)| Symbol {
                name: names.channel(process.unit, &name),
                kind: SymbolKind::Port,
                span,
                setting: None,
            }));
        }
    }
    all
}
