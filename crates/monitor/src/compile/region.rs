//! Regions: those that have only a name, and shapes, which move if they read fields.

use std::path::Path;

use pars::Diagnostic;
use pars::syntax::{Expr, ExprKind};
use vipars_load::files::Files;

use super::{Compiler, Result, Sort, fail};
use crate::fields;
use crate::scene::{Figure, Outline, RegionId};
use crate::term::{Real, Test};

fn key(name: &str) -> String {
    fields::key(name).to_lowercase()
}

impl Compiler<'_> {
    /// Whether this is the name of a region that has been declared or mentioned before.
    pub(super) fn is_region(&mut self, expr: &Expr) -> Result<bool> {
        Ok(self.name(expr)?.is_some_and(|name| self.scene.regions.contains_key(&key(&name))))
    }

    pub(super) fn has_shape(&mut self, expr: &Expr) -> Result<bool> {
        Ok(self.sort(expr)? == Sort::Region)
    }

    pub(super) fn shaped(&mut self, expr: &Expr) -> Result<RegionId> {
        if self.has_shape(expr)? {
            self.region(expr)
        } else {
            fail(expr, "a region with a shape is needed here")
        }
    }

    pub(crate) fn region(&mut self, expr: &Expr) -> Result<RegionId> {
        let name = if let ExprKind::Text(name) = &expr.kind { Some(name.clone()) } else { self.name(expr)? };
        let Some(name) = name.filter(|name| name != "empty") else {
            // A shape that is written in place is one region for each binding of the names that it may read.
            let (text, bound) = (expr.to_string(), self.state.bound.iter());
            let bound = bound
                .filter(|(name, _)| text.contains(name))
                .map(|(name, object)| format!(" with {name} = {object}"));
            let name = text.clone() + &bound.collect::<String>();
            return self.define(format!("\0{name}"), &name, expr);
        };
        self.named_region(&name, expr)
    }

    pub(crate) fn named_region(&mut self, name: &str, expr: &Expr) -> Result<RegionId> {
        if let Some(definition) = self.declared.shapes.get(&key(name)) {
            return self.inside(&key(name), definition, |this, shape| this.define(key(name), name, shape));
        }
        let (known, region) = (self.scene.regions.len(), self.scene.region(name));
        if region as usize == known {
            self.scene.regions[known].undeclared_at = Some(expr.span);
        }
        Ok(region)
    }

    /// Gives a region its shape, unless it has it.
    fn define(&mut self, key: String, name: &str, expr: &Expr) -> Result<RegionId> {
        if let Some((region, Some(figure))) =
            self.scene.regions.get_full(&key).map(|found| (found.0, &found.2.figure))
        {
            self.state.needs.extend(&figure.needs);
            return Ok(region as RegionId);
        }
        let (mut figure, before) = (Figure::default(), self.state.needs.len());
        let outer = std::mem::replace(&mut self.state.in_milliseconds, false);
        let items_read = self.state.items_read;
        self.figure(expr, &mut figure)?;
        if self.state.items_read > items_read {
            return fail(
                expr,
                "a shape cannot be made of an item of a list: use `distance(p, REGION)` or `within(p, REGION)`",
            );
        }
        self.state.in_milliseconds = outer;
        figure.needs = self.state.needs[before..].to_vec();
        let loaded = figure
            .numbers
            .iter()
            .map(|real| if let Real::Constant(number) = real { Some(*number) } else { None });
        let shape = loaded.collect::<Option<Vec<_>>>().map(|numbers| figure.shape(&numbers));
        let shape = shape.transpose().map_err(|cause| Diagnostic::error(cause).at(expr.span))?;
        let entry = self.scene.regions.entry(key);
        let (id, region) = (entry.index() as RegionId, entry.or_default());
        (region.name, region.figure, region.undeclared_at) = (name.to_owned(), Some(figure), None);
        self.scene.moving.extend(shape.is_none().then_some(id));
        self.scene.set_shape(id, shape);
        Ok(id)
    }

    fn figure(&mut self, expr: &Expr, figure: &mut Figure) -> Result<()> {
        self.nested(expr, |this| match (this.name(expr)?, &expr.kind) {
            (Some(name), _) if name == "empty" => Ok(()),
            (Some(name), _) => match this.declared.shapes.get(&key(&name)) {
                Some(definition) => {
                    this.inside(&key(&name), definition, |this, shape| this.figure(shape, figure))
                }
                None => fail(expr, format!("`{name}` is not a region with a shape")),
            },
            (None, ExprKind::Call(name, arguments)) => this.piece(expr, &name.text, arguments, figure),
            (None, ExprKind::List(members)) => {
                members.iter().try_for_each(|member| this.figure(member, figure))
            }
            (None, ExprKind::Comprehension { item, name, list, filter: None }) => {
                this.for_each(&name.text, list, |this| this.figure(item, figure)).map(drop)
            }
            _ => fail(expr, "a region is needed here"),
        })
    }

    fn piece(&mut self, expr: &Expr, name: &str, arguments: &[Expr], figure: &mut Figure) -> Result<()> {
        let outline = match (name, arguments) {
            ("union", _) => return arguments.iter().try_for_each(|member| self.figure(member, figure)),
            ("circle", [centre, radius]) => {
                figure.numbers.extend(self.point(centre)?.into_iter().chain([self.real(radius)?]));
                Outline::Disc
            }
            ("rect", [corner, opposite]) => {
                figure.numbers.extend(self.point(corner)?.into_iter().chain(self.point(opposite)?));
                Outline::Rect
            }
            ("polygon", [_, ..]) => {
                let (start, mut ends) = (figure.numbers.len(), Vec::new());
                for ring in arguments {
                    for (counts, point) in self.items(ring, Self::point)? {
                        let Test::Constant(counts) = counts else {
                            return fail(ring, "a polygon's number of corners cannot vary");
                        };
                        figure.numbers.extend(point.into_iter().filter(|_| counts));
                    }
                    ends.push((figure.numbers.len() - start) / 2);
                }
                Outline::Polygon(ends)
            }
            ("map", [Expr { kind: ExprKind::Text(path), .. }, rest @ ..]) => {
                let folder =
                    Path::new(&self.sources.get(expr.span.file).name).parent().unwrap_or(Path::new(""));
                let unknown_is_free = matches!(rest, [Expr { kind: ExprKind::Bool(true), .. }]);
                let (shape, warning) =
                    vipars_load::read_map(&Files::default(), &folder.join(path), unknown_is_free)
                        .map_err(|cause| Diagnostic::error(cause).at(expr.span))?;
                self.scene.map_warnings.extend(warning);
                Outline::Map(shape.into())
            }
            _ => {
                return fail(
                    expr,
                    "a region is `circle(centre, r)`, `rect(corner, opposite)`, `polygon([…])`, `union(…)` or `map(\"…\")`",
                );
            }
        };
        figure.outlines.push(outline);
        Ok(())
    }
}
