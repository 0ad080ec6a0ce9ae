//! Loads spec files: named formulas, with the groups, domains, regions, relations, fields and features that they use.
//! Their syntax is in [`pars::syntax::spec`]. This module gives each declaration its effect on a monitor.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pars::Diagnostic;
use pars::syntax::spec::{self, Declaration, Statement};
use pars::syntax::{Expr, ExprKind};
use vipars_engine::Error;
use vipars_load::{Inputs, Mission, files};

use super::compile::{Bound, Object, Result, fail};
use super::{Monitor, fields};

/// The most declarations in one file, with each `forall` written out.
const MOST_DECLARATIONS: usize = 100_000;

fn has_extension(name: &str, extension: &str) -> bool {
    Path::new(name).extension().is_some_and(|own| own.eq_ignore_ascii_case(extension))
}

impl Monitor {
    /// Reads a file, unless it is among those `read` already.
    pub(super) fn load_file(
        &mut self,
        path: &Path,
        read: &mut Vec<PathBuf>,
    ) -> std::result::Result<(), Error> {
        if ["pars", "cnl", "cdl"].iter().any(|extension| has_extension(&path.to_string_lossy(), extension)) {
            return self.add_mission(&Mission::load(&Inputs::new(path))?);
        }
        let (name, own) = (path.display().to_string(), path.canonicalize().unwrap_or_else(|_| path.into()));
        if read.contains(&own) {
            return Ok(());
        }
        read.push(own);
        let bytes = files::read(path, pars::limits::SOURCE_BYTES)
            .map_err(|cause| Error::new(format!("cannot read {name}: {cause}")))?;
        self.read_text(&name, &files::decode(&bytes), read)
    }

    pub(super) fn read_text(
        &mut self,
        origin: &str,
        text: &str,
        read: &mut Vec<PathBuf>,
    ) -> std::result::Result<(), Error> {
        if text.len() > pars::limits::SOURCE_BYTES {
            return Err(Error::new(format!(
                "{origin} is larger than the limit of {} MiB",
                pars::limits::SOURCE_BYTES >> 20
            )));
        }
        let span = self.add_source(origin, text);
        if has_extension(origin, "crs") {
            return self
                .chronicles
                .read(span.file, text)
                .and_then(|()| self.feed_attributes())
                .map_err(|fault| self.error(*fault));
        }
        let declarations = spec::parse(span.file, text).map_err(|fault| self.error(fault))?;
        // The plain `field` declarations come first, because a mission that the file uses reads fields too.
        let (fields, declarations): (Vec<_>, Vec<_>) = declarations.into_iter().partition(|declaration| {
            declaration.keyword.text == "field" && declaration.quantifiers.is_empty()
        });
        self.apply_all(&fields).map_err(|fault| self.error(*fault))?;
        for declaration in &declarations {
            if let Ok(Statement::Use(path)) = &declaration.statement {
                self.load_file(&Path::new(origin).with_file_name("").join(path), read)?;
            }
        }
        self.apply_all(&declarations).map_err(|fault| self.error(*fault))
    }

    fn apply_all(&mut self, declarations: &[Declaration]) -> Result<()> {
        let (mut room, mut regions) = (MOST_DECLARATIONS, Vec::new());
        for declaration in declarations {
            self.each_binding(declaration, &mut Bound::new(), &mut room, &mut regions)?;
        }
        // A shape takes part in reasoning about regions even if no formula names it.
        for (name, place) in regions {
            self.compiler(&[]).named_region(&name, &place)?;
        }
        self.feed_attributes()
    }

    /// Applies a declaration once for each binding of the quantifiers that `bound` does not bind yet. `room` counts
    /// down to the limit, and `shaped` collects the regions that get a shape.
    fn each_binding(
        &mut self,
        declaration: &Declaration,
        bound: &mut Bound,
        room: &mut usize,
        shaped: &mut Vec<(String, Expr)>,
    ) -> Result<()> {
        *room = room.saturating_sub(1);
        if *room == 0 {
            let message =
                format!("a file may have {MOST_DECLARATIONS} declarations, with each `forall` written out");
            return Err(Diagnostic::error(message).at(declaration.keyword.span).into());
        }
        let Some((name, domain)) = declaration.quantifiers.get(bound.len()) else {
            return self.apply(declaration, bound, shaped);
        };
        for object in self.compiler(bound).domain(domain)? {
            bound.push((name.clone(), object));
            self.each_binding(declaration, bound, room, shaped)?;
            bound.pop();
        }
        Ok(())
    }

    /// The name that a declaration gives, or takes from the log.
    fn name(&mut self, expr: &Expr, bound: &Bound) -> Result<String> {
        match (&expr.kind, self.compiler(bound).name(expr)?) {
            (ExprKind::Text(name), _) => Ok(name.clone()),
            (_, Some(name)) => Ok(name),
            _ => fail(expr, "a name is needed here: put one that has spaces or signs in double quotes"),
        }
    }

    fn apply(
        &mut self,
        declaration: &Declaration,
        bound: &Bound,
        shaped: &mut Vec<(String, Expr)>,
    ) -> Result<()> {
        let keyword = declaration.keyword.text.as_str();
        let once = |is_first: bool, span| -> Result<()> {
            if is_first { Ok(()) } else { Err(Diagnostic::error("this is declared twice").at(span).into()) }
        };
        match declaration.statement.as_ref().map_err(Diagnostic::clone)? {
            Statement::Use(_) => {}
            Statement::Setting(value) => {
                let number = self.compiler(bound).constant(value, keyword != "tolerance")?;
                let duration = Duration::from_nanos((number * 1e6).round() as u64);
                match keyword {
                    _ if number < 0.0 || keyword == "period" && duration.is_zero() => {
                        return fail(value, "this must be positive");
                    }
                    "period" => _ = self.options.period.get_or_insert(duration),
                    "stale" => _ = self.options.stale.get_or_insert(duration),
                    _ => _ = self.options.tolerance.get_or_insert(number),
                }
            }
            Statement::Domain(name, members) => {
                let objects = self.compiler(bound).domain(members)?;
                once(!self.declared.domains.contains_key(&name.text), name.span)?;
                let words = objects.iter().filter(|object| matches!(object, Object::Word(_)));
                self.declared.words.extend(words.map(Object::to_string));
                self.declared.domains.insert(name.text.clone(), objects);
            }
            Statement::Field(name, field) => {
                let (feature, field) = (self.name(name, bound)?, self.name(field, bound)?);
                once(self.fields.rename(&feature, &field), name.span)?;
            }
            Statement::Feature(name, value) => {
                let key = fields::key(&self.name(name, bound)?);
                once(!self.declared.features.contains_key(&key), name.span)?;
                self.declared.features.insert(key, (value.clone(), bound.clone()));
            }
            Statement::Regions(names) => {
                for name in names {
                    let name = self.name(name, bound)?;
                    self.scene.declare(&name);
                }
            }
            Statement::Shape(written, shape) => {
                let name = self.name(written, bound)?;
                let key = fields::key(&name).to_lowercase();
                once(!self.declared.shapes.contains_key(&key), written.span)?;
                self.declared.shapes.insert(key, (shape.clone(), bound.clone()));
                shaped.push((name, shape.clone()));
            }
            Statement::Relations(relations) => {
                relations.iter().try_for_each(|relation| self.relate(relation, bound))?
            }
            Statement::Formula(name, formula, written) => {
                self.watch(name, formula, &written.text, written.span)?
            }
            Statement::Group(name, members) => {
                let members: Vec<_> = members.iter().map(String::as_str).collect();
                self.join(&name.text, &members, keyword == "dependent")
                    .map_err(|fault| fault.at(name.span))?;
            }
        }
        Ok(())
    }

    fn relate(&mut self, relation: &Expr, bound: &Bound) -> Result<()> {
        let ExprKind::Relation(set, a, b) = &relation.kind else {
            return fail(relation, "expected a relation such as `DC(a, b)` or `{DC, EC}(a, b)`");
        };
        let (a, b) = (self.compiler(bound).region(a)?, self.compiler(bound).region(b)?);
        [a, b].into_iter().for_each(|region| self.scene.regions[region as usize].undeclared_at = None);
        self.scene.restrict((a, b, *set)).or_else(|cause| fail(relation, cause))
    }

    /// Finds afresh which features and fields give the attributes of chronicles.
    fn feed_attributes(&mut self) -> Result<()> {
        if self.chronicles.is_empty() {
            return Ok(());
        }
        self.chronicles.unfeed();
        self.fields.track_changes();
        let each = self
            .declared
            .features
            .iter()
            .map(|(name, definition)| (self.chronicles.attributes(name), definition));
        let features: Vec<_> = each
            .filter(|found| !found.0.is_empty())
            .map(|(attributes, definition)| (attributes, definition.clone()))
            .collect();
        for (attributes, (expr, bound)) in features {
            let mut compiler = self.compiler(&bound);
            let (datum, needs) = (compiler.datum(&expr)?, compiler.state.needs);
            self.chronicles.needs.extend(needs);
            attributes
                .into_iter()
                .for_each(|(kind, arguments)| self.chronicles.feed_feature(kind, arguments, datum.clone()));
        }
        for (source, name) in self.fields.sources() {
            self.chronicles.feed_field(source, self.fields.in_formulas(name).as_deref().unwrap_or(name));
        }
        Ok(())
    }
}
