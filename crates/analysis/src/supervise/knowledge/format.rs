//! The TOML format of knowledge bases, with the spans that error messages need. Users have stored files of version
//! 1, so every release must go on reading it.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::Value;
use toml::Spanned;

use super::parameters::real;
use super::template::Template;
use crate::supervise::expression::{Expression, Facts};

pub(super) type Name = Spanned<String>;
pub(super) type Condition = Spanned<Expression>;
/// A value in which `{…}` stands for an expression.
pub(super) type Data = Spanned<Template>;

/// An assessment names something that is wrong with a try. The supervisor makes these five itself, without a rule.
pub(super) const CRASHED: &str = "crashed";
pub(super) const TIMED_OUT: &str = "timed_out";
pub(super) const INCOMPLETE: &str = "incomplete";
pub(super) const UNMET: &str = "unmet";
pub(super) const STEP_FAILED: &str = "step_failed";
pub(super) const ASSESSMENTS: [&str; 5] = [CRASHED, TIMED_OUT, INCOMPLETE, UNMET, STEP_FAILED];

/// A TOML table whose entries keep the order and the spans that they have in the file.
#[derive(Deserialize)]
#[serde(from = "BTreeMap<Name, T>", bound = "T: Deserialize<'de>")]
pub(super) struct Table<T>(pub Vec<(Name, T)>);

impl<T> From<BTreeMap<Name, T>> for Table<T> {
    fn from(entries: BTreeMap<Name, T>) -> Self {
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|entry| entry.0.span().start);
        Self(entries)
    }
}

impl<T> Default for Table<T> {
    fn default() -> Self {
        Self(Vec::new())
    }
}

impl<T> Table<T> {
    pub(super) fn get(&self, name: &str) -> Option<&T> {
        self.iter().find(|entry| entry.0 == name).map(|entry| entry.1)
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = (&str, &T)> + Clone {
        self.0.iter().map(|(name, item)| (name.get_ref().as_str(), item))
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> + Clone {
        self.iter().map(|entry| entry.0)
    }
}

/// One name, or a list of them.
#[derive(Deserialize)]
#[serde(untagged, expecting = "expected a name or a list of names")]
pub(super) enum Names {
    One(String),
    Many(Vec<String>),
}

/// The names in an optional key, as a slice.
pub(super) fn names(list: &Option<Spanned<Names>>) -> &[String] {
    match list.as_ref().map(Spanned::get_ref) {
        Some(Names::One(name)) => std::slice::from_ref(name),
        Some(Names::Many(names)) => names,
        None => &[],
    }
}

/// A whole knowledge base.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct File {
    #[serde(rename = "version")]
    _version: i64,
    pub context: Facts,
    pub goal: Table<Goal>,
    pub operator: Table<Operator>,
    pub request: Table<RequestFile>,
}

impl File {
    /// The operators that can reach a goal, with their names, in the order of the file.
    pub(super) fn operators_for(&self, goal: &str) -> Vec<(&str, &Operator)> {
        self.operator.iter().filter(|(_, operator)| operator.goal.get_ref() == goal).collect()
    }
}

/// Something to achieve, with the rules that choose an operator for it and evaluate the result.
#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(super) struct Goal {
    pub inputs: Vec<Name>,
    /// The inputs that a request may leave out.
    pub defaults: Table<Value>,
    pub outputs: Vec<Name>,
    /// If no try is accepted, the one for which this expression is greatest is reported as the best.
    pub score: Option<Condition>,
    pub choice: Vec<Spanned<Choice>>,
    pub evaluation: Vec<Spanned<Evaluation>>,
}

impl Goal {
    pub(super) fn all_inputs(&self) -> impl Iterator<Item = &str> + Clone {
        self.inputs.iter().map(|name| name.get_ref().as_str()).chain(self.defaults.names())
    }

    pub(super) fn output_names(&self) -> impl Iterator<Item = &str> + Clone {
        self.outputs.iter().map(|name| name.get_ref().as_str())
    }

    pub(super) fn assessments(&self) -> impl Iterator<Item = &str> + Clone {
        self.evaluation.iter().map(|rule| rule.get_ref().assess.get_ref().as_str()).chain(ASSESSMENTS)
    }
}

/// One way to reach a goal. A primitive operator runs a program or works on a mission, and a complex one has steps
/// that pursue other goals.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Operator {
    pub goal: Name,
    #[serde(default)]
    pub characteristics: Vec<String>,
    pub max_tries: Option<Spanned<usize>>,
    pub program: Option<Spanned<Vec<Template>>>,
    pub time_limit: Option<Spanned<Seconds>>,
    pub exit_codes: Option<Spanned<Vec<i32>>>,
    pub check: Option<MissionCall>,
    pub verify: Option<MissionCall>,
    pub tune: Option<MissionCall>,
    #[serde(default)]
    pub step: Vec<Step>,
    #[serde(default)]
    pub outputs: Table<Data>,
    #[serde(default)]
    pub parameter: Table<Parameter>,
    #[serde(default, alias = "initialization")]
    pub initialisation: Vec<Spanned<Initialisation>>,
    #[serde(default)]
    pub adjustment: Vec<Spanned<Adjustment>>,
}

/// The table under an operator's `check`, `verify` or `tune`.
pub(super) type MissionCall = Table<Data>;

impl Operator {
    /// Those of `check`, `verify` and `tune` that it has, each with its key.
    pub(super) fn calls(&self) -> impl Iterator<Item = (&'static str, &MissionCall)> {
        let calls = [("check", &self.check), ("verify", &self.verify), ("tune", &self.tune)];
        calls.into_iter().filter_map(|(kind, call)| Some((kind, call.as_ref()?)))
    }

    /// Whether `names`, from a choice rule, has this operator's name or one of its characteristics.
    pub(super) fn is_among(&self, operator_name: &str, names: &[String]) -> bool {
        names.iter().any(|name| name == operator_name || self.characteristics.contains(name))
    }
}

#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) struct Seconds(pub f64);

fn positive(value: &Value) -> Option<f64> {
    real(value).filter(|x| *x > 0.0)
}

impl TryFrom<Value> for Seconds {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        positive(&value).map(Self).ok_or("expected a time above 0, such as 30 (seconds) or \"2 min\"")
    }
}

/// A request inside a complex operator.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Step {
    pub name: Option<Name>,
    pub goal: Name,
    #[serde(rename = "if")]
    pub condition: Option<Condition>,
    #[serde(default)]
    pub inputs: Table<Data>,
    pub require: Option<Condition>,
    #[serde(default)]
    pub may_fail: bool,
}

impl Step {
    pub(super) fn name(&self) -> &Name {
        self.name.as_ref().unwrap_or(&self.goal)
    }
}

/// A parameter of an operator, which initialisation and adjustment rules can change.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Parameter {
    pub default: Option<Data>,
    pub range: Option<Data>,
    pub by: Option<Method>,
    #[serde(default)]
    pub whole: bool,
}

/// How an adjustment rule raises or lowers a parameter.
#[derive(Clone, Copy, Deserialize)]
#[serde(try_from = "Value")]
pub(super) enum Method {
    Step(f64),
    Percentage(f64),
    Bisection,
}

impl TryFrom<Value> for Method {
    type Error = &'static str;

    fn try_from(value: Value) -> Result<Self, Self::Error> {
        let method = match value.as_str().map(str::trim) {
            Some(text) if text.eq_ignore_ascii_case("bisection") => Some(Self::Bisection),
            Some(text) if text.ends_with('%') => {
                positive(&text.trim_end_matches('%').into()).map(Self::Percentage)
            }
            _ => positive(&value).map(Self::Step),
        };
        method.ok_or("expected a step above 0 such as 0.1, a percentage such as \"30%\", or \"bisection\"")
    }
}

/// What the four kinds of rule have in common.
pub(super) trait Rule {
    fn name(&self) -> Option<&String>;
    fn condition(&self) -> Option<&Condition>;
    fn because(&self) -> Option<&String>;
}

// A macro adds the common keys, because `#[serde(flatten)]` would lose their spans and accept misspelt keys.
macro_rules! rules {
    ($($rule:ident { $($field:ident: $ty:ty),* })*) => {$(
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        pub(super) struct $rule {
            name: Option<String>,
            #[serde(rename = "if")]
            condition: Option<Condition>,
            because: Option<String>,
            $(pub $field: $ty),*
        }

        impl Rule for $rule {
            fn name(&self) -> Option<&String> {
                self.name.as_ref()
            }

            fn condition(&self) -> Option<&Condition> {
                self.condition.as_ref()
            }

            fn because(&self) -> Option<&String> {
                self.because.as_ref()
            }
        }
    )*};
}

rules! {
    Choice { prefer: Option<Spanned<Names>>, reject: Option<Spanned<Names>> }
    Initialisation { set: Table<Data> }
    Evaluation { assess: Name }
    Adjustment {
        increase: Option<Spanned<Names>>,
        decrease: Option<Spanned<Names>>,
        by: Option<Method>,
        set: Option<Table<Data>>
    }
}

/// A request, in a file of its own or in the knowledge base.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct RequestFile {
    #[serde(default, rename = "version")]
    _version: i64,
    pub goal: Name,
    pub require: Option<Condition>,
    pub context: Option<Spanned<Facts>>,
    #[serde(default)]
    pub inputs: Table<Value>,
    #[serde(default)]
    pub sequence: Vec<Table<Value>>,
}
