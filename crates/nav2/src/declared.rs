//! The params that the library declares for Nav2. Its files are the one source of their names, types and units.

use std::collections::BTreeMap;

use pars::syntax::{self, Declaration, Expr, ExprKind, Unit};
use pars::{FileId, Loader, Source};
use vipars_base::format;

/// The library files whose params a parameter file can set.
const FILES: [&str; 8] = [
    "nav2_servers.pars",
    "nav2_costmaps.pars",
    "nav2_monitor.pars",
    "nav2_rpp.pars",
    "nav2_dwb.pars",
    "nav2_mppi.pars",
    "nav2_shim.pars",
    "nav2_amcl.pars",
];

/// PARS has no infinity. No distance, speed or time of a robot comes near this.
const UNBOUNDED: f64 = 1e6;

/// What a param holds. Units are SI.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Shape {
    Boolean,
    Real(Option<Unit>),
    Vector(Vec<Option<Unit>>),
    List,
    /// The enum's name, and the variant that is the default.
    Enum(String, String),
}

pub(crate) struct Declared {
    shapes: BTreeMap<String, Shape>,
    enums: BTreeMap<String, Vec<String>>,
}

impl Declared {
    pub fn load(library: &dyn Loader) -> Result<Self, String> {
        let mut declared = Self { shapes: BTreeMap::new(), enums: BTreeMap::new() };
        for name in FILES {
            let source = library.load(Source::BUILT_IN, name)?;
            for declaration in syntax::parse_file(FileId::default(), &source.text).0.declarations() {
                match declaration {
                    Declaration::Param(name, default) => {
                        declared.shapes.insert(name.text.clone(), declared.shape_of(default));
                    }
                    Declaration::Enum(name, variants) => {
                        let variants = variants.iter().map(|variant| variant.text.clone());
                        declared.enums.insert(name.text.clone(), variants.collect());
                    }
                    _ => {}
                }
            }
        }
        Ok(declared)
    }

    pub fn get(&self, name: &str) -> Option<&Shape> {
        self.shapes.get(name)
    }

    /// What is left of each param's name that starts with `prefix` and an underscore.
    pub fn keys<'a>(&'a self, prefix: &str) -> impl Iterator<Item = &'a str> {
        self.shapes.keys().filter_map(move |name| name.strip_prefix(prefix)?.strip_prefix('_'))
    }

    pub fn variants(&self, name: &str) -> &[String] {
        self.enums.get(name).map_or(&[], Vec::as_slice)
    }

    fn shape_of(&self, default: &Expr) -> Shape {
        let unit = |part: &Expr| if let Shape::Real(unit) = self.shape_of(part) { unit } else { None };
        match &default.kind {
            ExprKind::Bool(_) | ExprKind::Not(_) => Shape::Boolean,
            ExprKind::Number(number) => Shape::Real(number.unit.and_then(Unit::si)),
            ExprKind::Vector(parts) => Shape::Vector(parts.iter().map(unit).collect()),
            ExprKind::List(_) => Shape::List,
            ExprKind::Field(name, variant) => Shape::Enum(name.to_string(), variant.text.clone()),
            ExprKind::Name(other) => self.get(other).cloned().unwrap_or(Shape::Real(None)),
            ExprKind::Negate(first) | ExprKind::Binary(_, first, _) => self.shape_of(first),
            ExprKind::Call(_, arguments) => Shape::Real(arguments.first().and_then(unit)),
            _ => Shape::Real(None),
        }
    }
}

/// A number as PARS text.
pub(crate) fn quantity(number: f64, unit: Option<Unit>) -> String {
    let number = format::exact(if number.is_finite() { number } else { UNBOUNDED.copysign(number) });
    unit.map_or_else(|| number.clone(), |unit| format!("{number} {}", unit.symbol()))
}
