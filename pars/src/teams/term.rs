//! Terms: calls into members, and compositions over them.

use rustc_hash::FxHashSet;

use super::{Binding, Expander, variable};
use crate::Diagnostic;
use crate::model::Composition;
use crate::names::bindings;
use crate::syntax::{Call, Connective, Expr, ExprKind, Name, Parameter, Process, Replicated, Term, TermKind};

fn composed(connective: Connective, terms: Vec<Term>) -> TermKind {
    match connective {
        Connective::Parallel(composition) => TermKind::Parallel(composition, terms),
        Connective::Sequence => TermKind::Sequence(terms),
        Connective::Fallback => TermKind::Fallback(terms),
    }
}

/// The names that a term reads or binds outside the replicated composition `part`. Those that another such composition
/// binds for itself do not count.
fn names_beside<'t>(term: &'t Term, part: &Term) -> FxHashSet<&'t str> {
    if std::ptr::eq(term, part) {
        return FxHashSet::default();
    }
    let mut names: FxHashSet<_> =
        term.children().into_iter().flat_map(|child| names_beside(child, part)).collect();
    let exprs: Vec<&Expr> = match &term.kind {
        TermKind::Let(name, value) => {
            names.insert(&name.text);
            vec![value]
        }
        TermKind::If(expr, ..) | TermKind::TimeLimit(_, expr) | TermKind::Retry(_, expr) => vec![expr],
        TermKind::Call(call) => call.arguments.iter().chain(call.results.iter().flatten()).collect(),
        TermKind::Replicated(_) if !term.span.range().contains(&part.span.range().start) => {
            bindings(term).iter().for_each(|(name, _)| _ = names.remove(name));
            Vec::new()
        }
        _ => Vec::new(),
    };
    let parts = exprs.into_iter().flat_map(Expr::descendants);
    names.extend(
        parts.filter_map(
            |part| if let ExprKind::Name(name) = &part.kind { Some(name.as_str()) } else { None },
        ),
    );
    names
}

impl Expander<'_> {
    pub(super) fn process(&mut self, name: Name, process: &Process) -> Process {
        let parameters = process.parameters.iter().map(|Parameter { name, default }| Parameter {
            name: name.clone(),
            default: default.as_ref().map(|default| self.expr(default)),
        });
        let (parameters, ports) = (parameters.collect(), self.ports(&process.ports));
        let header = process.parameters.iter().map(|parameter| &parameter.name).chain(&process.results);
        let variables =
            header.map(|name| name.text.as_str()).chain(bindings(&process.body).into_iter().map(|it| it.0));
        let body = self.with(variables.map(variable), |this| this.term(&process.body, process));
        Process { name, parameters, ports, results: process.results.clone(), body }
    }

    fn ports(&mut self, ports: &[Vec<Name>; 2]) -> [Vec<Name>; 2] {
        ports.each_ref().map(|names| names.iter().map(|name| self.single(name)).collect())
    }

    /// The name of one process or one port.
    fn single(&mut self, name: &Name) -> Name {
        let Some(path) = name.text.contains('.').then(|| self.path(&self.parsed(name))).flatten() else {
            return name.clone();
        };
        let text = path.path().unwrap_or_else(|| {
            self.report(match path.kind {
                ExprKind::List(_) => Diagnostic::error(format!("`{name}` names one thing in each member")).at(name.span).hint(
                    "choose one member, as in `team[0].Env`, or say how they run together, as in `(| for a in team: a.Env)`",
                ),
                _ => Diagnostic::error("this member must be known before the run").at(name.span).hint(
                    "give each member a process of its own, as in `process team[i].Work = team[i].GoTo<…>`, or choose with `(; for a in team: if a == chosen then a.Work else Stop)`",
                ),
            });
            name.text.clone()
        });
        Name { text, span: name.span }
    }

    fn term(&mut self, term: &Term, process: &Process) -> Term {
        let inner = |this: &mut Self, term: &Term| Box::new(this.term(term, process));
        let kind = match &term.kind {
            _ if !self.charge(1, term.span) => TermKind::Sequence(Vec::new()),
            TermKind::Call(call) => TermKind::Call(self.call(call).into()),
            TermKind::Let(name, value) => TermKind::Let(self.variable(name), self.expr(value).into()),
            TermKind::Sequence(terms) => return self.chain(Connective::Sequence, terms, term, process),
            TermKind::Fallback(terms) => return self.chain(Connective::Fallback, terms, term, process),
            TermKind::Parallel(how, terms) => {
                return self.chain(Connective::Parallel(*how), terms, term, process);
            }
            TermKind::Replicated(each) => {
                return self.chain(each.connective, std::slice::from_ref(term), term, process);
            }
            TermKind::TimeLimit(body, time) => TermKind::TimeLimit(inner(self, body), self.expr(time).into()),
            TermKind::Retry(body, count) => TermKind::Retry(inner(self, body), self.expr(count).into()),
            TermKind::If(condition, yes, no) => match self.condition(condition) {
                Ok(holds) => return self.term(if holds { yes } else { no }, process),
                Err(condition) => TermKind::If(condition, inner(self, yes), inner(self, no)),
            },
            TermKind::Hide(ports, body) => {
                TermKind::Hide(ports.iter().map(|port| self.single(port)).collect(), inner(self, body))
            }
        };
        Term::new(kind, term.span)
    }

    /// The name that a variable has in the current copy.
    fn variable(&mut self, name: &Name) -> Name {
        if let Some(Binding::Variable(own)) = self.binding(&name.text) {
            return Name { text: own.clone(), span: name.span };
        }
        let error = Diagnostic::error(format!("`{name}` is bound by the `for` around it")).at(name.span);
        self.report(error.hint("give the variable another name"));
        name.clone()
    }

    fn call(&mut self, call: &Call) -> Call {
        let channel = call.channel().map(|(_, span)| span);
        // Ports have a namespace of their own, so a plain name there is neither a team nor a variable.
        let arguments = call.arguments.iter().map(|argument| match argument.kind {
            ExprKind::Name(_) if channel == Some(argument.span) => argument.clone(),
            _ => self.expr(argument),
        });
        let arguments = arguments.collect();
        let results = call.results.as_ref().map(|results| self.exprs(results));
        Call { name: self.single(&call.name), arguments, ports: self.ports(&call.ports), results }
    }

    /// The composition `whole` of some terms. The copies of a replicated term with the same connective join the others.
    fn chain(&mut self, connective: Connective, terms: &[Term], whole: &Term, process: &Process) -> Term {
        let mut all = Vec::new();
        for term in terms {
            match &term.kind {
                TermKind::Replicated(each) if each.connective == connective => {
                    all.extend(self.replicate(each, term, process))
                }
                _ => all.push(self.term(term, process)),
            }
        }
        if all.len() > 1 {
            return Term::new(composed(connective, all), whole.span);
        }
        all.pop().unwrap_or_else(|| {
            if connective == Connective::Parallel(Composition::Disabling) {
                let error =
                    Diagnostic::error("this `#` runs over nothing, so it could never end").at(whole.span);
                self.report(error.hint("put it beside another term, as in `Delay<1 min> # (# for …)`"));
            }
            let name = if connective == Connective::Fallback { "Abort" } else { "Stop" };
            let name = Name { text: name.to_owned(), span: whole.span };
            let call = Call { name, arguments: Vec::new(), ports: Default::default(), results: None };
            Term::new(TermKind::Call(call.into()), whole.span)
        })
    }

    /// The copies of a term. Each has its own copy of the variables that the rest of the process does not mention.
    fn replicate(&mut self, each: &Replicated, term: &Term, process: &Process) -> Vec<Term> {
        let Replicated { name, list, body, .. } = each;
        let Some(copies) = self.copies(name, list).or_else(|| self.numbered_copies(name, list)) else {
            let error = Diagnostic::error("a composition cannot run over this").at(list.span);
            self.report(error.hint("it runs over a team, `others(a)`, `pairs(team)`, or `range(n)` with a whole n that is known before the run"));
            return vec![body.clone()];
        };
        let mut shared = names_beside(&process.body, term);
        self.charge(shared.len(), term.span);
        shared.extend(
            process.parameters.iter().map(|it| &it.name).chain(&process.results).map(|it| it.text.as_str()),
        );
        let private = bindings(body).into_iter().filter(|(name, _)| !shared.contains(name));
        let private = private.filter_map(|(name, _)| match self.binding(name)? {
            Binding::Variable(own) => Some((name, own.clone())),
            _ => None,
        });
        let private: Vec<_> = private.collect();
        let copies = copies.into_iter().enumerate().map(|(index, copy)| {
            let own = private
                .iter()
                .map(|(name, own)| ((*name).to_owned(), Binding::Variable(format!("{own}[{index}]"))));
            self.with(own.chain(copy), |this| this.term(body, process))
        });
        copies.collect()
    }
}
