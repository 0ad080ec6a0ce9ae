//! Writes one cycle of a behaviour or of a state's triggers: its nodes in the order of their dependence, all in
//! one process, so that each sees this cycle's inputs.

use std::collections::HashMap;

use pars::Diagnostic;

use super::robot::Writer;
use crate::controller::{Node, Term, Value};
use crate::literal::{number, point};
use crate::names::{Names, identifier};

/// An expression this short is repeated, not named.
const SHORT: usize = 30;
/// An expression this long is named, even if it is read once.
const LONG: usize = 64;

/// The params of one state. Equal literals on inputs of one name are one param, so that a behaviour's goal and
/// its trigger's move together.
pub(super) struct Params {
    pub prefix: String,
    names: HashMap<(String, Value), String>,
    pub declarations: String,
}

impl Params {
    pub fn names(&self) -> impl Iterator<Item = &String> {
        self.names.values()
    }

    pub fn new(prefix: String) -> Self {
        Self { prefix, names: HashMap::new(), declarations: String::new() }
    }
}

pub(super) struct Step<'w, 'a, 'c> {
    writer: &'w mut Writer<'a, 'c>,
    params: &'w mut Params,
    /// Whether its process loops for as long as its nodes are active, and so can hold their memories.
    is_loop: bool,
    readers: HashMap<usize, usize>,
    outputs: HashMap<usize, String>,
    variables: Names,
    /// The terms so far.
    pub terms: Vec<String>,
    /// The loop's parameters, with their first values.
    pub memories: Vec<(String, String)>,
}

impl<'w, 'a, 'c> Step<'w, 'a, 'c> {
    pub fn new(
        writer: &'w mut Writer<'a, 'c>,
        params: &'w mut Params,
        roots: &[&Value],
        is_loop: bool,
    ) -> Self {
        let controller = writer.controller;
        let nodes = controller.cone(roots.iter().copied(), false).into_iter().map(Value::Term);
        let inputs = nodes.filter_map(|term| controller.node(&term)).flat_map(|node| &node.inputs);
        let mut readers = HashMap::new();
        for term in inputs.chain(roots.iter().copied()).flat_map(Value::terms) {
            *readers.entry(term).or_default() += 1;
        }
        let variables = Names::reserving(["next", "output", "memory", "belief", "velocity"]);
        let (outputs, terms, memories) = (HashMap::new(), Vec::new(), Vec::new());
        Self { writer, params, is_loop, readers, outputs, variables, terms, memories }
    }

    /// An expression for a value, after any terms that it needs. A quantity becomes a param named for `label`.
    pub fn value(&mut self, value: &Value, label: &str) -> Result<String, Diagnostic> {
        let real = |bits: &u64| f64::from_bits(*bits);
        Ok(match value {
            Value::Real(bits) => self.quantity(value, label, number(real(bits))),
            Value::Point(x, y) => self.quantity(value, label, point(real(x), real(y))),
            Value::Whole(whole) if label == "persistence" => self.quantity(value, label, whole.to_string()),
            Value::Whole(whole) => whole.to_string(),
            Value::Bool(truth) => truth.to_string(),
            Value::Still => "(0, 0)".to_owned(),
            Value::Classes(classes) => format!("[{}]", classes.colours().collect::<Vec<_>>().join(", ")),
            Value::Symbol(symbol) => symbol.clone(),
            Value::Text(key) => self.writer.key(key),
            Value::List(items) => {
                let items = items.iter().map(|item| self.item(item, label));
                format!("[{}]", items.collect::<Result<Vec<_>, _>>()?.join(", "))
            }
            Value::Term(term) => self.term(*term, false)?,
        })
    }

    fn item(&mut self, item: &Value, label: &str) -> Result<String, Diagnostic> {
        match item {
            Value::Term(term) => self.term(*term, true),
            _ => self.value(item, label),
        }
    }

    fn quantity(&mut self, value: &Value, label: &str, text: String) -> String {
        // `Near` senses only as far as its distance, so the two must move together. Any other range stays a
        // literal, as nobody would want to tune it.
        if label == "max_sensor_range" {
            return self
                .params
                .names
                .get(&("success_radius".to_owned(), value.clone()))
                .cloned()
                .unwrap_or(text);
        }
        let Params { prefix, names, declarations } = self.params;
        let declare = || {
            let label = if label == "global" { "goal" } else { label };
            let name = self.writer.names.claim(&format!("{prefix}_{}", identifier(label, "input")));
            *declarations += &format!("param {name} = {text}\n");
            name
        };
        names.entry((label.to_owned(), value.clone())).or_insert_with(declare).clone()
    }

    fn variable(&mut self, procedure: &str) -> String {
        let name = identifier(&procedure.to_lowercase(), "node");
        self.variables.claim(&if self.writer.names.is_taken(&name) { name + "_output" } else { name })
    }

    fn term(&mut self, term: usize, wants_name: bool) -> Result<String, Diagnostic> {
        if let Some(known) = self.outputs.get(&term) {
            return Ok(known.clone());
        }
        let output = match &self.writer.controller.terms[term] {
            Term::Automaton(automaton) => {
                let process = self.writer.automaton(term, automaton, &self.params.prefix)?;
                let output = self.variable("inner");
                self.once_a_cycle(term, "fsa", "(0, 0)", &output, vec![format!("{process}<><{output}>")]);
                output
            }
            Term::Node(node) if node.definition.ports.is_some() => self.process(term, node)?,
            Term::Node(node) => {
                let call = self.function(node)?;
                if wants_name || call.len() > LONG || (self.readers[&term] > 1 && call.len() > SHORT) {
                    let output = self.variable(&node.definition.name);
                    self.terms.push(format!("let {output} = {call}"));
                    output
                } else {
                    call
                }
            }
        };
        self.outputs.insert(term, output.clone());
        Ok(output)
    }

    pub fn function(&mut self, node: &Node) -> Result<String, Diagnostic> {
        Ok(format!("{}({})", node.definition.name, self.arguments(node)?.join(", ")))
    }

    fn arguments(&mut self, node: &Node) -> Result<Vec<String>, Diagnostic> {
        let definition = node.definition;
        let mut inputs: Vec<_> = definition.signature.inputs.iter().zip(&node.inputs).collect();
        // A node's own literals come first, so that the sensors below it can share their params.
        inputs.sort_by_key(|(_, value)| matches!(value, Value::Term(_) | Value::List(_)));
        let mut arguments = HashMap::new();
        for (input, value) in inputs {
            let argument = match (value, node.input("members")) {
                (Value::List(weights), Some(Value::List(members)))
                    if input.name == "weight" && node.is("COOP") =>
                {
                    let gains = members.iter().zip(weights).map(|(member, weight)| {
                        let member =
                            self.writer.controller.node(member).map(|node| node.definition.name.as_str());
                        self.value(weight, &format!("{}_gain", member.unwrap_or("member").to_lowercase()))
                    });
                    format!("[{}]", gains.collect::<Result<Vec<_>, _>>()?.join(", "))
                }
                _ if definition.parameters.contains(&input.name) => self.value(value, &input.name)?,
                // An input that the definition does not read still runs, for what it may do besides.
                _ => {
                    for term in self.writer.controller.cone([value], false) {
                        if self.writer.controller.is_process(term) {
                            self.term(term, false)?;
                        }
                    }
                    continue;
                }
            };
            arguments.insert(&input.name, argument);
        }
        Ok(definition.parameters.iter().filter_map(|name| arguments.remove(name)).collect())
    }

    fn process(&mut self, term: usize, node: &Node) -> Result<String, Diagnostic> {
        let definition = node.definition;
        let mut arguments = self.arguments(node)?;
        let output = self.variable(&definition.name);
        let lower = definition.name.to_lowercase();
        let (mut results, mut keep) = (output.clone(), None);
        if let Some(reset) = &definition.memory {
            let memory = self.variables.claim(&format!("{output}_memory"));
            results += &format!(", {memory}");
            if self.is_loop && self.writer.is_private(term) {
                arguments.push(memory.clone());
                self.memories.push((memory, reset.clone()));
            } else {
                let signal = self.writer.signal_of(term, &self.params.prefix, &lower, "memory", reset);
                arguments.push(format!("cnl_recall({signal}, {reset})"));
                keep = Some(format!("Set<{signal}, cnl_keep({memory})>"));
            }
        }
        let call = format!("{}<{}>{}<{results}>", definition.name, arguments.join(", "), self.ports(node));
        let sample = match definition.signature.output.sample() {
            None if self.writer.is_contended(term) => {
                let message =
                    format!("unsupported: several behaviours or triggers read this `{}`", definition.name);
                let hint = "give each a node of its own, or state a plain output type in an `@node` line";
                return Err(Diagnostic::error(message).at(node.span).hint(hint));
            }
            sample => sample.unwrap_or_default(),
        };
        self.once_a_cycle(term, &lower, sample, &output, std::iter::once(call).chain(keep).collect());
        Ok(output)
    }

    /// The port lists that bind a node's keys to their signals.
    fn ports(&mut self, node: &Node) -> String {
        let Some(lists) =
            node.definition.ports.as_ref().filter(|lists| lists.iter().any(|list| !list.is_empty()))
        else {
            return String::new();
        };
        let mut bind = |port: &String| match (
            node.input(port),
            port.strip_suffix("_sent").and_then(|key| node.input(key)),
        ) {
            (Some(Value::Text(key)), _) => self.writer.key(key),
            (_, Some(Value::Text(key))) => self.writer.sent(key),
            _ => port.clone(),
        };
        let [ins, outs] =
            lists.each_ref().map(|list| list.iter().map(&mut bind).collect::<Vec<_>>().join(", "));
        if outs.is_empty() { format!("({ins})") } else { format!("({ins})({outs})") }
    }

    /// Runs a node. If another step may have run it in this cycle, takes that step's output instead.
    fn once_a_cycle(&mut self, term: usize, label: &str, sample: &str, output: &str, run: Vec<String>) {
        if !self.writer.is_contended(term) {
            return self.terms.extend(run);
        }
        let signal = self.writer.signal_of(term, &self.params.prefix, label, "output", sample);
        self.terms.push(format!(
            "if {signal}.cycle == cnl_now() then let {output} = {signal}.memory else ({}; Set<{signal}, cnl_keep({output})>)",
            run.join("; ")
        ));
    }
}
