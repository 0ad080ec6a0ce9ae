//! The parts of a region as the things that a costmap marks: each disc, rectangle and polygon is one.

use vipars_navigation::{self as navigation, Thing};
use vipars_space::DrawShape;

use super::call::Reader;
use crate::expr::{Machine, Num, Value, graph, region};

/// A thing without its numbers, which are whether it is there and then its coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) enum Outline {
    Disc,
    Rect,
    /// With the number of its corners.
    Polygon(usize),
}

impl Outline {
    pub(super) fn read<'a>(self, reader: &mut Reader<'a>) -> Thing<'a> {
        let present = reader.real() > 0.0;
        let outline = match self {
            Self::Disc => navigation::Outline::Disc { centre: reader.array(), radius: reader.real() },
            Self::Rect => navigation::Outline::Rect { corner: reader.array(), opposite: reader.array() },
            Self::Polygon(corners) => navigation::Outline::Polygon(reader.rows(corners)),
        };
        Thing { present, outline }
    }
}

#[derive(Default)]
pub(super) struct Things {
    pub outlines: Vec<Outline>,
    pub numbers: Vec<Num>,
}

impl Things {
    /// A run knows a thing by its place among these. So a part that is absent keeps its place, and the things are the
    /// same whether or not the conditions in the region are known.
    pub(super) fn of(m: &Machine, region: &Value) -> Result<Self, String> {
        let mut things = Self::default();
        for part in region::parts_with_absent(m, region) {
            match &part.outline {
                graph::Outline::Disc => things.add(Outline::Disc, part.present, part.numbers),
                graph::Outline::Rect => things.add(Outline::Rect, part.present, part.numbers),
                graph::Outline::Polygon(ring_ends) if ring_ends.len() == 1 => {
                    things.add(Outline::Polygon(ring_ends[0]), part.present, part.numbers)
                }
                graph::Outline::Polygon(_) => return Err(HOLES.into()),
                graph::Outline::Fixed(shape) => {
                    shape.drawings().try_for_each(|drawing| things.add_fixed(drawing, part.present))?
                }
            }
        }
        Ok(things)
    }

    fn add(&mut self, outline: Outline, present: Num, numbers: impl IntoIterator<Item = Num>) {
        self.outlines.push(outline);
        self.numbers.extend(std::iter::once(present).chain(numbers));
    }

    fn add_fixed(&mut self, drawing: DrawShape, present: Num) -> Result<(), String> {
        match drawing {
            DrawShape::Disc { centre: [x, y], radius } => {
                self.add(Outline::Disc, present, [x, y, radius].map(Num::Known))
            }
            DrawShape::Rings(rings) => {
                let [ring] = &rings[..] else { return Err(HOLES.into()) };
                self.add(
                    Outline::Polygon(ring.len()),
                    present,
                    ring.as_flattened().iter().map(|&x| Num::Known(x)),
                );
            }
            DrawShape::Map(_) => {
                return Err("`unmapped` may hold discs, rectangles and polygons, but no map".into());
            }
        }
        Ok(())
    }
}

const HOLES: &str = "a polygon in `unmapped` may have no hole; give each of its walls by itself";
