//! Turns keys into settings, and collects the diagnostics.

use std::collections::BTreeMap;

use pars::syntax::Unit;
use pars::{Diagnostic, Span};

use crate::declared::{Declared, Shape, quantity};
use crate::nodes::{Entry, Scope};
use crate::plugins::class_name;
use crate::yaml::{self, Kind, Use, Value};
use crate::{Named, Parameters, Setting, keys, limits};

/// How many names or causes one message spells out.
const SHOWN: usize = 8;

/// The key that gives a param, or that would give it if it were there.
#[derive(Clone, Debug)]
pub(crate) struct Place {
    pub node: String,
    pub key: String,
    pub shape: Shape,
}

pub(crate) struct Reader<'a> {
    pub declared: &'a Declared,
    pub parameters: Parameters,
    /// The keys to change for each param. A param that is derived from several keys has none.
    pub places: BTreeMap<String, Vec<Place>>,
    /// The start of the file, for what has no nearer place.
    start: Span,
    errors: Vec<Diagnostic>,
    /// What vipars can read, but Nav2 would stop at.
    refusals: Vec<(Span, String)>,
}

impl<'a> Reader<'a> {
    pub fn new(declared: &'a Declared, start: Span) -> Self {
        let (parameters, places) = (Parameters::default(), BTreeMap::new());
        Self { declared, parameters, places, start, errors: Vec::new(), refusals: Vec::new() }
    }

    pub fn finish(mut self) -> Result<Self, Vec<Diagnostic>> {
        if !self.errors.is_empty() {
            return Err(self.errors);
        }
        self.refusals.sort();
        self.refusals.dedup();
        if !self.refusals.is_empty() {
            let causes: Vec<_> = self.refusals.iter().map(|(_, cause)| cause.clone()).collect();
            let message = format!("Nav2 would not start with this file as it is: {}", listed(causes, "and"));
            let spans = self.refusals.iter().take(SHOWN).map(|(span, _)| *span);
            self.warn(spans.fold(Diagnostic::warning(message), Diagnostic::at));
        }
        Ok(self)
    }

    pub fn fail(&mut self, error: Diagnostic) {
        add(&mut self.errors, error);
    }

    pub fn warn(&mut self, warning: Diagnostic) {
        add(&mut self.parameters.warnings, warning);
    }

    /// Warns of something after which a verdict cannot be trusted.
    pub fn doubt(&mut self, warning: Diagnostic) {
        add(&mut self.parameters.doubts, warning.clone());
        self.warn(warning);
    }

    /// Notes a slip whose meaning is plain, but at which Nav2 would stop.
    pub fn note_refusal(&mut self, span: Span, cause: String) {
        self.refusals.push((span, cause));
    }

    /// The place of a key's value, or else of the group that lacks it.
    pub fn span(&self, scope: &Scope, key: &str) -> Span {
        scope.get(key).map(Entry::span).or(scope.span()).unwrap_or(self.start)
    }

    /// The PARS text that a param has been given so far.
    pub fn value_of(&self, name: &str) -> Option<&str> {
        self.parameters
            .settings
            .iter()
            .find(|setting| setting.name == name)
            .map(|setting| setting.value.as_str())
    }

    /// Gives a param a value that follows from a key, or from its absence.
    pub fn derive(&mut self, name: &str, value: impl ToString, scope: &Scope, key: &str) {
        let setting = self.setting(name, value.to_string(), scope, key);
        match self.parameters.settings.iter_mut().find(|earlier| earlier.name == name) {
            Some(earlier) => *earlier = setting,
            None => self.parameters.settings.push(setting),
        }
    }

    fn setting(&self, name: &str, value: String, scope: &Scope, key: &str) -> Setting {
        Setting { name: name.into(), value, key: scope.path(key), span: self.span(scope, key) }
    }

    /// Gives a param the value of a key, if the file has the key.
    pub fn set(&mut self, name: &str, scope: &Scope, key: &str) {
        let Some(shape) = self.declared.get(name) else { return };
        self.places.remove(name);
        self.add_place(name, shape, scope, key);
        if let Some(value) = self.convert(shape, scope, key) {
            self.derive(name, value, scope, key);
        }
    }

    /// As [`Self::set`], for a plugin whose unset value is not the library's.
    pub fn set_or(&mut self, name: &str, scope: &Scope, key: &str, unset: &str) {
        self.derive(name, unset, scope, key);
        self.set(name, scope, key);
    }

    /// Declares a param of the file's own for a number.
    pub fn declare(&mut self, name: &str, unit: Option<Unit>, scope: &Scope, key: &str, unset: f64) {
        let shape = Shape::Real(unit);
        self.add_place(name, &shape, scope, key);
        let value = self.convert(&shape, scope, key).unwrap_or_else(|| quantity(unset, unit));
        self.parameters.params.push(self.setting(name, value, scope, key));
    }

    /// Notes a key that must change when the param does.
    pub fn add_place(&mut self, name: &str, shape: &Shape, scope: &Scope, key: &str) {
        let place = Place { node: scope.node.name.clone(), key: scope.key(key), shape: shape.clone() };
        self.places.entry(name.into()).or_default().push(place);
    }

    fn convert(&mut self, shape: &Shape, scope: &Scope, key: &str) -> Option<String> {
        match shape {
            Shape::Boolean => self.boolean(scope, key).map(|value| value.to_string()),
            Shape::Real(unit) => {
                let unit = if keys::is_in_milliseconds(key) { Some(Unit::Millisecond) } else { *unit };
                self.number(scope, key).map(|number| quantity(number, unit))
            }
            Shape::Vector(units) => {
                let parts = self.vector(scope, key, units.len())?.into_iter().zip(units);
                Some(format!(
                    "({})",
                    parts.map(|(part, unit)| quantity(part, *unit)).collect::<Vec<_>>().join(", ")
                ))
            }
            Shape::List => self.outline(scope, key).map(|points| outline_text(&points)),
            Shape::Enum(name, default) => self.variant(scope, key, name, default),
        }
    }

    /// A key's entry, for a caller that will use its value.
    pub fn entry<'s>(&mut self, scope: &Scope<'s>, key: &str) -> Option<&'s Entry> {
        let entry = scope.get(key)?;
        if let Some(earlier) = entry.overrides {
            let message = format!("`{}` is given twice, and the later value counts", scope.key(key));
            self.warn(Diagnostic::warning(message).at(entry.span()).label(earlier, "first here"));
        }
        Some(entry)
    }

    /// Reports that a value is not of the kind that its key needs.
    pub fn reject(&mut self, key: &str, value: &Use, needed: &str) {
        let text = value.value.text().unwrap_or_default();
        let error = Diagnostic::error(format!("`{key}` must be {needed}")).at(value.span);
        self.fail(if is_placeholder(&value.value) {
            error.hint(
                "a launch file fills this in, which vipars cannot do; write its value in a copy of the file",
            )
        } else if text.replace(',', ".").parse::<f64>().is_ok() && text.contains(',') {
            error.hint("write a decimal point, not a comma")
        } else {
            error
        });
    }

    pub fn boolean(&mut self, scope: &Scope, key: &str) -> Option<bool> {
        let entry = self.entry(scope, key)?;
        let value = entry.value().boolean();
        if value.is_none() {
            self.reject(&scope.key(key), &entry.written, "true or false");
        } else if matches!(entry.value().kind, Kind::Scalar { is_quoted: true, .. }) {
            self.note_refusal(entry.span(), format!("`{key}` is in quotes"));
        }
        value
    }

    pub fn number(&mut self, scope: &Scope, key: &str) -> Option<f64> {
        let entry = self.entry(scope, key)?;
        self.number_in(&entry.written, scope, key)
    }

    /// ROS takes `1`, `1.0` and `"1"` as three types, and a node stops at a parameter of the wrong one.
    fn number_in(&mut self, written: &Use, scope: &Scope, key: &str) -> Option<f64> {
        let (Some(number), Kind::Scalar { text, is_quoted }) = (written.value.number(), &written.value.kind)
        else {
            self.reject(&scope.key(key), written, "a number");
            return None;
        };
        let is_integer = text.parse::<i64>().is_ok();
        if *is_quoted {
            self.note_refusal(written.span, format!("`{key}` is in quotes"));
        } else if is_integer && !keys::is_integer(key) {
            self.note_refusal(written.span, format!("`{key}` needs a decimal point"));
        } else if !is_integer && keys::is_integer(key) {
            self.note_refusal(written.span, format!("`{key}` must be an integer"));
        }
        Some(number)
    }

    /// A list of numbers. Of a velocity in six dimensions, it takes the three in the plane.
    pub fn vector(&mut self, scope: &Scope, key: &str, length: usize) -> Option<Vec<f64>> {
        let entry = self.entry(scope, key)?;
        let Some(items) = entry.value().items().and_then(|items| planar(items, length)) else {
            self.reject(&scope.key(key), &entry.written, &format!("a list of {length} numbers"));
            return None;
        };
        items.into_iter().map(|item| self.number_in(item, scope, key)).collect()
    }

    /// The corners of a polygon: pairs in a string or in a list, or Humble's list of coordinates in turn.
    pub fn outline(&mut self, scope: &Scope, key: &str) -> Option<Vec<[f64; 2]>> {
        let entry = self.entry(scope, key)?;
        let points = match entry.value().text() {
            Some(text) if text.trim().is_empty() => Some(Vec::new()),
            Some(text) => {
                yaml::parse(self.start.file, text).ok().and_then(|inner| corners(&inner.first()?.value))
            }
            None => corners(entry.value()),
        };
        let Some(points) = points.filter(|points| points.len() <= limits::CORNERS) else {
            let needed = format!(
                "a list of at most {} points, such as \"[[0.3, 0.2], [0.3, -0.2], [-0.3, 0.0]]\"",
                limits::CORNERS
            );
            self.reject(&scope.key(key), &entry.written, &needed);
            return None;
        };
        if entry.value().items().and_then(<[Use]>::first).is_some_and(|first| first.value.items().is_some()) {
            self.note_refusal(entry.span(), format!("`{key}` must be in quotes"));
        }
        Some(points)
    }

    /// The variant that a class's name means, however the distribution spells it.
    pub fn variant(&mut self, scope: &Scope, key: &str, name: &str, default: &str) -> Option<String> {
        let class = self.name(scope, key)?;
        let plain = |class: &str| {
            class_name(class)
                .to_lowercase()
                .replace('_', "")
                .replace("motionmodel", "")
                .replace("directional", "")
        };
        let found = self.declared.variants(name).iter().find(|variant| plain(variant) == plain(&class.text));
        if found.is_none() {
            let message = format!("`{}` is not modelled; {default} stands in for it", class.text);
            self.doubt(Diagnostic::warning(message).at(class.span));
        }
        found.map(|variant| format!("{name}.{variant}"))
    }

    /// A text that is not empty.
    pub fn text(&mut self, scope: &Scope, key: &str) -> Option<Named> {
        let entry = self.entry(scope, key).filter(|entry| !entry.value().is_null())?;
        let Some(text) = entry.value().text() else {
            self.reject(&scope.key(key), &entry.written, "a text");
            return None;
        };
        Some(Named { text: text.trim().into(), span: entry.span() }).filter(|named| !named.text.is_empty())
    }

    /// A text that decides what is modelled, and so cannot be left to a launch file.
    pub fn name(&mut self, scope: &Scope, key: &str) -> Option<Named> {
        let named = self.text(scope, key)?;
        if named.text.contains("$(") {
            self.reject(&scope.key(key), &scope.get(key)?.written, "a name");
        }
        Some(named)
    }

    /// The different names in a list, or in a text with spaces between them.
    pub fn names(&mut self, scope: &Scope, key: &str) -> Option<Vec<Named>> {
        let entry = self.entry(scope, key)?;
        let mut names: Vec<Named> = Vec::new();
        let items = entry.value().items().unwrap_or(std::slice::from_ref(&entry.written));
        for item in items.iter().filter(|item| !item.value.is_null()) {
            let words = item.value.text().filter(|text| !text.contains("$(")).map(str::split_whitespace);
            let Some(words) = words.filter(|words| names.len() + words.clone().count() <= limits::NAMES)
            else {
                self.reject(&scope.key(key), item, &format!("a list of at most {} names", limits::NAMES));
                return None;
            };
            for word in words {
                if names.iter().all(|name| name.text != word) {
                    names.push(Named { text: word.into(), span: item.span });
                }
            }
        }
        Some(names)
    }
}

/// Adds a diagnostic. One that has been given for another place gains this place instead.
fn add(diagnostics: &mut Vec<Diagnostic>, diagnostic: Diagnostic) {
    if let Some(earlier) = diagnostics.iter_mut().find(|earlier| earlier.message == diagnostic.message) {
        for label in diagnostic.labels {
            if earlier.labels.len() < SHOWN && !earlier.labels.contains(&label) {
                earlier.labels.push(label);
            }
        }
    } else if diagnostics.len() < pars::limits::DIAGNOSTICS {
        diagnostics.push(diagnostic);
    }
}

/// Whether a value waits for a launch file or a template: `$(var x)`, `${X}`, `<x>`, `{{ x }}` or `SOME_NAME`.
pub(crate) fn is_placeholder(value: &Value) -> bool {
    let Some(text) = value.text() else { return matches!(value.kind, Kind::Map { is_flow: true, .. }) };
    let is_capitals = text.contains('_') && text.chars().all(|c| c.is_ascii_uppercase() || c == '_');
    is_capitals || text.contains(['$', '<']) || text.contains("{{")
}

/// The items that make up a vector of this length.
pub(crate) fn planar(items: &[Use], length: usize) -> Option<Vec<&Use>> {
    match items {
        [x, y, _, _, _, yaw] if length == 3 => Some(vec![x, y, yaw]),
        _ => (items.len() == length).then(|| items.iter().collect()),
    }
}

fn corners(list: &Value) -> Option<Vec<[f64; 2]>> {
    let point = |pair: &[Use]| match pair {
        [x, y] => Some([x.value.number()?, y.value.number()?]),
        _ => None,
    };
    let items = list.items()?;
    let pairs: Option<Vec<_>> = items.iter().map(|item| point(item.value.items()?)).collect();
    pairs.or_else(|| items.chunks(2).map(point).collect())
}

/// Points as PARS text.
pub(crate) fn outline_text(points: &[[f64; 2]]) -> String {
    let points = points.iter().map(|point| point.map(|part| quantity(part, Some(Unit::Metre))).join(", "));
    format!("[{}]", points.map(|point| format!("({point})")).collect::<Vec<_>>().join(", "))
}

/// `a`, `b` and `c`, each in backticks.
pub(crate) fn quoted(names: &[impl AsRef<str>], last: &str) -> String {
    listed(names.iter().map(|name| format!("`{}`", name.as_ref())).collect(), last)
}

/// The first few of the items, with commas between them and a word before the last.
pub(crate) fn listed(mut items: Vec<String>, last: &str) -> String {
    items.dedup();
    if items.len() > SHOWN {
        let more = items.split_off(SHOWN - 1).len();
        items.push(format!("{more} more"));
    }
    match items.split_last() {
        Some((end, rest)) if !rest.is_empty() => format!("{} {last} {end}", rest.join(", ")),
        _ => items.concat(),
    }
}
