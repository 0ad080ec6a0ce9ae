//! Expressions and terms of the typed model, as near as possible to how they were written.

use std::collections::BTreeMap;

use pars::Span;
use pars::model::{Call, Composition, Expr, ExprKind, Model, ProcessId, Term, TermKind, VariableId};
use pars::syntax::{TokenKind, tokens, words};
use vipars_flow::expr::LoadedModel;
use vipars_flow::network::{Usage, subexpressions, terms_in};

/// A list whose text is longer than this is shown by its length.
const LONGEST_LIST: usize = 60;
/// An argument whose text is longer than this is not put in the place of its parameter.
const LONGEST_ARGUMENT: usize = 60;

/// The text of an argument, and whether it needs parentheses as an operand.
pub(super) type Argument = (String, bool);

/// The process that something is written in, and what its names are to be shown as.
#[derive(Clone)]
pub(super) struct Wording<'m> {
    pub loaded: &'m LoadedModel,
    pub process: ProcessId,
    /// For each parameter, the argument that is shown in its place.
    pub arguments: Vec<Option<Argument>>,
    /// The prefix that is left off full names.
    pub prefix: &'m str,
}

impl<'m> Wording<'m> {
    pub fn new(loaded: &'m LoadedModel, process: ProcessId) -> Self {
        Self { loaded, process, arguments: Vec::new(), prefix: "" }
    }

    pub fn model(&self) -> &'m Model {
        &self.loaded.model
    }

    pub fn process_name(&self) -> &'m str {
        self.name(&self.model()[self.model()[self.process].schema].name)
    }

    pub fn name(&self, full: &'m str) -> &'m str {
        full.strip_prefix(self.prefix).unwrap_or(full)
    }

    pub fn variable(&self, variable: VariableId) -> &'m str {
        &self.model()[self.process].variables[variable.index()].name
    }

    /// Whether a span lies in the built-in library. An example mission that is run by its name does not count.
    pub fn is_built_in(&self, span: Span) -> bool {
        span.file != pars::FileId::MISSION && self.loaded.sources.get(span.file).is_built_in()
    }

    /// The value of a condition that has the same one in every run.
    pub fn truth(&self, condition: &Expr) -> Option<bool> {
        let value = condition.constant.then(|| self.loaded.real(condition))?;
        Some(value.ok()? != 0.0)
    }

    /// The wording inside a call that begins here. An argument stands for its parameter if it keeps its value for as
    /// long as the call lasts.
    pub fn inside(&self, call: &Call) -> Self {
        let (model, callee) = (self.model(), &self.model()[call.process]);
        if call.process == self.process {
            return self.clone();
        }
        let changes = |parameter: VariableId| {
            terms_in(&callee.body).any(|term| match &term.kind {
                TermKind::Let(bound, _) | TermKind::Ran(_, bound) | TermKind::In(_, Some(bound)) => {
                    *bound == parameter
                }
                TermKind::Call(inner) => {
                    let passes_it_on = inner.process == call.process
                        && is_variable(&inner.arguments[parameter.index()], parameter);
                    inner.results.contains(&parameter) || inner.recursive && !passes_it_on
                }
                _ => false,
            })
        };
        let argument = |(parameter, value): (VariableId, &Expr)| {
            let (mut usage, argument) = (Usage::default(), self.argument(value));
            usage.add(model, value);
            let varies = usage.reads_time || !usage.reads.is_empty() || !usage.previous.is_empty();
            let mut others =
                callee.variables.iter().enumerate().filter(|(index, _)| *index != parameter.index());
            let is_hidden = others.any(|(_, other)| words(&argument.0).any(|word| word == other.name));
            (!varies && !is_hidden && argument.0.len() <= LONGEST_ARGUMENT && !changes(parameter))
                .then_some(argument)
        };
        let arguments = (0..).map(VariableId).zip(&call.arguments).map(argument).collect();
        Self { process: call.process, arguments, ..self.clone() }
    }

    fn argument(&self, value: &Expr) -> Argument {
        let is_compound = match &value.kind {
            ExprKind::Variable(variable) => self.substitute(*variable).is_some_and(|argument| argument.1),
            ExprKind::Binary(..) | ExprKind::If(..) | ExprKind::Negate(_) | ExprKind::Not(_) => true,
            ExprKind::Reduce(..) => !self.loaded.sources.text(value.span).ends_with("])"),
            _ => false,
        };
        (self.expr(value), is_compound)
    }

    fn substitute(&self, variable: VariableId) -> Option<&Argument> {
        self.arguments.get(variable.index())?.as_ref()
    }

    /// `x' = e` for each parameter to which a call gives a new value, other than those that `inside` shows by their
    /// arguments.
    pub fn assignments(&self, call: &Call, inside: &Self) -> Vec<String> {
        let assignment = |(parameter, value): (VariableId, &Expr)| {
            let (name, text) = (inside.variable(parameter), self.expr(value));
            (inside.substitute(parameter).is_none() && name != text).then(|| format!("{name}' = {text}"))
        };
        (0..).map(VariableId).zip(&call.arguments).filter_map(assignment).collect()
    }

    /// An expression on one line, with the full names of its globals.
    pub fn expr(&self, expr: &Expr) -> String {
        let (model, sources) = (self.model(), &self.loaded.sources);
        if let ExprKind::Binary(operator, a, b) = &expr.kind
            && words(sources.text(expr.span)).next() == Some("Cond")
        {
            return format!("{} {} {}", self.expr(a), operator.symbol(), self.expr(b));
        }
        // By their first bytes. One place may stand for several things, as it does under a quantifier over a team.
        let mut replacements = BTreeMap::<u32, Option<(u32, Argument)>>::new();
        let mut open = vec![expr];
        while let Some(part) = open.pop() {
            let name = |full| Some((self.name(full).to_owned(), false));
            let new = match &part.kind {
                _ if part.span.file != expr.span.file => None,
                ExprKind::Variable(variable) => self.substitute(*variable).cloned(),
                ExprKind::Definition(id) => name(&model[*id].name),
                ExprKind::Random(id) => name(&model[*id].name),
                ExprKind::Signal(id) => name(&model[*id].name),
                // This is the number of a team's member. Within that member, its name reads the same for all.
                ExprKind::Real(number) if self.prefix.is_empty() => {
                    let written = sources.text(part.span);
                    (words(written).eq([written]) && written != "pi").then(|| (number.to_string(), false))
                }
                ExprKind::List(items) if items.len() > 1 && part.span.range().len() > LONGEST_LIST => {
                    let is_written = sources.text(part.span).starts_with('[')
                        && items.windows(2).all(|pair| pair[0].span.end <= pair[1].span.start);
                    is_written.then(|| (format!("[{} items]", items.len()), false))
                }
                _ => None,
            };
            // The model holds `len(route)` as a number, and `range(n)` as a length, so their names are found in the text.
            if matches!(part.kind, ExprKind::Real(_) | ExprKind::Range(_)) && part.span.file == expr.span.file
            {
                let parameters = model[self.process].variables.iter().zip(&self.arguments);
                for pair in tokens(sources.text(part.span)).windows(2).filter(|pair| pair[0].text != ".") {
                    let argument = parameters.clone().find(|(parameter, _)| parameter.name == pair[1].text);
                    let [start, end] = [pair[1].span.start, pair[1].span.end].map(|at| part.span.start + at);
                    replacements
                        .extend(argument.and_then(|it| it.1.clone()).map(|it| (start, Some((end, it)))));
                }
            }
            match new.map(|new| (part.span.end, new)) {
                Some(new) => {
                    let known = replacements.entry(part.span.start).or_insert_with(|| Some(new.clone()));
                    known.take_if(|known| *known != new);
                }
                None => open.extend(subexpressions(part)),
            }
        }
        let mut all = tokens(sources.text(expr.span));
        all.retain(|token| token.kind != TokenKind::Comment);
        let (mut text, mut end, mut follows_opening) = (String::new(), 0, true);
        for token in all.iter() {
            if token.span.start < end {
                continue;
            } else if token.span.start > end && !follows_opening && token.kind != TokenKind::Close {
                text.push(' ');
            }
            (end, follows_opening) = (token.span.end, token.kind == TokenKind::Open);
            match replacements.get(&(expr.span.start + token.span.start)) {
                Some(Some((last, (new, is_compound)))) => {
                    (end, follows_opening) = (last - expr.span.start, false);
                    text += &if *is_compound && all.len() > 1 { format!("({new})") } else { new.clone() };
                }
                _ => text += token.text,
            }
        }
        text
    }

    /// A call without its results. Arguments that it leaves to their defaults are left out.
    pub fn call(&self, call: &Call, span: Span) -> String {
        let is_written =
            |it: &&Expr| it.span.file == span.file && span.range().contains(&it.span.range().start);
        let arguments: Vec<_> = call.arguments.iter().filter(is_written).map(|it| self.expr(it)).collect();
        let name = self.name(&self.model()[self.model()[call.process].schema].name);
        if arguments.is_empty() { name.into() } else { format!("{name}<{}>", arguments.join(", ")) }
    }

    /// A term on one line.
    pub fn term(&self, term: &Term) -> String {
        let model = self.model();
        let part = |term: &Term| match term.kind {
            TermKind::Sequence(_) | TermKind::Fallback(_) | TermKind::If(..) => {
                format!("({})", self.term(term))
            }
            TermKind::Parallel(..) if time_limit(term).is_none() => format!("({})", self.term(term)),
            _ => self.term(term),
        };
        let joined = |terms: &[Term], joint: &str| terms.iter().map(part).collect::<Vec<_>>().join(joint);
        if let Some((body, time)) = time_limit(term) {
            return format!("{} within {}", part(body), self.expr(time));
        }
        match &term.kind {
            TermKind::Stop => "Stop".into(),
            TermKind::Abort => "Abort".into(),
            TermKind::Delay(time) => format!("Delay<{}>", self.expr(time)),
            TermKind::Ran(from, to) => format!("Ran<{}><{}>", self.expr(from), self.variable(*to)),
            TermKind::In(port, to) => {
                let to = to.map(|to| format!("<{}>", self.variable(to))).unwrap_or_default();
                format!("In<{}>{to}", self.name(&model[*port].name))
            }
            TermKind::Out(port, value) => {
                format!("Out<{}, {}>", self.name(&model[*port].name), self.expr(value))
            }
            TermKind::Cond(condition) => format!("Cond<({})>", self.expr(condition)),
            TermKind::At(signal, value) => {
                format!("At<{}, {}>", self.name(&model[*signal].name), self.expr(value))
            }
            TermKind::Set(signal, value) => {
                format!("Set<{}, {}>", self.name(&model[*signal].name), self.expr(value))
            }
            TermKind::Let(variable, value) => {
                format!("let {} = {}", self.variable(*variable), self.expr(value))
            }
            TermKind::Sequence(terms) => joined(terms, "; "),
            TermKind::Fallback(terms) => joined(terms, " ? "),
            TermKind::Parallel(composition, terms) => joined(terms, &format!(" {} ", symbol(*composition))),
            TermKind::Retry(count, body) => format!("{} within {} attempts", part(body), self.expr(count)),
            TermKind::If(condition, yes, no) => {
                format!("if {} then {} else {}", self.expr(condition), part(yes), part(no))
            }
            TermKind::Hide(_, inner) => part(inner),
            TermKind::Call(call) => {
                let text = self.call(call, term.span);
                match (call.results.is_empty(), text.ends_with('>')) {
                    (true, _) => text,
                    (false, true) => format!("{text}<{}>", self.results(call)),
                    (false, false) => format!("{text}<><{}>", self.results(call)),
                }
            }
        }
    }

    /// The variables that get the results of a call.
    pub fn results(&self, call: &Call) -> String {
        call.results.iter().map(|result| self.variable(*result)).collect::<Vec<_>>().join(", ")
    }

    /// The equation of a term that only gives something a value.
    pub fn equation(&self, term: &Term) -> Option<String> {
        Some(match &term.kind {
            TermKind::Let(variable, value) => format!("{} = {}", self.variable(*variable), self.expr(value)),
            TermKind::Ran(from, variable) => format!("{} ~ {}", self.variable(*variable), self.expr(from)),
            TermKind::Set(signal, value) => {
                format!("{}' = {}", self.name(&self.model()[*signal].name), self.expr(value))
            }
            _ => return None,
        })
    }
}

fn is_variable(expr: &Expr, variable: VariableId) -> bool {
    matches!(expr.kind, ExprKind::Variable(own) if own == variable)
}

/// The body and the time of `P within t`, which the model holds as `P # (Delay<t>; Abort)`.
fn time_limit(term: &Term) -> Option<(&Term, &Expr)> {
    let TermKind::Parallel(Composition::Disabling, branches) = &term.kind else { return None };
    let [body, Term { kind: TermKind::Sequence(timer), span }] = &branches[..] else { return None };
    let [Term { kind: TermKind::Delay(time), .. }, Term { kind: TermKind::Abort, .. }] = &timer[..] else {
        return None;
    };
    (*span == term.span).then_some((body, time))
}

pub(super) fn symbol(composition: Composition) -> &'static str {
    match composition {
        Composition::Disabling => "#",
        Composition::Joint => "&",
        Composition::Concurrent => "|",
    }
}

pub(super) fn negated(condition: &str) -> String {
    if condition.contains(' ') { format!("not ({condition})") } else { format!("not {condition}") }
}

/// Conditions that all hold.
pub(super) fn conjunction(conditions: &[String]) -> String {
    let is_loose = |condition: &str| {
        let mut depth = 0;
        tokens(condition).iter().any(|token| {
            depth += i32::from(token.kind == TokenKind::Open) - i32::from(token.kind == TokenKind::Close);
            depth == 0 && matches!(token.text, "or" | "->" | "if" | "forall" | "exists")
        })
    };
    let part =
        |it: &String| if conditions.len() > 1 && is_loose(it) { format!("({it})") } else { it.clone() };
    conditions.iter().map(part).collect::<Vec<_>>().join(" and ")
}
