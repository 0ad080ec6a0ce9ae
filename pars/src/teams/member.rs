//! Finds the teams and the members that names stand for, and the members that a quantifier runs over.

use super::{Binding, Expander};
use crate::model::Type;
use crate::names::Entity;
use crate::syntax::{self, Dialect, Expr, ExprKind, Name};
use crate::{Diagnostic, Span};

const ACROSS_TEAMS: &str =
    "to run over each pair of different members, write `(a, b) in pairs(scouts ++ carriers)`";

/// A team, as the current unit can name it.
#[derive(Clone)]
pub(super) struct Team {
    pub path: String,
    /// The scope that holds it, and its name there.
    holder: (usize, String),
}

/// An instance, as the current unit can name it.
#[derive(Clone)]
pub(super) struct Instance {
    pub path: String,
    scope: usize,
    /// Its team and its number there, if it is a member of one.
    pub seat: Option<(Team, usize)>,
    /// Whether it comes from a list that has members of other teams too.
    is_among_teams: bool,
}

impl Instance {
    fn team(&self) -> Option<&str> {
        self.seat.as_ref().map(|(team, _)| team.path.as_str())
    }
}

/// What the first parts of a path may stand for.
pub(super) enum Holder {
    Team(Team),
    Instance(Instance),
}

/// The names that are bound for one copy of a quantifier's body.
pub(super) type Bindings = Vec<(String, Binding)>;

impl Expander<'_> {
    /// A name that may hold dots and indices, as an expression.
    pub(super) fn parsed(&self, name: &Name) -> Expr {
        let text = &self.sources.get(name.span.file).text;
        let is_word = name.text.chars().all(|c| !matches!(c, '.' | '[' | '('));
        let parsed =
            (!is_word).then(|| syntax::parse_expr_at(name.span, text, Dialect::Model).ok()).flatten();
        parsed.unwrap_or_else(|| Expr::new(ExprKind::Name(name.text.clone()), name.span))
    }

    /// The team or the instance that has this name in a scope. `path` is how the current unit names it.
    fn held_by(&self, scope: usize, name: &str, path: String) -> Option<Holder> {
        let own = &self.names.program.scopes[scope];
        if own.teams.contains_key(name) {
            return Some(Holder::Team(Team { path, holder: (scope, name.to_owned()) }));
        }
        Some(Holder::Instance(Instance {
            path,
            scope: *own.instances.get(name)?,
            seat: None,
            is_among_teams: false,
        }))
    }

    /// What the first name of a path stands for. A declaration in an inner scope hides the teams outside.
    pub(super) fn first(&self, name: &str) -> Option<Holder> {
        if let Some(binding) = self.binding(name) {
            return if let Binding::Member(member) = binding {
                Some(Holder::Instance(member.clone()))
            } else {
                None
            };
        }
        let program = self.names.program;
        for scope in
            std::iter::successors(Some(program.units[self.unit].scope), |&scope| program.scopes[scope].parent)
        {
            let holder = self.held_by(scope, name, name.to_owned());
            if holder.is_some()
                || self.names.entity(&format!("{}{name}", program.scopes[scope].prefix)).is_some()
            {
                return holder;
            }
        }
        None
    }

    /// The team or the instance that a field of an instance stands for.
    pub(super) fn inside(&self, instance: &Instance, field: &Name) -> Option<Holder> {
        self.held_by(instance.scope, &field.text, format!("{}.{field}", instance.path))
    }

    fn scopes(&self, team: &Team) -> &[usize] {
        &self.names.program.scopes[team.holder.0].teams[&team.holder.1]
    }

    fn seated(&self, team: &Team, number: usize) -> Instance {
        let path = format!("{}[{number}]", team.path);
        Instance {
            path,
            scope: self.scopes(team)[number],
            seat: Some((team.clone(), number)),
            is_among_teams: false,
        }
    }

    /// All members of a team, or none once the work has passed its limit.
    pub(super) fn members(&mut self, team: &Team, span: Span) -> Vec<Instance> {
        let size = self.scopes(team).len();
        let size = if self.charge(size, span) { size } else { 0 };
        (0..size).map(|number| self.seated(team, number)).collect()
    }

    /// The member that an expanded index chooses, if that is known before the run.
    pub(super) fn member(&mut self, team: &Team, index: &Expr) -> Option<Instance> {
        let (number, size) = (self.constant(index, &Type::Real).ok()?, self.scopes(team).len());
        if number.fract() == 0.0 && (0.0..size as f64).contains(&number) {
            return Some(self.seated(team, number as usize));
        }
        let error =
            Diagnostic::error(format!("`{}` has no member {}", team.path, number + 0.0)).at(index.span);
        self.report(error.hint(format!("its members are numbered from 0 to {}", size - 1)));
        Some(self.seated(team, 0))
    }

    /// The team or the instance that a whole expression stands for.
    pub(super) fn holder(&mut self, expr: &Expr) -> Option<Holder> {
        match &expr.kind {
            ExprKind::Name(name) => self.first(name),
            ExprKind::Field(base, field) => match self.holder(base)? {
                Holder::Instance(instance) => self.inside(&instance, field),
                Holder::Team(_) => None,
            },
            ExprKind::Index(base, indices) => match (self.holder(base)?, &indices[..]) {
                (Holder::Team(team), [index]) => {
                    let index = self.expr(index);
                    self.member(&team, &index).map(Holder::Instance)
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// The one argument of a call of this function, unless the model declares its own function of that name.
    fn argument_of<'x>(&self, function: &str, expr: &'x Expr) -> Option<&'x Expr> {
        let ExprKind::Call(name, arguments) = &expr.kind else { return None };
        let is_declared = || matches!(self.names.lookup(self.unit, function), Some(Entity::Function(_)));
        (name.text == function && arguments.len() == 1 && !is_declared()).then(|| &arguments[0])
    }

    fn one_member(&mut self, expr: &Expr) -> Option<Instance> {
        match self.holder(expr)? {
            Holder::Instance(member) => member.seat.is_some().then_some(member),
            Holder::Team(_) => None,
        }
    }

    /// Refuses to compare members of different teams, whose numbers may be equal although they are not.
    pub(super) fn check_comparison(&mut self, a: &Expr, b: &Expr, span: Span) {
        if let (Some(a), Some(b)) = (self.one_member(a), self.one_member(b))
            && a.team() != b.team()
        {
            let error =
                Diagnostic::error("this compares members of different teams, which may have the same number");
            self.report(
                error.at(span).hint(ACROSS_TEAMS).hint("to compare their numbers, write `a - b == 0`"),
            );
        }
    }

    /// The members that a team, `others(a)`, a list of members, or several of these joined by `++` stand for.
    fn listed(&mut self, list: &Expr) -> Option<Vec<Instance>> {
        if let Some(member) = self.argument_of("others", list) {
            let own = self.one_member(member);
            if own.as_ref().is_some_and(|own| own.is_among_teams) {
                let error = Diagnostic::error(
                    "this member comes from several teams, but `others` runs over only its own",
                );
                self.report(error.at(list.span).hint(ACROSS_TEAMS));
            }
            let Some((team, number)) = own.and_then(|member| member.seat) else {
                let error = Diagnostic::error("`others` takes a member of a team").at(member.span);
                self.report(
                    error.hint("write `others(team[0])`, or give it a name that is bound to a member"),
                );
                return Some(Vec::new());
            };
            let mut members = self.members(&team, list.span);
            members.retain(|other| other.seat.as_ref().is_some_and(|seat| seat.1 != number));
            return Some(members);
        }
        match &list.kind {
            ExprKind::List(items) if !items.is_empty() => {
                items.iter().map(|item| self.one_member(item)).collect()
            }
            ExprKind::Binary(crate::model::BinaryOp::Concatenate, a, b) => {
                Some([self.listed(a)?, self.listed(b)?].concat())
            }
            _ => match self.holder(list)? {
                Holder::Team(team) => Some(self.members(&team, list.span)),
                Holder::Instance(_) => None,
            },
        }
    }

    /// The copies that `name in list` asks for, if the list is one of members or of their pairs.
    pub(super) fn copies(&mut self, name: &Name, list: &Expr) -> Option<Vec<Bindings>> {
        let names: Vec<String> = name.text.trim_matches(['(', ')']).split(", ").map(str::to_owned).collect();
        let copy = |members: &[&Instance]| {
            names.iter().cloned().zip(members.iter().map(|&member| Binding::Member(member.clone()))).collect()
        };
        let error = match (self.argument_of("pairs", list), &names[..]) {
            (None, [_]) => {
                let mut members = self.listed(list)?;
                let is_mixed = members.windows(2).any(|two| two[0].team() != two[1].team());
                members.iter_mut().for_each(|member| member.is_among_teams = is_mixed);
                return Some(members.iter().map(|member| copy(&[member])).collect());
            }
            (Some(team), [a, b]) if a != b => match self.listed(team) {
                Some(all) if self.charge(all.len() * all.len(), list.span) => {
                    let pairs =
                        all.iter().enumerate().flat_map(|(at, a)| all[at + 1..].iter().map(move |b| [a, b]));
                    return Some(pairs.map(|pair| copy(&pair)).collect());
                }
                _ => Diagnostic::error("`pairs` takes a team").at(team.span),
            },
            (Some(_), _) => Diagnostic::error("a pair needs two different names").at(name.span),
            (None, _) => {
                Diagnostic::error("two names can be bound only to the pairs of a team").at(list.span)
            }
        };
        self.report(error.hint("write `(a, b) in pairs(team)`"));
        Some(Vec::new())
    }

    /// The copies that `name in range(n)` asks for, if n is known before the run.
    pub(super) fn numbered_copies(&mut self, name: &Name, list: &Expr) -> Option<Vec<Bindings>> {
        let count = self.argument_of("range", list)?;
        let count = self.expr(count);
        let count =
            self.constant(&count, &Type::Real).ok().filter(|count| count.fract() == 0.0 && *count >= 0.0)?;
        let count = count.min(f64::from(u32::MAX)) as usize;
        let count = if self.charge(count, list.span) { count } else { 0 };
        Some((0..count).map(|number| vec![(name.text.clone(), Binding::Number(number))]).collect())
    }
}
