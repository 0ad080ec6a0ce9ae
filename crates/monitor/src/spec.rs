//! Spec files: named formulas, with the groups, domains, regions, relations, fields and features that they use.
//!
//! A declaration begins with its keyword at the start of a line, and goes on over the lines that are indented
//! further. So no word is reserved, and a later keyword cannot change what an older file means.

use std::path::{Path, PathBuf};
use std::time::Duration;

use pars::syntax::{Dialect, Expr, ExprKind, parse_expr_at};
use pars::{Diagnostic, Span};
use vipars_engine::Error;
use vipars_load::{Inputs, Mission, files};

use super::compile::{Bound, Result, fail};
use super::{Monitor, fields};

/// The newest version of the format.
const VERSION: u32 = 1;

/// The most declarations in one file, with each `forall` written out.
const MOST_DECLARATIONS: usize = 100_000;

/// In the order in which they take effect, so that a file's own order does not matter.
const KEYWORDS: [&str; 13] = [
    "version",
    "use",
    "period",
    "stale",
    "tolerance",
    "domain",
    "field",
    "feature",
    "region",
    "relation",
    "formula",
    "group",
    "dependent",
];

/// A stretch of a file's text.
#[derive(Clone, Copy)]
struct Piece<'a> {
    whole: &'a str,
    span: Span,
}

struct Declaration<'a> {
    keyword: Piece<'a>,
    /// The names and domains of the `forall`s before it.
    quantifiers: Vec<(&'a str, Piece<'a>)>,
    rest: Piece<'a>,
}

impl<'a> Piece<'a> {
    fn text(self) -> &'a str {
        &self.whole[self.span.start as usize..self.span.end as usize]
    }

    /// The piece between two offsets, without the blanks around it.
    fn part(self, from: usize, to: usize) -> Self {
        let text = &self.text()[from..to];
        let start = self.span.start + (from + text.len() - text.trim_start().len()) as u32;
        Self { span: Span { start, end: start + text.trim().len() as u32, ..self.span }, ..self }
    }

    /// Takes a word off its front.
    fn word(&mut self) -> Self {
        let text = self.text();
        let end = text.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(text.len());
        let word = self.part(0, end);
        *self = self.part(end, text.len());
        word
    }

    /// Divides it at the first of these marks that is outside brackets and quotes.
    fn divide(self, marks: &[char]) -> Option<(Self, Self)> {
        let (mut depth, mut quoted) = (0, false);
        let at = self.text().find(|c: char| {
            quoted ^= c == '"';
            depth += if quoted { 0 } else { i32::from("([{".contains(c)) - i32::from(")]}".contains(c)) };
            depth == 0 && !quoted && marks.contains(&c)
        })?;
        Some((self.part(0, at), self.part(at + 1, self.text().len())))
    }

    fn definition(self, form: &str) -> Result<(Self, Self)> {
        let parts = self.divide(&['=', ':']).filter(|(name, _)| !name.text().is_empty());
        parts.ok_or_else(|| Diagnostic::error(format!("expected `{form}`")).at(self.span).into())
    }

    /// Its parts between commas, with or without braces or square brackets around all.
    fn items(self) -> Vec<Self> {
        let text = self.text();
        let is_enclosed =
            text.starts_with('{') && text.ends_with('}') || text.starts_with('[') && text.ends_with(']');
        if is_enclosed { self.part(1, text.len() - 1) } else { self }.separated()
    }

    fn separated(self) -> Vec<Self> {
        let (mut rest, mut items) = (self, Vec::new());
        while let Some((item, later)) = rest.divide(&[',']) {
            items.push(item);
            rest = later;
        }
        items.extend(Some(rest).filter(|last| !last.text().is_empty()));
        items
    }

    fn expr(self) -> Result<Expr> {
        Ok(parse_expr_at(self.span, self.whole, Dialect::Monitor)?)
    }

    /// As a name that is taken as it is, with or without quotes.
    fn label(self) -> &'a str {
        self.text().trim_matches('"')
    }

    fn fail<T>(self, message: impl Into<String>) -> Result<T> {
        Err(Diagnostic::error(message).at(self.span).into())
    }
}

/// The text with blanks for its comments, so that every place stays where it is.
fn uncommented(text: &str) -> String {
    let lines = text.split_inclusive(['\n', '\r']).map(|line| {
        let mut quoted = false;
        let start = line.char_indices().find(|&(at, c)| {
            quoted ^= c == '"';
            !quoted && (c == '#' || line[at..].starts_with("//"))
        });
        let (start, end) =
            (start.map_or(line.len(), |start| start.0), line.trim_end_matches(['\n', '\r']).len());
        format!("{}{}{}", &line[..start.min(end)], " ".repeat(end.saturating_sub(start)), &line[end..])
    });
    lines.collect::<String>().replace('\u{feff}', "   ")
}

fn declarations(file: Piece<'_>) -> Result<Vec<Declaration<'_>>> {
    let (mut pieces, mut start, mut margin) = (Vec::<Piece>::new(), 0, 0);
    for line in file.text().split_inclusive(['\n', '\r']) {
        let (piece, indent) = (file.part(start, start + line.len()), line.len() - line.trim_start().len());
        start += line.len();
        match pieces.last_mut() {
            _ if piece.text().is_empty() => {}
            Some(last) if indent > margin || piece.text().starts_with([')', ']', '}']) => {
                last.span.end = piece.span.end
            }
            _ => (margin, ()) = (indent, pieces.push(piece)),
        }
    }
    let each = pieces.into_iter().map(|mut rest| {
        let (mut keyword, mut quantifiers) = (rest.word(), Vec::new());
        while keyword.text() == "forall" && quantifiers.len() < 16 {
            let (name, word_in) = (rest.word(), rest.word());
            let Some((domain, later)) = rest.divide(&[':']).filter(|_| word_in.text() == "in") else {
                return keyword.fail("expected `forall NAME in DOMAIN:` and a declaration");
            };
            quantifiers.push((name.text(), domain));
            rest = later;
            keyword = rest.word();
        }
        if !KEYWORDS.contains(&keyword.text()) {
            let near = pars::nearest(keyword.text(), KEYWORDS).map(|near| format!("did you mean `{near}`?"));
            let hint = near.unwrap_or(
                "write a formula as `formula NAME: …`, and indent the lines that continue one".into(),
            );
            return Err(Diagnostic::error("a declaration cannot begin like this")
                .at(keyword.span)
                .hint(hint)
                .into());
        }
        if !quantifiers.is_empty() && !["field", "feature", "region", "relation"].contains(&keyword.text()) {
            return keyword.fail("only a field, a feature, a region or a relation can follow `forall` here");
        }
        Ok(Declaration { keyword, quantifiers, rest })
    });
    // A later version may have keywords that this one has not.
    let each: Vec<_> = each.collect();
    for version in each.iter().flatten().filter(|declaration| declaration.keyword.text() == "version") {
        if !version.rest.text().parse().is_ok_and(|version| (1..=VERSION).contains(&version)) {
            return version.rest.fail(format!("this release reads specs up to version {VERSION}"));
        }
    }
    let mut all = each.into_iter().collect::<Result<Vec<_>>>()?;
    all.sort_by_key(|declaration| KEYWORDS.iter().position(|keyword| *keyword == declaration.keyword.text()));
    Ok(all)
}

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
        let whole = uncommented(text);
        let declarations = declarations(Piece { whole: &whole, span }).map_err(|fault| self.error(*fault))?;
        // A mission that the file uses reads fields too.
        let (fields, declarations): (Vec<_>, Vec<_>) = declarations.into_iter().partition(|declaration| {
            declaration.keyword.text() == "field" && declaration.quantifiers.is_empty()
        });
        self.apply_all(&fields).map_err(|fault| self.error(*fault))?;
        for used in declarations.iter().filter(|declaration| declaration.keyword.text() == "use") {
            self.load_file(&Path::new(origin).with_file_name("").join(used.rest.label()), read)?;
        }
        self.apply_all(&declarations).map_err(|fault| self.error(*fault))
    }

    fn apply_all(&mut self, declarations: &[Declaration]) -> Result<()> {
        let (mut room, mut regions) = (MOST_DECLARATIONS, Vec::new());
        for declaration in declarations {
            self.each_binding(declaration, &mut Bound::new(), &mut room, &mut regions)?;
        }
        // A shape takes part in reasoning though no formula names it.
        for (name, place) in regions {
            self.compiler(&[]).named_region(&name, &place)?;
        }
        self.feed_attributes()
    }

    fn each_binding(
        &mut self,
        declaration: &Declaration,
        bound: &mut Bound,
        room: &mut usize,
        shaped: &mut Vec<(String, Expr)>,
    ) -> Result<()> {
        *room = room.saturating_sub(1);
        if *room == 0 {
            return declaration.keyword.fail(format!(
                "a file may have {MOST_DECLARATIONS} declarations, with each `forall` written out"
            ));
        }
        let Some((name, domain)) = declaration.quantifiers.get(bound.len()) else {
            return self.apply(declaration, bound, shaped);
        };
        for object in self.compiler(bound).domain(&domain.expr()?)? {
            bound.push((name.to_string(), object));
            self.each_binding(declaration, bound, room, shaped)?;
            bound.pop();
        }
        Ok(())
    }

    /// The name that a declaration gives, or takes from the log.
    fn name(&mut self, piece: Piece, bound: &Bound) -> Result<String> {
        let expr = piece.expr()?;
        match (&expr.kind, self.compiler(bound).name(&expr)?) {
            (ExprKind::Text(name), _) => Ok(name.clone()),
            (_, Some(name)) => Ok(name),
            _ => piece.fail("a name is needed here: put one that has spaces or signs in double quotes"),
        }
    }

    fn apply(
        &mut self,
        &Declaration { keyword, rest, .. }: &Declaration,
        bound: &Bound,
        shaped: &mut Vec<(String, Expr)>,
    ) -> Result<()> {
        let once =
            |is_first: bool, name: Piece| if is_first { Ok(()) } else { name.fail("this is declared twice") };
        match keyword.text() {
            setting @ ("period" | "stale" | "tolerance") => {
                let value = rest.divide(&['=', ':']).map_or(rest, |parts| parts.1);
                let number = self.compiler(bound).constant(&value.expr()?, setting != "tolerance")?;
                let duration = Duration::from_nanos((number * 1e6).round() as u64);
                match setting {
                    _ if number < 0.0 || setting == "period" && duration.is_zero() => {
                        return value.fail("this must be positive");
                    }
                    "period" => _ = self.options.period.get_or_insert(duration),
                    "stale" => _ = self.options.stale.get_or_insert(duration),
                    _ => _ = self.options.tolerance.get_or_insert(number),
                }
                Ok(())
            }
            "domain" => {
                let (name, members) = rest.definition("domain NAME = {a, b}")?;
                let objects = if members.text().starts_with("range(") {
                    self.compiler(bound).domain(&members.expr()?)?
                } else {
                    members
                        .items()
                        .into_iter()
                        .map(|member| self.compiler(bound).member(&member.expr()?))
                        .collect::<Result<_>>()?
                };
                once(!self.declared.domains.contains_key(name.text()), name)?;
                self.declared.domains.insert(name.text().into(), objects);
                Ok(())
            }
            "field" => {
                let (name, field) = rest.definition("field NAME = FIELD")?;
                let (feature, field) = (self.name(name, bound)?, self.name(field, bound)?);
                once(self.fields.rename(&feature, &field), name)
            }
            "feature" => {
                let (name, value) = rest.definition("feature NAME = EXPRESSION")?;
                let key = fields::key(&self.name(name, bound)?);
                once(!self.declared.features.contains_key(&key), name)?;
                self.declared.features.insert(key, (value.expr()?, bound.clone()));
                Ok(())
            }
            "region" => {
                let Some((piece, shape)) = rest.divide(&['=']) else {
                    for name in rest.items() {
                        let name = self.name(name, bound)?;
                        self.scene.declare(&name);
                    }
                    return Ok(());
                };
                let (name, shape) = (self.name(piece, bound)?, shape.expr()?);
                let key = fields::key(&name).to_lowercase();
                once(!self.declared.shapes.contains_key(&key), piece)?;
                self.declared.shapes.insert(key, (shape.clone(), bound.clone()));
                shaped.push((name, shape));
                Ok(())
            }
            "relation" => {
                rest.separated().into_iter().try_for_each(|relation| self.relate(&relation.expr()?, bound))
            }
            "formula" => {
                let (name, formula) = rest.definition("formula NAME: FORMULA")?;
                self.add_at(name.label(), formula.span, formula.whole, bound)
            }
            kind @ ("group" | "dependent") => {
                let mut rest = rest;
                if kind == "dependent" && rest.word().text() != "group" {
                    return keyword.fail("expected `dependent group NAME: a, b`");
                }
                let (name, members) = rest.definition("group NAME: a, b")?;
                let members: Vec<_> = members.items().into_iter().map(Piece::label).collect();
                self.join(name.label(), &members, kind == "dependent")
                    .map_err(|fault| fault.at(rest.span).into())
            }
            _ => Ok(()),
        }
    }

    fn relate(&mut self, relation: &Expr, bound: &Bound) -> Result<()> {
        let ExprKind::Relation(set, a, b) = &relation.kind else {
            return fail(relation, "expected a relation such as `DC(a, b)` or `{DC, EC}(a, b)`");
        };
        let (a, b) = (self.compiler(bound).region(a)?, self.compiler(bound).region(b)?);
        [a, b].into_iter().for_each(|region| self.scene.regions[region as usize].unheard_of = None);
        self.scene.restrict((a, b, *set)).or_else(|cause| fail(relation, cause))
    }

    /// Finds afresh which features and fields give the attributes of chronicles.
    fn feed_attributes(&mut self) -> Result<()> {
        if self.chronicles.is_empty() {
            return Ok(());
        }
        self.chronicles.unfeed();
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
