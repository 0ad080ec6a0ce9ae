//! Reads a plugin's keys by its table, and warns once of all those that matter and are not modelled.

use pars::{Diagnostic, Span};

use crate::keys::{self, FROM_LIBRARY, Keys};
use crate::nodes::Scope;
use crate::reader::{Reader, listed, quoted};
use crate::yaml::Value;

/// The keys of one plugin, with its critics or sources, that are to be warned of.
pub(crate) struct Review {
    title: String,
    /// Each key, and what the model takes instead of its value.
    left_out: Vec<(Span, String)>,
    unknown: Vec<(Span, String)>,
}

impl Review {
    pub fn of(title: &str) -> Self {
        Self { title: title.into(), left_out: Vec::new(), unknown: Vec::new() }
    }

    /// Sets the params of one table, and reviews the scope's other keys.
    pub fn take(&mut self, reader: &mut Reader, scope: &Scope, prefix: &str, table: &Keys) {
        let modelled = set_all(reader, scope, prefix, table);
        self.check(reader, scope, &modelled, &[table]);
    }

    /// Reviews the keys that lie directly in a scope, given those that have been read.
    pub fn check(&mut self, reader: &mut Reader, scope: &Scope, modelled: &[&str], tables: &[&Keys]) {
        let left_out = || tables.iter().flat_map(|table| table.left_out());
        let others = || tables.iter().flat_map(|table| table.others.split_whitespace());
        for (key, entry) in scope.entries() {
            if key.contains('.') || entry.value().pairs().is_some() || modelled.contains(&key) {
                continue;
            }
            if let Some((_, taken)) = left_out().find(|(known, _)| *known == key) {
                if !fits(entry.value(), taken) {
                    self.left_out
                        .push((entry.span(), format!("`{}` as {}", scope.key(key), describe(taken))));
                }
            } else if !(entry.is_for_all || keys::is_plumbing(key) || others().any(|known| known == key)) {
                let known =
                    modelled.iter().copied().chain(left_out().map(|(known, _)| known)).chain(others());
                let absent = || known.clone().filter(|known| scope.get(known).is_none());
                let renamed = keys::renamed(key).filter(|new| absent().any(|known| known == *new));
                if let Some(near) = renamed.or_else(|| pars::nearest(key, absent())) {
                    let since = if renamed.is_some() { "since Humble, " } else { "" };
                    let message = format!("{since}{} has no setting `{key}`, so Nav2 ignores it", self.title);
                    reader.warn(
                        Diagnostic::warning(message)
                            .at(entry.key_span)
                            .hint(format!("did you mean `{near}`?")),
                    );
                } else {
                    self.unknown.push((entry.key_span, scope.key(key)));
                }
            }
        }
    }

    pub fn report(mut self, reader: &mut Reader) {
        self.left_out.sort();
        self.unknown.sort();
        let texts = |found: &[(Span, String)]| found.iter().map(|(_, text)| text.clone()).collect::<Vec<_>>();
        let mut parts = Vec::new();
        if !self.left_out.is_empty() {
            parts.push(format!(
                "takes {}, since other values are not modelled",
                listed(texts(&self.left_out), "and")
            ));
        }
        if !self.unknown.is_empty() {
            parts
                .push(format!("leaves out {}, which it does not know", quoted(&texts(&self.unknown), "and")));
        }
        if !parts.is_empty() {
            let mut warning =
                Diagnostic::warning(format!("in {}, vipars {}", self.title, parts.join(", and ")));
            if !self.unknown.is_empty() {
                warning = warning
                    .hint("Nav2 also ignores a key that it does not know, or that stands in the wrong place");
            }
            let spans = self.left_out.iter().chain(&self.unknown).map(|(span, _)| *span).take(8);
            reader.warn(spans.fold(warning, Diagnostic::at));
        }
    }
}

/// Reads a plugin that has one table and no parts.
pub(crate) fn take(reader: &mut Reader, scope: &Scope, title: &str, prefix: &str, table: &Keys) {
    let mut review = Review::of(title);
    review.take(reader, scope, prefix, table);
    review.report(reader);
}

/// Sets the param of each modelled key of a table, and gives those keys.
pub(crate) fn set_all<'a>(
    reader: &mut Reader<'a>,
    scope: &Scope,
    prefix: &str,
    table: &Keys,
) -> Vec<&'a str> {
    let is_modelled = |key: &&str| {
        if table.modelled != FROM_LIBRARY {
            return table.modelled.split_whitespace().any(|modelled| modelled == *key);
        }
        let group = key.split('_').next().unwrap_or_default();
        let is_in_group = table.groups.iter().any(|name| name.eq_ignore_ascii_case(group));
        !is_in_group && table.others.split_whitespace().all(|other| other != *key)
    };
    let modelled: Vec<_> = reader.declared.keys(prefix).filter(is_modelled).collect();
    for key in &modelled {
        reader.set(&format!("{prefix}_{key}"), scope, key);
    }
    modelled
}

/// Whether a value is one of those, between bars, for which the model is right.
fn fits(value: &Value, taken: &str) -> bool {
    taken.split('|').any(|taken| match (bounds(taken), value.number(), value.boolean()) {
        (Some([low, high]), Some(number), _) => (low..=high).contains(&number),
        (_, _, Some(boolean)) => taken == boolean.to_string(),
        _ => value.text() == Some(taken),
    })
}

/// The ends of `1..2`, or twice the number.
fn bounds(taken: &str) -> Option<[f64; 2]> {
    let (low, high) = taken.split_once("..").unwrap_or((taken, taken));
    Some([low.parse().ok()?, high.parse().ok()?])
}

fn describe(taken: &str) -> String {
    let first = taken.split('|').next().unwrap_or_default();
    match first.split_once("..") {
        Some((low, "inf")) => format!("{low} or more"),
        Some(("-inf", high)) => format!("{high} or less"),
        Some((low, high)) => format!("{low} to {high}"),
        None => first.into(),
    }
}
