//! Finds what is wrong with a knowledge base before anything runs: unknown names, empty ranges, cycles.

use pars::Diagnostic;
use petgraph::algo::{astar, toposort};
use petgraph::graphmap::DiGraphMap;
use rustc_hash::FxHashMap;
use serde_json::Value;
use toml::Spanned;

use super::format::{
    ASSESSMENTS, Condition, Data, File, Goal, Method, MissionCall, Name, Operator, Rule, Step, Table, names,
};
use super::template::Template;
use super::{error_at, missions, parameters, request, span, suggesting};
use crate::supervise::expression::{Facts, is_name, lookup};

const MOST_ENTRIES: usize = 1000;
const MOST_LEVELS: usize = 50;

/// The names that an expression may read.
#[derive(Clone)]
pub(super) struct Scope<'a> {
    context: &'a Facts,
    /// Each name, with its fields if those are known.
    names: Vec<(&'a str, Option<Vec<&'a str>>)>,
}

impl<'a> Scope<'a> {
    /// The names that are known before a goal is tried: its inputs and the globals.
    fn before(file: &'a File, goal: &'a Goal) -> Self {
        Self { context: &file.context, names: Vec::new() }.with(["context", "folder"]).with(goal.all_inputs())
    }

    /// The names that evaluation rules can read: the inputs, the globals and the goal's outputs.
    pub(super) fn after(file: &'a File, goal: &'a Goal) -> Self {
        Self::before(file, goal).with(goal.output_names())
    }

    /// The names that choice and adjustment rules can read between tries. They include the last try's assessments,
    /// and the results of the `best` try so far.
    fn between(file: &'a File, goal: &'a Goal) -> Self {
        let mut scope = Self::after(file, goal).with(goal.assessments());
        scope.names.push(("best", Some(goal.output_names().chain(goal.assessments()).collect())));
        scope
    }

    fn with(mut self, names: impl IntoIterator<Item = &'a str>) -> Self {
        self.names.extend(names.into_iter().map(|name| (name, None)));
        self
    }

    fn has(&self, name: &str) -> bool {
        self.names.iter().any(|known| known.0 == name)
    }

    /// The error for the first of these dotted names that is not in scope, if any.
    pub(super) fn unknown<'p, T>(
        &self,
        place: &Spanned<T>,
        paths: impl IntoIterator<Item = &'p str>,
    ) -> Option<Diagnostic> {
        paths.into_iter().find_map(|path| {
            let mut parts = path.split('.');
            let (root, field) = (parts.next()?, parts.next());
            let refuse = |name: &str| error_at(place, format!("unknown name `{name}`"));
            match (self.names.iter().find(|known| known.0 == root), field) {
                (None, _) => Some(suggesting(refuse(root), root, self.names.iter().map(|known| known.0))),
                (Some((_, Some(fields))), Some(field)) if !fields.contains(&field) => {
                    Some(suggesting(refuse(path), field, fields.iter().copied()))
                }
                _ => {
                    let key =
                        path.strip_prefix("context.").filter(|key| lookup(self.context, key).is_none())?;
                    let known = request::leaves(self.context);
                    Some(suggesting(refuse(path), key, known.iter().map(|leaf| leaf.0.as_str())))
                }
            }
        })
    }
}

struct Checker<'a> {
    file: &'a File,
    errors: Vec<Diagnostic>,
}

/// All the errors of a knowledge base, in the order of the file.
pub(super) fn check(file: &File) -> Vec<Diagnostic> {
    let start = span(0..0);
    if file.goal.0.is_empty() {
        return vec![
            Diagnostic::error("a knowledge base needs a goal").at(start).hint("write `[goal.NAME]`"),
        ];
    } else if file.goal.0.len().max(file.operator.0.len()) > MOST_ENTRIES {
        let message = format!("there are more goals or operators than the limit of {MOST_ENTRIES}");
        return vec![Diagnostic::error(message).at(start)];
    }
    let mut checker = Checker { file, errors: Vec::new() };
    file.goal.0.iter().for_each(|(name, goal)| checker.goal(name, goal));
    file.operator.0.iter().for_each(|(name, operator)| checker.operator(name, operator));
    checker.errors.extend(file.request.iter().flat_map(|(_, it)| request::check(file, it)));
    checker.errors.extend(cycle(file));
    checker.errors.sort_by_key(|error| error.labels.first().map(|label| label.0));
    checker.errors.truncate(pars::limits::DIAGNOSTICS);
    checker.errors
}

/// The error for a name that is not among the known ones.
pub(super) fn unknown_name<'a, T>(
    place: &Spanned<T>,
    name: &str,
    what: &str,
    known: impl Iterator<Item = &'a str> + Clone,
) -> Option<Diagnostic> {
    let is_known = known.clone().any(|other| other == name);
    (!is_known).then(|| suggesting(error_at(place, format!("unknown {what} `{name}`")), name, known))
}

impl<'a> Checker<'a> {
    fn refuse<T>(&mut self, place: &Spanned<T>, message: impl Into<String>) {
        self.errors.push(error_at(place, message));
    }

    fn condition(&mut self, scope: &Scope, condition: Option<&Condition>) {
        self.errors.extend(condition.and_then(|it| scope.unknown(it, it.get_ref().paths())));
    }

    fn data<'d>(&mut self, scope: &Scope, data: impl IntoIterator<Item = &'d Data>) {
        self.errors.extend(data.into_iter().filter_map(|it| scope.unknown(it, it.get_ref().paths())));
    }

    /// Adds a name that rules can read.
    fn declare(&mut self, scope: &mut Scope<'a>, name: &'a Name, fields: Option<Vec<&'a str>>) {
        let text = name.get_ref();
        if !is_name(text) {
            let error = error_at(name, format!("`{text}` cannot be a name in an expression"));
            self.errors.push(error.hint("use letters, digits and `_`, and no word of the language"));
        } else if scope.has(text) || ["best", "result"].contains(&text.as_str()) {
            let hint = "inputs, outputs, assessments, parameters and steps share their names";
            self.errors.push(error_at(name, format!("the name `{text}` is taken")).hint(hint));
        }
        scope.names.push((text, fields));
    }

    /// Checks a goal's names and its choice and evaluation rules.
    fn goal(&mut self, name: &Name, goal: &'a Goal) {
        let file = self.file;
        let mut taken =
            Scope { context: &file.context, names: Vec::new() }.with(["context", "folder"]).with(ASSESSMENTS);
        let mut assessments: Vec<_> = goal.evaluation.iter().map(|rule| &rule.get_ref().assess).collect();
        assessments.sort();
        assessments.dedup();
        let defaults = goal.defaults.0.iter().map(|entry| &entry.0);
        for name in goal.inputs.iter().chain(defaults).chain(&goal.outputs).chain(assessments) {
            self.declare(&mut taken, name, None);
        }
        let operators = file.operators_for(name.get_ref());
        if operators.is_empty() {
            self.refuse(name, format!("no operator has the goal `{}`", name.get_ref()));
        }
        let known = operators
            .iter()
            .flat_map(|&(name, it)| it.characteristics.iter().map(String::as_str).chain([name]));
        let (after, between) = (Scope::after(file, goal), Scope::between(file, goal));
        for place in &goal.choice {
            let rule = place.get_ref();
            self.condition(&between, rule.condition());
            if rule.prefer.is_none() && rule.reject.is_none() {
                self.refuse(place, "a choice rule needs `prefer` or `reject`");
            }
            for list in [&rule.prefer, &rule.reject] {
                let what = "operator or characteristic";
                let unknown =
                    names(list).iter().filter_map(|it| unknown_name(list.as_ref()?, it, what, known.clone()));
                self.errors.extend(unknown);
            }
        }
        goal.evaluation.iter().for_each(|rule| self.condition(&after, rule.get_ref().condition()));
        self.condition(&after, goal.score.as_ref());
    }

    fn known_goal(&mut self, name: &Name) -> Option<&'a Goal> {
        self.errors.extend(unknown_name(name, name.get_ref(), "goal", self.file.goal.names()));
        self.file.goal.get(name.get_ref())
    }

    /// Checks an operator's parameters, its rules and whatever it runs.
    fn operator(&mut self, name: &Name, operator: &'a Operator) {
        let Some(goal) = self.known_goal(&operator.goal) else { return };
        let calls: Vec<_> = operator.calls().collect();
        if calls.len() + usize::from(operator.program.is_some()) + usize::from(!operator.step.is_empty()) != 1
        {
            self.refuse(
                name,
                "an operator needs exactly one of `program`, `check`, `verify`, `tune` and `step`",
            );
        }
        if let Some(tries) = operator.max_tries.as_ref().filter(|tries| *tries.get_ref() == 0) {
            self.refuse(tries, "there must be at least one try");
        }
        let mut scope = Scope::between(self.file, goal);
        for (name, parameter) in &operator.parameter.0 {
            self.data(&scope, parameter.default.iter().chain(&parameter.range));
            self.declare(&mut scope, name, None);
            self.errors.extend(parameters::check(name, parameter));
        }
        for rule in operator.initialisation.iter().map(Spanned::get_ref) {
            self.condition(&scope, rule.condition());
            self.settings(&scope, operator, &rule.set);
        }
        match &operator.program {
            Some(program) if program.get_ref().is_empty() => self.refuse(program, "the program has no name"),
            Some(program) => {
                self.errors
                    .extend(scope.unknown(program, program.get_ref().iter().flat_map(Template::paths)));
            }
            None if operator.time_limit.is_some() || operator.exit_codes.is_some() => {
                self.refuse(name, "only a `program` has `time_limit` and `exit_codes`");
            }
            None => {}
        }
        calls.iter().for_each(|(kind, call)| self.call(&scope, name, kind, call, goal));
        operator.step.iter().for_each(|step| self.step(&mut scope, step));
        self.outputs(&scope, name, operator, goal, calls.first().map(|call| call.0));
        for place in &operator.adjustment {
            let rule = place.get_ref();
            self.condition(&scope, rule.condition());
            rule.set.iter().for_each(|set| self.settings(&scope, operator, set));
            if rule.increase.is_none() && rule.decrease.is_none() && rule.set.is_none() {
                self.refuse(place, "an adjustment rule needs `increase`, `decrease` or `set`");
            }
            for list in [&rule.increase, &rule.decrease] {
                for (place, name) in names(list).iter().filter_map(|name| Some((list.as_ref()?, name))) {
                    self.errors.extend(unknown_name(place, name, "parameter", operator.parameter.names()));
                    let unbounded =
                        operator.parameter.get(name).filter(|parameter| parameter.range.is_none());
                    if unbounded.is_some_and(|it| matches!(rule.by.or(it.by), None | Some(Method::Bisection)))
                    {
                        let error = error_at(place, format!("`{name}` has no range to bisect"));
                        self.errors
                            .push(error.hint("give it a `range`, or move it `by` a step or a percentage"));
                    }
                }
            }
        }
    }

    fn settings(&mut self, scope: &Scope, operator: &Operator, settings: &Table<Data>) {
        for (name, value) in &settings.0 {
            self.errors.extend(unknown_name(name, name.get_ref(), "parameter", operator.parameter.names()));
            self.data(scope, [value]);
        }
    }

    /// Checks the keys of an operator's `check`, `verify` or `tune`, which `kind` names.
    fn call(&mut self, scope: &Scope, operator: &Name, kind: &str, call: &MissionCall, goal: &Goal) {
        for (key, value) in &call.0 {
            self.errors.extend(unknown_name(key, key.get_ref(), "key", missions::keys(kind)));
            self.data(scope, [value]);
        }
        if call.get("mission").is_none() && goal.all_inputs().all(|input| input != "mission") {
            self.refuse(operator, format!("`{kind}` needs a `mission`, since its goal has no such input"));
        }
        if kind == "tune" && call.get("vary").or(call.get("choose")).is_none() {
            self.refuse(operator, "`tune` needs `vary` or `choose`");
        }
        for (key, data) in call.iter().filter(|(key, _)| ["vary", "choose"].contains(key)) {
            let Template::Table(axes) = data.get_ref() else { continue };
            for (name, values) in axes.iter().filter_map(|(name, values)| Some((name, values.constant()?))) {
                let axes = missions::axes(&Value::from_iter([(name, values)]), key == "vary");
                axes.err().iter().for_each(|error| self.refuse(data, error.messages().join("; ")));
            }
        }
    }

    /// Checks a step, and adds its name to the scope so that later steps can read its results.
    fn step(&mut self, scope: &mut Scope<'a>, step: &'a Step) {
        self.condition(scope, step.condition.as_ref());
        self.data(scope, step.inputs.iter().map(|input| input.1));
        let goal = self.known_goal(&step.goal);
        if let Some(goal) = goal {
            let given = step.inputs.0.iter().map(|input| &input.0);
            self.errors.extend(
                given.filter_map(|name| unknown_name(name, name.get_ref(), "input", goal.all_inputs())),
            );
            for input in goal.inputs.iter().map(Spanned::get_ref) {
                if step.inputs.get(input).is_none() && !scope.has(input) {
                    self.refuse(&step.goal, format!("this step does not give the input `{input}`"));
                }
            }
            self.condition(&Scope::after(self.file, goal), step.require.as_ref());
        }
        let fields =
            goal.map(|goal| goal.output_names().chain(goal.assessments()).chain(["succeeded"]).collect());
        self.declare(scope, step.name(), fields);
    }

    /// Checks that an operator gives all of its goal's outputs. What a program prints is known only when it runs.
    fn outputs(&mut self, scope: &Scope, name: &Name, operator: &Operator, goal: &Goal, call: Option<&str>) {
        let mut scope = scope.clone();
        if operator.step.is_empty() {
            scope.names.push(("result", call.map(|kind| missions::results(kind).to_vec())));
        }
        for (output, value) in &operator.outputs.0 {
            self.errors.extend(unknown_name(output, output.get_ref(), "output", goal.output_names()));
            self.data(&scope, [value]);
        }
        let steps = operator.step.iter().filter_map(|step| self.file.goal.get(step.goal.get_ref()));
        let mut given: Vec<_> = steps.flat_map(Goal::output_names).chain(operator.outputs.names()).collect();
        given.extend(call.map_or(&[][..], missions::results));
        let is_known = call.is_some() || !operator.step.is_empty();
        for output in goal.output_names().filter(|output| is_known && !given.contains(output)) {
            let error = error_at(name, format!("this operator does not give its goal's output `{output}`"));
            self.errors.push(suggesting(error, output, given.iter().copied()));
        }
    }
}

/// The error for a goal that needs itself through its steps, or whose steps nest too deeply.
fn cycle(file: &File) -> Option<Diagnostic> {
    let steps = file.operator.iter().flat_map(|(_, it)| it.step.iter().map(|step| (&it.goal, &step.goal)));
    let edges = steps.map(|(from, to)| (from.get_ref().as_str(), to.get_ref().as_str(), to));
    let graph: DiGraphMap<_, _> = edges.clone().collect();
    let Ok(order) = toposort(&graph, None) else {
        return edges.into_iter().find_map(|(from, to, place)| {
            let (_, back) = astar(&graph, to, |goal| goal == from, |_| 1, |_| 0)?;
            Some(error_at(
                place,
                format!("the goals form a cycle: {from} needs {}", back.join(", which needs ")),
            ))
        });
    };
    let mut levels = FxHashMap::default();
    order.into_iter().flat_map(|goal| graph.edges(goal)).find_map(|(from, to, place)| {
        let level = levels.get(from).unwrap_or(&0) + 1;
        levels.insert(to, level.max(*levels.get(to).unwrap_or(&0)));
        (level > MOST_LEVELS)
            .then(|| error_at(place, format!("steps nest deeper than the limit of {MOST_LEVELS}")))
    })
}
