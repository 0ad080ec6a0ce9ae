//! Which fields an expression reads. Each function also says whether the expression reads nothing else, such as the
//! time, so that it keeps its value for as long as those fields do.

use super::fields::NeedId;
use super::scene::{RegionId, Scene};
use super::term::{Datum, Real, Test};

type Visit<'a> = &'a mut dyn FnMut(NeedId);

/// Whether `visit` gives true for all items. Unlike `all`, it visits every one.
fn every<T>(items: impl IntoIterator<Item = T>, visit: impl FnMut(T) -> bool) -> bool {
    items.into_iter().map(visit).filter(|is_steady| !is_steady).count() == 0
}

fn one(need: NeedId, visit: Visit) -> bool {
    visit(need);
    true
}

fn region(region: RegionId, scene: &Scene, visit: Visit) -> bool {
    let figure = scene.regions[region as usize].figure.as_ref();
    figure.is_some_and(|figure| every(&figure.numbers, |number| number.visit_needs(scene, visit)))
}

impl Real {
    pub(super) fn visit_needs(&self, scene: &Scene, visit: Visit) -> bool {
        match self {
            Self::Constant(_) | Self::Index(_) => true,
            Self::Field(need) | Self::Height(need) | Self::Fold(_, _, need) | Self::Length(need) => {
                one(*need, visit)
            }
            Self::Unary(_, x) | Self::OneIfZero(x) => x.visit_needs(scene, visit),
            Self::Binary(_, operands) => every(&**operands, |x| x.visit_needs(scene, visit)),
            Self::Clamp(operands, _) => every(&**operands, |x| x.visit_needs(scene, visit)),
            Self::If(test, arms) => {
                test.visit_needs(scene, visit) & every(&**arms, |x| x.visit_needs(scene, visit))
            }
            Self::Distance(point, to) => {
                every(&**point, |x| x.visit_needs(scene, visit)) & region(*to, scene, visit)
            }
            Self::Reduce(own) => {
                one(own.over.list, visit)
                    & own.filter.visit_needs(scene, visit)
                    & own.item.visit_needs(scene, visit)
            }
            Self::Separation(a, b) => region(*a, scene, visit) & region(*b, scene, visit),
            Self::Time => false,
        }
    }
}

impl Test {
    pub(super) fn visit_needs(&self, scene: &Scene, visit: Visit) -> bool {
        match self {
            Self::Constant(_) => true,
            Self::Field(need) | Self::Has(need, _) => one(*need, visit),
            Self::Less(sides) | Self::AtMost(sides) | Self::Equal(sides) => {
                every(sides, |x| x.visit_needs(scene, visit))
            }
            Self::IsUnknown(x) => x.visit_needs(scene, visit),
            Self::Same(sides) => every(&**sides, |side| side.visit_needs(scene, visit)),
            Self::Not(inner) => inner.visit_needs(scene, visit),
            Self::All(tests) | Self::Any(tests) | Self::Compatible(tests) => {
                every(tests, |test| test.visit_needs(scene, visit))
            }
            Self::ForAll(over, test) => one(over.list, visit) & test.visit_needs(scene, visit),
            // A sample may also state a relation.
            Self::Related(_, a, b) => {
                every([a, b], |own| region(*own, scene, visit));
                false
            }
            Self::Recognised(..) => false,
        }
    }
}

impl Datum {
    fn visit_needs(&self, scene: &Scene, visit: Visit) -> bool {
        match self {
            Self::Field(need) => one(*need, visit),
            Self::Word(_) => true,
            Self::Real(real) => real.visit_needs(scene, visit),
            Self::Test(test) => test.visit_needs(scene, visit),
            Self::If(test, arms) => {
                test.visit_needs(scene, visit) & every(&**arms, |arm| arm.visit_needs(scene, visit))
            }
        }
    }
}
