//! Declarations: the sizes of teams, and what is declared or set for each member.

use rustc_hash::FxHashSet;

use super::member::{Bindings, Holder};
use super::{Binding, Expander, named_by, variable};
use crate::model::Type;
use crate::names::Entity;
use crate::syntax::{Declaration, Expr, ExprKind, Measure, Name, Question};
use crate::{Diagnostic, Span, limits};

/// How the target of a declaration came to cover one of its names.
#[derive(Default)]
struct Coverage {
    bindings: Bindings,
    /// How many teams the declaration covers as a whole on the way.
    breadth: usize,
}

impl Expander<'_> {
    /// The declarations of a unit. A `set` for one member takes the place of one for the whole team.
    pub(super) fn unit(&mut self, unit: usize) -> Vec<Declaration> {
        let program = self.names.program;
        self.unit = unit;
        let mut all = Vec::new();
        for declaration in program.trees[program.units[unit].file.0 as usize].declarations() {
            match declaration {
                Declaration::Use(_, alias) => alias.iter().for_each(|alias| self.size(alias)),
                Declaration::Shared(_) | Declaration::Enum(..) => all.push((declaration.clone(), 0)),
                _ => {
                    for (name, Coverage { bindings, breadth }) in self.targets(declaration.name()) {
                        if let Declaration::Set(target, value) = declaration {
                            self.check_bound_names(target, value, &bindings);
                        }
                        let name = Name { text: name, span: declaration.name().span };
                        all.push((self.with(bindings, |this| this.declaration(name, declaration)), breadth));
                    }
                }
            }
        }
        let setting = |(declaration, breadth): &(Declaration, usize)| match declaration {
            Declaration::Set(name, _) => Some((name.text.clone(), *breadth)),
            _ => None,
        };
        let settings: FxHashSet<_> = all.iter().filter_map(setting).collect();
        all.retain(|it| {
            setting(it).is_none_or(|(name, breadth)| {
                (0..breadth).all(|less| !settings.contains(&(name.clone(), less)))
            })
        });
        all.into_iter().map(|(declaration, _)| declaration).collect()
    }

    /// Notes the size that the alias of a `use` gives its team.
    fn size(&mut self, alias: &Name) {
        let (Some(team), ExprKind::Index(_, size)) = (named_by(alias), self.parsed(alias).kind) else {
            return;
        };
        let program = self.names.program;
        let scope = &program.scopes[program.units[self.unit].scope];
        let full = format!("{}{team}", scope.prefix);
        if scope.instances.contains_key(team) {
            let error =
                Diagnostic::error(format!("`{team}` is both a team and a single instance")).at(alias.span);
            self.report(error.hint(format!("write `as {alias}` for each file of the team")));
        } else if let Some(entity) = self.names.entity(&full) {
            let error = Diagnostic::error(format!("`{team}` is both a team and {}", self.names.kind(entity)));
            self.report(error.at(alias.span).label(self.names.origin(entity).0, "it is also declared here"));
        }
        let size = self.expr(&size[0]);
        let error = match self.constant(&size, &Type::Real) {
            Ok(count) if count.fract() == 0.0 && (1.0..=limits::MEMBERS as f64).contains(&count) => {
                match *self.sizes.entry(full).or_insert((count as usize, size.span)) {
                    (first, _) if first == count as usize => return,
                    (first, span) => Diagnostic::error(format!("`{team}` is given two sizes"))
                        .label(size.span, format!("this is {count}"))
                        .label(span, format!("this is {first}"))
                        .hint("every member holds the same files, and the brackets after `as` say how many members there are"),
                }
            }
            Ok(count) => Diagnostic::error(format!("the size of a team is a whole number from 1 to {}", limits::MEMBERS))
                .label(size.span, format!("this is {count}"))
                .hint("to vary a size, list it or give it a step, as in `--vary n=1..5:1`"),
            Err(Some(error)) => error,
            Err(None) => Diagnostic::error("the size of this team is not known before the run")
                .at(size.span)
                .hint("it takes arithmetic on numbers, params and `len`"),
        };
        self.report(error);
    }

    /// The names that a declaration declares or sets.
    fn targets(&mut self, name: &Name) -> Vec<(String, Coverage)> {
        let own = || vec![(name.text.clone(), Coverage::default())];
        let path = self.parsed(name);
        let ExprKind::Field(base, last) = &path.kind else { return own() };
        let Some(holders) = self.holders(base) else {
            if name.text.contains('[') {
                let error = Diagnostic::error("this names no member of a team").at(base.span);
                self.report(error.hint("a team is made by `use \"robot.pars\" as team[4]`, and its members are `team[0]`, `team[1]` and so on"));
            }
            return own();
        };
        let targets =
            holders.into_iter().flat_map(|(holder, so_far)| self.spread(holder, so_far, None, name.span));
        let named = |(holder, coverage): (Holder, Coverage)| match holder {
            Holder::Instance(instance) => Some((format!("{}.{last}", instance.path), coverage)),
            Holder::Team(_) => None,
        };
        targets.filter_map(named).collect()
    }

    /// Takes a team apart into its members, and binds each to `binder`. An instance stays as it is.
    fn spread(
        &mut self,
        holder: Holder,
        so_far: Coverage,
        binder: Option<&str>,
        span: Span,
    ) -> Vec<(Holder, Coverage)> {
        let Holder::Team(team) = holder else { return vec![(holder, so_far)] };
        let members = self.members(&team, span).into_iter().map(|member| {
            let bound = binder.map(|name| (name.to_owned(), Binding::Member(member.clone())));
            let bindings = so_far.bindings.iter().cloned().chain(bound).collect();
            (Holder::Instance(member), Coverage { bindings, breadth: so_far.breadth + 1 })
        });
        members.collect()
    }

    /// Whether a name that stands alone as an index is bound to each member, and is not a param that chooses one. It is an
    /// error if that param may only happen to have the name, because it is a single letter or lies in another file.
    fn binds(&mut self, name: &str, span: Span) -> bool {
        let Some(param @ Entity::Definition(_)) = self.names.lookup(self.unit, name) else { return true };
        let declared = self.names.origin(param).0;
        if name.chars().count() == 1 || declared.file != span.file {
            let error = Diagnostic::error(format!(
                "`{name}` may stand for each member here, or for the one that a param chooses"
            ));
            self.report(error.at(span).label(declared, "this is that param").hint(format!(
                "for each member, take a name that no param has; for that one member, write `[{name} + 0]`"
            )));
        }
        false
    }

    /// Refuses a `set` whose index is a word that its value never reads, since that is most likely a misspelt param.
    fn check_bound_names(&mut self, target: &Name, value: &Expr, bindings: &Bindings) {
        let is_read = |name: &str| {
            self.sources
                .text(value.span)
                .split(|c: char| !c.is_alphanumeric() && c != '_')
                .any(|word| word == name)
        };
        if let Some((name, _)) = bindings.iter().find(|(name, _)| name.chars().count() > 2 && !is_read(name))
        {
            let error = Diagnostic::error(format!(
                "`{name}` is no param, so this would set the value in every member"
            ));
            self.report(error.at(target.span).hint("to set it in every member, leave out the brackets"));
        }
    }

    /// The teams or instances that the first parts of a target stand for. An index that is a new name binds it to each
    /// member in turn, and a team without an index stands for all its members.
    fn holders(&mut self, path: &Expr) -> Option<Vec<(Holder, Coverage)>> {
        let mut found = Vec::new();
        match &path.kind {
            ExprKind::Name(name) => {
                found.push((self.first(name)?, Coverage::default()));
            }
            ExprKind::Field(base, field) => {
                for (holder, so_far) in self.holders(base)? {
                    for (holder, so_far) in self.spread(holder, so_far, None, path.span) {
                        let Holder::Instance(instance) = holder else { return None };
                        found.push((self.inside(&instance, field)?, so_far));
                    }
                }
            }
            ExprKind::Index(base, indices) => {
                for (holder, so_far) in self.holders(base)? {
                    let Holder::Team(team) = holder else { return None };
                    if let ExprKind::Name(name) = &indices[0].kind
                        && so_far.bindings.iter().all(|(bound, _)| bound != name)
                        && self.binds(name, indices[0].span)
                    {
                        found.extend(self.spread(Holder::Team(team), so_far, Some(name), path.span));
                        continue;
                    }
                    let index = self.with(so_far.bindings.clone(), |this| this.expr(&indices[0]));
                    match self.member(&team, &index) {
                        Some(member) => found.push((Holder::Instance(member), so_far)),
                        None => self.report(
                            Diagnostic::error("this member must be known before the run")
                                .at(index.span)
                                .hint("write a new name for all members, or arithmetic on numbers and params for one"),
                        ),
                    }
                }
            }
            _ => return None,
        }
        Some(found)
    }

    fn declaration(&mut self, name: Name, declaration: &Declaration) -> Declaration {
        match declaration {
            Declaration::Use(..) | Declaration::Shared(_) | Declaration::Enum(..) => declaration.clone(),
            Declaration::Param(_, value) => Declaration::Param(name, self.expr(value)),
            Declaration::Region(_, value) => Declaration::Region(name, self.expr(value)),
            Declaration::Set(_, value) => Declaration::Set(name, self.expr(value)),
            Declaration::Random(_, value) => Declaration::Random(name, self.expr(value)),
            Declaration::Signal(_, value) => Declaration::Signal(name, self.expr(value)),
            Declaration::Function(_, parameters, body) => {
                let body = self.with(parameters.iter().map(|it| variable(&it.text)), |this| this.expr(body));
                Declaration::Function(name, parameters.clone(), body)
            }
            Declaration::Process(process) => Declaration::Process(self.process(name, process)),
            Declaration::Criterion(_, question) => {
                let threshold = question.threshold.as_ref().map(|(bound, value)| (*bound, self.expr(value)));
                let given = question.given.as_ref().map(|given| self.expr(given));
                Declaration::Criterion(
                    name,
                    Question { threshold, formula: self.expr(&question.formula), given },
                )
            }
            Declaration::Measure(_, measure) => {
                let condition = measure.condition.as_ref().map(|condition| self.expr(condition));
                Declaration::Measure(
                    name,
                    Measure { aggregate: measure.aggregate, value: self.expr(&measure.value), condition },
                )
            }
        }
    }
}
