//! Leads from PARS text that a front end generated back to the state or node that the user wrote.

use std::fmt::{self, Display, Formatter};
use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::syntax::File;
use crate::{FileId, Span};

/// A part of the user's own mission. It displays as ``the state `Search` of `scout` ``.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Origin {
    /// What the user's format calls such a part: `state`, `node`.
    pub kind: &'static str,
    /// The user's name for it.
    pub name: String,
    /// The user's name for the robot that it belongs to, if there are several.
    pub robot: Option<String>,
    /// Where the user wrote it.
    pub span: Span,
}

impl Display for Origin {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        write!(f, "the {} `{}`", self.kind, self.name)?;
        self.robot.as_ref().map_or(Ok(()), |robot| write!(f, " of `{robot}`"))
    }
}

/// The origins of the parts of one translation. It is empty for a mission that is written in PARS.
#[derive(Clone, Debug, Default)]
pub struct SourceMap {
    ranges: Vec<(Range<usize>, Origin)>,
    /// Declarations by name. They become ranges once the translation has been parsed.
    declarations: FxHashMap<String, Origin>,
    /// A signal, one of its enum values, and the state that the value stands for.
    values: Vec<(String, String, Origin)>,
    /// Declarations that were copied from the user's PARS files, by name, each with the original's place.
    originals: FxHashMap<String, Span>,
    /// The bytes of each of those copies in the translation, and the original's place.
    copies: Vec<(Range<usize>, Span)>,
}

impl SourceMap {
    /// Records that the whole declaration with this name (a process, a param, …) was made from `origin`.
    pub fn add_declaration(&mut self, name: impl Into<String>, origin: Origin) {
        self.declarations.insert(name.into(), origin);
    }

    /// Records that these bytes of the translation were made from `origin`. Ranges may nest.
    pub fn add_range(&mut self, bytes: Range<usize>, origin: Origin) {
        self.ranges.push((bytes, origin));
    }

    /// Records that the mission is in `origin` while `signal` has the enum value `variant`.
    pub fn add_value(&mut self, signal: impl Into<String>, variant: impl Into<String>, origin: Origin) {
        self.values.push((signal.into(), variant.into(), origin));
    }

    /// Records that the declaration with this name is an exact copy of the user's PARS declaration at `original`.
    pub fn add_copy(&mut self, name: impl Into<String>, original: Span) {
        self.originals.insert(name.into(), original);
    }

    /// The same place in the user's own file if a span lies in a copied declaration, or else the span itself.
    pub(crate) fn original(&self, span: Span) -> Span {
        self.copies.iter().find(|(bytes, _)| holds(bytes, span)).map_or(span, |(bytes, original)| {
            let [start, end] = [span.start, span.end].map(|at| at - bytes.start as u32 + original.start);
            Span { file: original.file, start, end }
        })
    }

    /// The innermost origin of a span of the compiled model.
    pub fn origin(&self, span: Span) -> Option<&Origin> {
        let around = self.ranges.iter().filter(|(bytes, _)| holds(bytes, span));
        around.min_by_key(|(bytes, _)| bytes.len()).map(|(_, origin)| origin)
    }

    /// The state that an enum value of a signal stands for. The signal's name has its instance's prefix.
    pub fn origin_of_value(&self, signal: &str, variant: &str) -> Option<&Origin> {
        self.values.iter().find(|own| own.0 == signal && own.1 == variant).map(|own| &own.2)
    }

    pub(crate) fn spans_mut(&mut self) -> impl Iterator<Item = &mut Span> {
        let ranges = self.ranges.iter_mut().map(|own| &mut own.1);
        let values = self.values.iter_mut().map(|own| &mut own.2);
        ranges
            .chain(values)
            .chain(self.declarations.values_mut())
            .map(|origin| &mut origin.span)
            .chain(self.originals.values_mut())
    }

    /// Finds the named declarations in the translation's tree.
    pub(crate) fn locate(&mut self, tree: &File) {
        for (item, declaration) in tree.parsed() {
            let origin = self.declarations.get(&declaration.name().text).cloned();
            self.ranges.extend(origin.map(|origin| (item.span.range(), origin)));
            let original = self.originals.get(&declaration.name().text);
            let original = original.filter(|it| it.range().len() == item.span.range().len());
            self.copies.extend(original.map(|original| (item.span.range(), *original)));
        }
    }
}

/// Whether a span lies within these bytes of the translation.
fn holds(bytes: &Range<usize>, span: Span) -> bool {
    span.file == FileId::MISSION && bytes.contains(&(span.start as usize)) && span.end as usize <= bytes.end
}
