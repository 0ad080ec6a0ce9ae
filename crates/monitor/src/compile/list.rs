//! Quantifiers and comprehensions over a list field. They cannot be written out as those over a domain are, so each
//! becomes a loop, inside which the bound name reads the present item.

use pars::syntax::{Expr, ExprKind};
use vipars_base::operator::Binary;

use super::truth::{junction, not};
use super::{Compiler, Object, Result, fail};
use crate::lists::{Loop, Reduction};
use crate::term::{Real, Test};

/// The most such loops inside each other.
const DEEPEST: usize = 4;

impl Compiler<'_> {
    /// If this domain is a list field, its name, and whether the domain is `range(len(…))` and so has its indices.
    pub(super) fn list_field(&mut self, domain: &Expr) -> Result<Option<(String, bool)>> {
        fn argument<'e>(expr: &'e Expr, function: &str) -> Option<&'e Expr> {
            match &expr.kind {
                ExprKind::Call(name, arguments) if name.text == function && arguments.len() == 1 => {
                    arguments.first()
                }
                _ => None,
            }
        }
        let counted = argument(domain, "range").and_then(|count| argument(count, "len"));
        let list = counted.unwrap_or(domain);
        if matches!(&list.kind, ExprKind::Call(name, _) if name.text != "field") {
            return Ok(None);
        }
        let name = self.name(list)?.filter(|name| !self.declared.domains.contains_key(name));
        Ok(name.map(|name| (name, counted.is_some())))
    }

    /// Does some work with `name` bound to the present item, if the domain is a list field.
    fn in_loop<T>(
        &mut self,
        name: &str,
        domain: &Expr,
        work: impl FnOnce(&mut Self) -> Result<T>,
    ) -> Result<Option<(Loop, T)>> {
        let Some((list, is_index)) = self.list_field(domain)? else { return Ok(None) };
        let over = Loop { list: self.need(&list, domain), depth: self.state.loops };
        if over.depth == DEEPEST {
            return fail(
                domain,
                format!("more than {DEEPEST} quantifiers over lists stand inside each other"),
            );
        }
        if matches!(domain.kind, ExprKind::Name(_)) && self.object(domain).is_none() {
            let hint = format!(
                "if this is no list, then the domain `{list}` is not declared: {}",
                self.domain_hint(&list)
            );
            self.fields.hints.insert(over.list, hint);
        }
        let object = if is_index { Object::Index(over.depth) } else { Object::Item(list, over.depth) };
        self.state.bound.push((name.to_owned(), object));
        self.state.loops += 1;
        let result = self.nested(domain, work);
        self.state.loops -= 1;
        self.state.bound.pop();
        Ok(Some((over, result?)))
    }

    /// Whether `body` holds for `all` members of a domain for which `filter` does, or else for any.
    pub(super) fn quantified(
        &mut self,
        all: bool,
        name: &str,
        domain: &Expr,
        filter: Option<&Expr>,
        body: &Expr,
    ) -> Result<Test> {
        let each = |this: &mut Self| {
            let counts = this.filter(filter)?;
            Ok(junction(!all, [if all { not(counts) } else { counts }, this.test(body)?]))
        };
        Ok(match self.in_loop(name, domain, each)? {
            Some((over, test)) if all => Test::ForAll(over, test.into()),
            Some((over, test)) => not(Test::ForAll(over, not(test).into())),
            None => junction(all, self.for_each(name, domain, each)?),
        })
    }

    pub(super) fn filter(&mut self, filter: Option<&Expr>) -> Result<Test> {
        filter.map_or(Ok(Test::Constant(true)), |filter| self.test(filter))
    }

    /// The items folded by an operator, if this is a comprehension over a list field. `number` compiles an item.
    pub(super) fn reduction(
        &mut self,
        comprehension: &Expr,
        (operator, of_nothing): (Binary, f64),
        number: fn(&mut Self, &Expr) -> Result<Real>,
    ) -> Result<Option<Real>> {
        let ExprKind::Comprehension { item, name, list, filter } = &comprehension.kind else {
            return Ok(None);
        };
        let parts = self
            .in_loop(&name.text, list, |this| Ok((this.filter(filter.as_deref())?, number(this, item)?)))?;
        Ok(parts.map(|(over, (filter, item))| {
            Real::Reduce(Reduction { over, operator, of_nothing, filter, item }.into())
        }))
    }
}
