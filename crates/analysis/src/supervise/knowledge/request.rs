//! What is asked of a knowledge base: a goal, its data, and the context.

use std::path::Path;

use pars::{Diagnostic, Source};
use serde_json::{Map, Value};
use toml::Spanned;
use vipars_engine::Error;
use vipars_load::files;

use super::check::{Scope, unknown_name};
use super::format::{File, Goal, RequestFile, Table};
use super::{KnowledgeBase, TomlFile, error_at, suggesting};
use crate::supervise::expression::{Expression, Facts, is_vector};

/// A goal to reach on some data. Begin with [`KnowledgeBase::request`], and change what you need.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Request {
    /// The goal's name.
    pub goal: String,
    /// Its inputs, or those that all items of the sequence share.
    pub inputs: Map<String, Value>,
    /// The inputs of each item of a sequence. An item starts with the operators and parameters that worked for the
    /// one before.
    pub sequence: Vec<Map<String, Value>>,
    /// Overrides of the knowledge base's context. A key may be dotted.
    pub context: Map<String, Value>,
    /// A condition that the outputs must meet, beyond the goal's own rules.
    pub require: Option<String>,
    /// The most tries for one item, over all its goals and operators.
    pub max_tries: usize,
}

impl Request {
    /// The default of [`max_tries`](Self::max_tries).
    pub const MAX_TRIES: usize = 1000;

    fn new(goal: &str) -> Self {
        let (inputs, sequence, context, require) = Default::default();
        Self { goal: goal.into(), inputs, sequence, context, require, max_tries: Self::MAX_TRIES }
    }

    fn from_file(file: &RequestFile) -> Self {
        let facts =
            |table: &Table<Value>| table.iter().map(|(name, value)| (name.into(), value.clone())).collect();
        Self {
            inputs: facts(&file.inputs),
            sequence: file.sequence.iter().map(facts).collect(),
            context: file.context.iter().flat_map(|context| leaves(context.get_ref())).collect(),
            require: file.require.as_ref().map(|condition| condition.get_ref().text.clone()),
            ..Self::new(file.goal.get_ref())
        }
    }
}

/// Flattens nested tables into a list of values with dotted names. A vector stays whole.
pub(super) fn leaves(table: &Facts) -> Vec<(String, Value)> {
    let inside = |(name, value): (&String, &Value)| match value {
        Value::Object(inner) if !is_vector(inner) => {
            leaves(inner).into_iter().map(|(key, value)| (format!("{name}.{key}"), value)).collect()
        }
        _ => vec![(name.clone(), value.clone())],
    };
    table.iter().flat_map(inside).collect()
}

/// The knowledge base's context with some values changed.
fn context(file: &File, changes: &Facts) -> Result<Facts, Diagnostic> {
    fn slot<'a>(table: &'a mut Facts, key: &str) -> Option<&'a mut Value> {
        if table.contains_key(key) {
            return table.get_mut(key);
        }
        let (first, rest) = key.split_once('.')?;
        slot(table.get_mut(first)?.as_object_mut()?, rest)
    }
    let mut context = file.context.clone();
    for (key, value) in leaves(changes) {
        let Some(current) = slot(&mut context, &key) else {
            let (error, known) =
                (Diagnostic::error(format!("the context has no `{key}`")), leaves(&file.context));
            return Err(suggesting(error, &key, known.iter().map(|leaf| leaf.0.as_str())));
        };
        if std::mem::discriminant(current) != std::mem::discriminant(&value) {
            return Err(Diagnostic::error(format!(
                "`{key}` in the context is like {current}, and cannot be {value}"
            )));
        }
        *current = value;
    }
    Ok(context)
}

/// The errors of a request in a file. A missing input is not one of them, since the caller may still add it.
pub(super) fn check(file: &File, request: &RequestFile) -> Vec<Diagnostic> {
    let Some(goal) = file.goal.get(request.goal.get_ref()) else {
        return Vec::from_iter(unknown_name(
            &request.goal,
            request.goal.get_ref(),
            "goal",
            file.goal.names(),
        ));
    };
    let given = request.sequence.iter().chain([&request.inputs]).flat_map(|table| &table.0);
    let inputs = given.filter_map(|(name, _)| unknown_name(name, name.get_ref(), "input", goal.all_inputs()));
    let require =
        request.require.as_ref().and_then(|it| Scope::after(file, goal).unknown(it, it.get_ref().paths()));
    let context = request.context.as_ref().and_then(|changes| {
        let error = context(file, changes.get_ref()).err()?;
        Some(Diagnostic { labels: error_at(changes, "").labels, ..error })
    });
    inputs.chain(require).chain(context).take(pars::limits::DIAGNOSTICS).collect()
}

/// A request that has been checked against its knowledge base.
pub(super) struct Task<'a> {
    pub goal: &'a Goal,
    pub context: Facts,
    pub require: Option<Expression>,
    /// The complete inputs of each item.
    pub items: Vec<Facts>,
}

impl KnowledgeBase {
    /// The request that a word stands for: one that the knowledge base names, a goal without data, a `.toml` file,
    /// or else a mission, which is given to the first goal that has the input `mission`.
    pub fn request(&self, word: &str) -> Result<Request, Error> {
        let (file, path) = (&self.file, Path::new(word));
        let for_missions =
            file.goal.iter().find(|(_, goal)| goal.all_inputs().any(|input| input == "mission"));
        if let Some(request) = file.request.get(word) {
            Ok(Request::from_file(request))
        } else if file.goal.get(word).is_some() {
            Ok(Request::new(word))
        } else if path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("toml")) {
            let bytes = files::read(path, pars::limits::SOURCE_BYTES)
                .map_err(|cause| Error::new(format!("cannot read {word}: {cause}")))?;
            let text = TomlFile::new(Source { name: word.into(), text: files::decode(&bytes) });
            let request = text.parse()?;
            match check(file, &request) {
                errors if errors.is_empty() => Ok(Request::from_file(&request)),
                errors => Err(Error::located(&text.sources, errors)),
            }
        } else if let Some((goal, _)) = for_missions {
            Ok(Request { inputs: Facts::from_iter([("mission".into(), word.into())]), ..Request::new(goal) })
        } else {
            let error = Diagnostic::error(format!("`{word}` is no request, goal or .toml file"));
            Err(suggesting(error, word, file.request.names().chain(file.goal.names())).into())
        }
    }

    /// Checks a request in its final form, and resolves its goal, context and items.
    pub(super) fn task(&self, request: &Request) -> Result<Task<'_>, Diagnostic> {
        let (file, name) = (&self.file, &request.goal);
        let unknown =
            || suggesting(Diagnostic::error(format!("unknown goal `{name}`")), name, file.goal.names());
        let goal = file.goal.get(name).ok_or_else(unknown)?;
        let require =
            request.require.clone().map(Expression::try_from).transpose().map_err(Diagnostic::error)?;
        let nowhere = Spanned::new(0..0, ());
        if let Some(error) =
            require.as_ref().and_then(|it| Scope::after(file, goal).unknown(&nowhere, it.paths()))
        {
            return Err(Diagnostic { labels: Vec::new(), ..error });
        }
        let only = [Facts::new()];
        let items = if request.sequence.is_empty() { &only[..] } else { &request.sequence };
        let items = items.iter().enumerate().map(|(index, item)| {
            let inputs: Facts = request.inputs.clone().into_iter().chain(item.clone()).collect();
            if let Some(input) = inputs.keys().find(|input| goal.all_inputs().all(|known| known != *input)) {
                let error = Diagnostic::error(format!("the goal `{name}` has no input `{input}`"));
                return Err(suggesting(error, input, goal.all_inputs()));
            }
            let Some(input) = goal.inputs.iter().find(|input| !inputs.contains_key(input.get_ref())) else {
                return Ok(inputs);
            };
            let who = if items.len() > 1 { format!("item {}", index + 1) } else { "the request".into() };
            let error =
                Diagnostic::error(format!("{who} does not give the input `{input}` of the goal `{name}`"));
            Err(error.hint(format!("give `--input {input}=VALUE`, or write it in the request")))
        });
        let items = items.collect::<Result<_, _>>()?;
        if request.max_tries == 0 {
            return Err(Diagnostic::error("there must be at least one try"));
        }
        Ok(Task { goal, context: context(file, &request.context)?, require, items })
    }
}
