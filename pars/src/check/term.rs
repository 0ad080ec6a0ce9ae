//! Terms: compositions and basic processes. It also tracks which variables may be bound at each point.

use super::types::{join, reshapes, shapeless};
use super::{Checker, Pass};
use crate::model::{BinaryOp, Composition, Expr, Term, TermKind, Type};
use crate::names::{Basic, Entity, bindings};
use crate::syntax::{self, ExprKind as Syntax, Name, TermKind as Written};
use crate::{Diagnostic, Span};

const COMPARISONS: [(&str, BinaryOp); 6] = [
    ("eq", BinaryOp::Equal),
    ("ne", BinaryOp::NotEqual),
    ("lt", BinaryOp::Less),
    ("le", BinaryOp::LessOrEqual),
    ("gt", BinaryOp::Greater),
    ("ge", BinaryOp::GreaterOrEqual),
];

impl<'a> Checker<'_, 'a> {
    /// `tail` says that the process ends when the term stops.
    pub(super) fn term(&mut self, term: &'a syntax::Term, tail: bool) -> Term {
        let span = term.span;
        let kind = match &term.kind {
            _ if !self.budget.charge(1, span) => TermKind::Stop,
            Written::Sequence(terms) => {
                let mut all = Vec::with_capacity(terms.len());
                for (index, term) in terms.iter().enumerate() {
                    match self.term(term, tail && index + 1 == terms.len()) {
                        Term { kind: TermKind::Sequence(inner), .. } => all.extend(inner),
                        other => all.push(other),
                    }
                }
                TermKind::Sequence(all)
            }
            Written::Fallback(terms) => {
                TermKind::Fallback(terms.iter().map(|term| self.term(term, tail)).collect())
            }
            Written::TimeLimit(body, time) => self.time_limit(body, time, tail, span),
            Written::Retry(body, count) => {
                if let Syntax::Number(number) = &count.kind
                    && number.unit.is_some()
                {
                    let error = Diagnostic::error("a number of attempts has no unit").at(count.span);
                    self.report(error.hint("for both limits, write `P within 30 s within 3 attempts`"));
                }
                let count = self.operand_of(count, &Type::Real);
                // An attempt may see what an earlier one has bound.
                self.count_bindings(body, 1);
                let attempt = self.term(body, tail);
                self.count_bindings(body, -1);
                TermKind::Retry(count, attempt.into())
            }
            // A branch may see what any other binds, but of its own bindings only the earlier ones.
            Written::Parallel(composition, branches) => {
                self.count_bindings(term, 1);
                let tail = tail && *composition == Composition::Concurrent;
                let branches = branches.iter().map(|branch| {
                    self.count_bindings(branch, -1);
                    self.term(branch, tail)
                });
                TermKind::Parallel(*composition, branches.collect())
            }
            Written::If(condition, yes, no) => {
                let condition = self.operand_of(condition, &Type::Bool);
                let first = self.term(yes, tail);
                self.count_bindings(yes, -1);
                let second = self.term(no, tail);
                self.count_bindings(yes, 1);
                TermKind::If(condition, first.into(), second.into())
            }
            Written::Hide(ports, body) => self.hide(ports, body, span),
            Written::Replicated(_) => {
                self.report(Diagnostic::error("a composition over a team cannot stand here").at(span));
                TermKind::Stop
            }
            Written::Let(name, value) => {
                let value = self.operand(value);
                let (variable, ty) = self.bind(&name.text, &value.ty, value.span);
                TermKind::Let(variable, self.fit(value, &ty))
            }
            Written::Call(call) => {
                let kind = match Basic::named(&call.name.text) {
                    Some(basic) => self.basic(basic, call, span),
                    None => self.call(call, span, tail),
                };
                kind.unwrap_or_else(|| {
                    self.findings.skipped_terms |= self.pass == Pass::Emit;
                    self.count_bindings(term, 1);
                    TermKind::Stop
                })
            }
        };
        Term { kind, span }
    }

    /// `P within t`, as `P # (Delay<t>; Abort)`.
    fn time_limit(
        &mut self,
        body: &'a syntax::Term,
        time: &'a syntax::Expr,
        tail: bool,
        span: Span,
    ) -> TermKind {
        let body = self.term(body, tail);
        if let Syntax::Number(number) = &time.kind
            && number.unit.is_none()
        {
            let error = Diagnostic::error("this limit needs a unit").at(time.span);
            self.report(error.hint(format!("write `{number} s` for a time, or `{number} attempts`")));
        }
        self.check_time_unit(time);
        let timer = [TermKind::Delay(self.operand_of(time, &Type::Real)), TermKind::Abort];
        let timer = TermKind::Sequence(timer.map(|kind| Term { kind, span }).into());
        TermKind::Parallel(Composition::Disabling, vec![body, Term { kind: timer, span }])
    }

    fn count_bindings(&mut self, term: &syntax::Term, change: isize) {
        let Some(process) = self.frame.process else { return };
        let outline = &self.outlines[self.processes.all[process].schema];
        let bindings = bindings(term);
        for (name, _) in &bindings {
            let count = &mut self.frame.bound[outline.index[name]];
            *count = count.saturating_add_signed(change);
        }
        self.budget.charge(bindings.len() / 8, term.span);
    }

    /// An expression that a process evaluates.
    pub(super) fn operand(&mut self, expr: &'a syntax::Expr) -> Expr {
        let (expr, reads) = self.apart(|this| this.expr(expr));
        if let Some(status) = reads.status {
            let mut error =
                Diagnostic::error("only criteria and measures can read how the run stands").at(status);
            if status.file != expr.span.file || !(expr.span.start..expr.span.end).contains(&status.start) {
                error = error.label(expr.span, "a process reads it through this");
            }
            self.report(error.hint("processes tell each other through ports and signals"));
        }
        expr
    }

    fn operand_of(&mut self, expr: &'a syntax::Expr, ty: &Type) -> Expr {
        let expr = self.operand(expr);
        self.expect(expr, ty)
    }

    fn hide(&mut self, names: &[Name], body: &'a syntax::Term, span: Span) -> TermKind {
        let (mut changes, mut ports) = (Vec::new(), Vec::new());
        for name in names {
            let full = self.names.channel(self.frame.unit, &name.text);
            let is_signal = matches!(self.names.lookup(self.frame.unit, &name.text), Some(Entity::Signal(_)));
            if is_signal && !self.names.ports.contains(&full) {
                let error =
                    Diagnostic::error(format!("`{name}` is a signal, and `hide` takes ports")).at(name.span);
                self.report(error.hint(
                    "to keep two signals apart, list the signal in the header and rename it in the call",
                ));
            }
            let private = self.channels.hidden(self.frame.process, &name.text, name.span);
            changes.push((self.channels.port(full), private));
            ports.push(self.port_id(private, name.span));
        }
        let inner = self.rename(&changes, span);
        let outer = std::mem::replace(&mut self.frame.renaming, inner);
        let body = self.term(body, false);
        self.frame.renaming = outer;
        TermKind::Hide(ports, body.into())
    }

    /// The name in a result list.
    pub(super) fn target(&mut self, result: &'a syntax::Expr) -> Option<&'a str> {
        if let Syntax::Name(name) = &result.kind {
            return Some(name);
        }
        let error = Diagnostic::error("expected the name of a variable").at(result.span);
        self.report(error.hint("the second pair of angle brackets names the variables that get the results"));
        None
    }

    fn basic(&mut self, basic: Basic, call: &'a syntax::Call, span: Span) -> Option<TermKind> {
        let results = call.results.as_deref().unwrap_or_default();
        let has_ports = call.ports.iter().any(|ports| !ports.is_empty());
        let channel = call.channel();
        Some(match (basic, call.arguments.as_slice(), results, channel) {
            _ if has_ports => return self.misused(basic, call, span),
            (Basic::Stop, [], [], _) => TermKind::Stop,
            (Basic::Abort, [], [], _) => TermKind::Abort,
            (Basic::Delay, [time], [], _) => {
                self.check_time_unit(time);
                TermKind::Delay(self.operand_of(time, &Type::Real))
            }
            (Basic::Cond, [condition], [], _) => TermKind::Cond(self.operand_of(condition, &Type::Bool)),
            (Basic::Cond, [op, a, b], [], _) => {
                let name = op.path();
                let Some((_, op)) = COMPARISONS.iter().find(|(known, _)| Some(*known) == name.as_deref())
                else {
                    let error = Diagnostic::error("expected one of `eq`, `ne`, `lt`, `le`, `gt` and `ge`");
                    self.report(error.at(op.span));
                    return None;
                };
                let (a, b) = (self.operand(a), self.operand(b));
                let constant = a.constant && b.constant;
                let (kind, ty) = self.binary(*op, a, b, span);
                TermKind::Cond(Expr { kind, ty, constant, span })
            }
            (Basic::Ran, [distribution], [result], _) => {
                let distribution = self.operand(distribution);
                let (ty, name) = (self.drawn(&distribution), self.target(result)?);
                TermKind::Ran(distribution, self.bind(name, &ty, result.span).0)
            }
            (Basic::In, [_], [] | [_], Some((name, at))) => self.receive(&name, at, results.first())?,
            (Basic::Out, [_, value], [], Some((name, at))) | (Basic::Out, [_], [value], Some((name, at))) => {
                let (port, value) = (self.port(&name), self.operand(value));
                self.check_read(port, at);
                TermKind::Out(self.port_id(port, at), self.write(port, value))
            }
            (Basic::At | Basic::Set, [_, value], [], Some((name, at)))
            | (Basic::At | Basic::Set, [_], [value], Some((name, at)))
            | (Basic::At, [value], [], Some((name, at))) => {
                let (value, signal) = (self.operand(value), self.published(&name, at)?);
                let publish = if basic == Basic::At { TermKind::At } else { TermKind::Set };
                publish(self.signal_id(signal), self.write(signal, value))
            }
            _ => return self.misused(basic, call, span),
        })
    }

    fn misused(&mut self, basic: Basic, call: &syntax::Call, span: Span) -> Option<TermKind> {
        let error = Diagnostic::error(format!("`{}` is not written like this", call.name)).at(span);
        self.report(error.hint(format!("write {}", basic.usage())));
        None
    }

    fn receive(&mut self, name: &str, span: Span, result: Option<&'a syntax::Expr>) -> Option<TermKind> {
        let port = self.port(name);
        self.check_written(port, span);
        let id = self.port_id(port, span);
        let Some(result) = result else { return Some(TermKind::In(id, None)) };
        let (mut sent, name) = (self.watch(port), self.target(result)?);
        let origin = self.channels.all[port].slot.origin;
        if sent != Type::Never && self.is_nearer_user(origin) {
            match self.variable_slot(name).filter(|held| join(&held.ty, &sent).is_none()) {
                Some(held) => {
                    let (port, expected) = (&self.channels.all[port].name, self.describe(&held.ty));
                    let error = Diagnostic::error(format!("the port `{port}` takes {expected}"))
                        .label(origin, format!("this is {}", self.describe(&sent)))
                        .label(result.span, "it is received here");
                    self.report(error);
                    sent = Type::Never;
                }
                None => self.frame.message = Some(origin),
            }
        }
        let (variable, held) = self.bind(name, &sent, result.span);
        // A message is not converted when it arrives, so the senders must already give it the variable's type.
        if reshapes(&sent, &held) {
            self.widen_channel(port, &held, result.span);
            self.report_mismatch(shapeless(result.span));
        }
        Some(TermKind::In(id, Some(variable)))
    }

    /// Warns of `Delay<5 m>`, which is five seconds.
    fn check_time_unit(&mut self, time: &syntax::Expr) {
        if let Syntax::Number(number) = &time.kind
            && number.unit.is_some_and(|unit| !unit.is_time())
        {
            let warning = Diagnostic::warning(format!("`{number}` is not a time")).at(time.span);
            self.report(warning.hint("the units of time are `ms`, `s`, `min` and `h`"));
        }
    }
}
