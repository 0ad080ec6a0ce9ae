//! Reads an overlay (`.ovl`), MissionLab's map. Points come out in the world's frame, in metres.

use geo::Coord;
use logos::Logos;
use pars::{Diagnostic, FileId, Span};

use crate::literal::Classes;
use crate::parsing::{Word, span, suggest, tokens};

#[derive(Debug)]
pub(crate) struct Overlay<'a> {
    pub area: Coord,
    /// In degrees.
    pub heading: f64,
    /// Objects and obstacles, in the order of the file.
    pub discs: Vec<Disc>,
    pub walls: Vec<Shape<'a>>,
    /// Boundaries, which are only drawn unless their names say otherwise.
    pub boundaries: Vec<Shape<'a>>,
    pub rooms: Vec<Shape<'a>>,
    pub doors: Vec<Shape<'a>>,
    pub hallways: Vec<Hallway<'a>>,
    /// Passage points.
    pub places: Vec<Shape<'a>>,
}

#[derive(Debug)]
pub(crate) struct Disc {
    pub centre: Coord,
    pub radius: f64,
    pub style: Style,
    pub class: Classes,
}

/// Named as the node library's `enum Style` has them. A container behaves as any fixed object does.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Style {
    Fixed,
    Movable,
    Obstacle,
}

#[derive(Debug)]
pub(crate) struct Shape<'a> {
    pub name: Word<'a>,
    pub points: Vec<Coord>,
}

#[derive(Debug)]
pub(crate) struct Hallway<'a> {
    pub ends: [Coord; 2],
    pub width: f64,
    pub extents: Shape<'a>,
}

#[derive(Clone, Copy, Debug, Logos)]
#[logos(skip r"[ \t\r\n\f\u{feff}\u{a0},:]+")]
#[logos(skip(r"--[^\n]*", allow_greedy = true))]
enum Token {
    #[regex(r"[A-Za-z_]([A-Za-z0-9_./]|-[A-Za-z0-9_./])*\*?")]
    Word,
    #[regex(r#""[^"\n]*""#)]
    Quoted,
    #[regex(r"[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]+)?")]
    Number,
    /// `1,5`: one number with a decimal comma, or two?
    #[regex(r"[+-]?[0-9]+,[0-9]+")]
    Ambiguous,
}

const KEYWORDS: &str = "MISSION-AREA ORIGIN HEADING SCENARIO SITE LOAD-MAP HEIGHTMAP SCALE SET GLOBAL_REF_POINT \
    CONTROL OBSTACLE WALL OBJECT ATTRACTOR BASKET ROOM DOOR HALLWAY PP BOUNDARY AA ATK BP OBJ GAP AXIS PL LDLC \
    WAYPOINT-FILE SP";

/// No coordinate or size is larger. UTM northings stay below it.
const MAX_NUMBER: f64 = 1e8;

pub(crate) fn read<'a>(
    text: &'a str,
    file: FileId,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Overlay<'a>, Diagnostic> {
    let word = |(start, token, end)| (token, Word { text: &text[start..end], span: span(file, start..end) });
    let tokens = tokens(text, span(file, 0..text.len())).map(|token| token.map(word));
    let mut rest = tokens.collect::<Result<Vec<_>, _>>()?;
    if let Some((_, word)) = rest.iter().find(|(token, _)| matches!(token, Token::Ambiguous)) {
        let error = Diagnostic::error(format!("`{}` may be one number or two", word.text)).at(word.span);
        return Err(error.hint("write a decimal point, or a blank between two numbers"));
    }
    if rest.is_empty() {
        return Err(Diagnostic::error("the overlay is empty").at(span(file, 0..0)));
    }
    rest.reverse();
    let overlay = Overlay { area: Coord { x: 1000.0, y: 1000.0 }, ..Overlay::open_field() };
    let mut reader =
        Reader { rest, last: span(file, 0..0), origin: Coord::zero(), grid: None, overlay, warnings };
    while !reader.rest.is_empty() {
        reader.feature()?;
    }
    Ok(reader.overlay)
}

impl<'a> Overlay<'a> {
    pub fn start_place(&self) -> Option<Coord> {
        let named = |place: &&Shape| place.name.text.eq_ignore_ascii_case("StartPlace");
        self.places.iter().find(named).map(|place| place.points[0])
    }

    /// The boundaries that have this word in their names.
    pub fn zones(&self, word: &str) -> impl Iterator<Item = &Shape<'a>> {
        self.boundaries.iter().filter(move |boundary| boundary.name.text.contains(word))
    }

    /// The world of a mission that has no overlay: nothing, and no borders.
    pub fn open_field() -> Self {
        Self {
            area: Coord::zero(),
            heading: 0.0,
            discs: Vec::new(),
            walls: Vec::new(),
            boundaries: Vec::new(),
            rooms: Vec::new(),
            doors: Vec::new(),
            hallways: Vec::new(),
            places: Vec::new(),
        }
    }
}

struct Reader<'a, 'w> {
    /// The tokens to come, last first.
    rest: Vec<(Token, Word<'a>)>,
    last: Span,
    origin: Coord,
    /// The UTM zone of the first such point, and whether it lies in the south. A map that crosses a border keeps them.
    grid: Option<(u8, bool)>,
    overlay: Overlay<'a>,
    warnings: &'w mut Vec<Diagnostic>,
}

impl<'a> Reader<'a, '_> {
    fn feature(&mut self) -> Result<(), Diagnostic> {
        let keyword = self.take("a keyword such as `WALL`", |token| matches!(token, Token::Word))?;
        match keyword.text.to_ascii_uppercase().as_str() {
            "MISSION-AREA" => self.overlay.area = Coord { x: self.size(1.0)?, y: self.size(1.0)? },
            "ORIGIN" => {
                self.origin = Coord::zero();
                self.origin = self.point()?;
            }
            "HEADING" => self.overlay.heading = self.number()?,
            "SCENARIO" | "SITE" | "LOAD-MAP" | "WAYPOINT-FILE" => drop(self.name()?),
            "HEIGHTMAP" => self.name().and_then(|_| self.skip_numbers(4))?,
            "SCALE" => self.skip_numbers(1)?,
            "SET" => self.expect("ZOOM-FACTOR").and_then(|()| self.skip_numbers(1))?,
            "GLOBAL_REF_POINT" => self.skip_numbers(2)?,
            "CONTROL" => self.expect("MEASURES")?,
            "OBSTACLE" => {
                let (centre, radius) = (self.point()?, self.size(0.0)?);
                self.optional_number()?;
                self.disc(centre, 2.0 * radius, Style::Obstacle, "black");
            }
            "OBJECT" => self.object()?,
            "ATTRACTOR" => self.stock_object(0.2, Style::Movable, "orange")?,
            "BASKET" => self.stock_object(0.4, Style::Fixed, "green")?,
            "WALL" => self.shape(2, true).map(|wall| self.overlay.walls.push(wall))?,
            "BOUNDARY" => self.shape(1, true).map(|line| self.overlay.boundaries.push(line))?,
            "ROOM" => self.shape(3, false).map(|room| self.overlay.rooms.push(room))?,
            "DOOR" => {
                let door = Shape { name: self.name()?, points: vec![self.point()?, self.point()?] };
                self.overlay.doors.push(door);
            }
            "HALLWAY" => self.hallway()?,
            "PP" => self.shape(1, true).map(|place| self.overlay.places.push(place))?,
            "AA" | "ATK" | "BP" | "OBJ" | "GAP" | "AXIS" | "PL" | "LDLC" | "LD/LC" => {
                drop(self.shape(1, true)?)
            }
            "SP" => {
                self.shape(1, true)?;
                let warning =
                    Diagnostic::warning("`SP` is ignored: MissionLab's simulator no longer reads it");
                self.warnings.push(warning.at(keyword.span).hint("robots start at `PP StartPlace x y`"));
            }
            _ => {
                let error = Diagnostic::error(format!("`{}` is no keyword of an overlay", keyword.text));
                return Err(suggest(error.at(keyword.span), keyword.text, KEYWORDS.split_whitespace()));
            }
        }
        Ok(())
    }

    fn disc(&mut self, centre: Coord, diameter: f64, style: Style, colour: &str) {
        self.overlay.discs.push(Disc {
            centre,
            radius: diameter / 2.0,
            style,
            class: Classes::of_colour(colour),
        });
    }

    fn object(&mut self) -> Result<(), Diagnostic> {
        let (centre, diameter) = (self.point()?, self.size(0.0)?);
        let style = if self.accept("MOVABLE") {
            Style::Movable
        } else if self.accept("FIXED") || self.accept("CONTAINER") {
            Style::Fixed
        } else {
            return Err(self.expected("`FIXED`, `MOVABLE` or `CONTAINER`"));
        };
        if KEYWORDS.split_whitespace().any(|keyword| self.next_is(keyword)) {
            return Err(self.expected("the object's colour"));
        }
        let colour = self.name()?;
        self.disc(centre, diameter, style, colour.text);
        Ok(())
    }

    fn stock_object(&mut self, diameter: f64, style: Style, colour: &str) -> Result<(), Diagnostic> {
        let centre = self.point()?;
        let diameter = if self.numbers_ahead(1) { self.size(0.0)? } else { diameter };
        self.disc(centre, diameter, style, colour);
        Ok(())
    }

    fn hallway(&mut self) -> Result<(), Diagnostic> {
        let name = self.name()?;
        self.expect("CENTERLINE")?;
        let line = self.points(2)?;
        self.expect("WIDTH")?;
        let width = self.size(0.0)?;
        self.expect("EXTENTS")?;
        let extents = Shape { name, points: self.points(3)? };
        self.overlay.hallways.push(Hallway { ends: [line[0], line[line.len() - 1]], width, extents });
        Ok(())
    }

    /// A name and at least so many points, then perhaps one number that is only drawn.
    fn shape(&mut self, least: usize, sized: bool) -> Result<Shape<'a>, Diagnostic> {
        let shape = Shape { name: self.name()?, points: self.points(least)? };
        if self.optional_number()?.is_some() && !sized {
            return Err(Diagnostic::error("this point lacks its y").at(self.last));
        }
        Ok(shape)
    }

    fn points(&mut self, least: usize) -> Result<Vec<Coord>, Diagnostic> {
        let mut points = Vec::new();
        while points.len() < least || self.numbers_ahead(2) || self.next_is("UTM") {
            points.push(self.point()?);
        }
        Ok(points)
    }

    fn point(&mut self) -> Result<Coord, Diagnostic> {
        if !self.accept("UTM") {
            return Ok(Coord { x: self.number()?, y: self.number()? } + self.origin);
        }
        let order = if self.next_is("LON") { ["LON", "LAT"] } else { ["LAT", "LON"] };
        let [first, second] = order.map(|keyword| self.expect(keyword).and_then(|()| self.number()));
        let (first, second) = (first?, second?);
        let (latitude, longitude) = if order[0] == "LAT" { (first, second) } else { (second, first) };
        if !(-80.0..=84.0).contains(&latitude) || !(-180.0..=180.0).contains(&longitude) {
            return Err(Diagnostic::error("this place is outside the UTM grid").at(self.last));
        }
        let (zone, is_south) =
            *self.grid.get_or_insert((utm::lat_lon_to_zone_number(latitude, longitude), latitude < 0.0));
        let (northing, easting, _) = utm::to_utm_wgs84(latitude, longitude, zone);
        // The `utm` crate adds the false northing of the south to points on the equator too.
        let northing = northing + 1e7 * (f64::from(is_south) - f64::from(latitude <= 0.0));
        Ok(Coord { x: easting, y: northing } - self.origin)
    }

    fn name(&mut self) -> Result<Word<'a>, Diagnostic> {
        let word = self.take("a name", |token| matches!(token, Token::Word | Token::Quoted))?;
        Ok(Word { text: word.text.trim_matches('"').trim_end_matches('*'), ..word })
    }

    fn number(&mut self) -> Result<f64, Diagnostic> {
        let word = self.take("a number", |token| matches!(token, Token::Number))?;
        let value = word.text.parse().ok().filter(|value: &f64| value.abs() <= MAX_NUMBER);
        value
            .ok_or_else(|| Diagnostic::error(format!("a number may be at most {MAX_NUMBER:e}")).at(word.span))
    }

    fn size(&mut self, least: f64) -> Result<f64, Diagnostic> {
        let size = Some(self.number()?).filter(|size| *size >= least);
        size.ok_or_else(|| Diagnostic::error(format!("this size must be at least {least}")).at(self.last))
    }

    fn optional_number(&mut self) -> Result<Option<f64>, Diagnostic> {
        self.numbers_ahead(1).then(|| self.number()).transpose()
    }

    fn skip_numbers(&mut self, count: usize) -> Result<(), Diagnostic> {
        (0..count).try_for_each(|_| self.number().map(drop))
    }

    fn numbers_ahead(&self, count: usize) -> bool {
        let ahead = self.rest.iter().rev().take(count);
        ahead.filter(|(token, _)| matches!(token, Token::Number)).count() == count
    }

    fn next_is(&self, keyword: &str) -> bool {
        self.rest.last().is_some_and(|(_, word)| word.text.eq_ignore_ascii_case(keyword))
    }

    fn accept(&mut self, keyword: &str) -> bool {
        self.next_is(keyword) && self.take(keyword, |_| true).is_ok()
    }

    fn expect(&mut self, keyword: &str) -> Result<(), Diagnostic> {
        if self.accept(keyword) { Ok(()) } else { Err(self.expected(&format!("`{keyword}`"))) }
    }

    fn take(&mut self, expected: &str, fits: fn(Token) -> bool) -> Result<Word<'a>, Diagnostic> {
        let (_, word) = self.rest.pop_if(|(token, _)| fits(*token)).ok_or_else(|| self.expected(expected))?;
        self.last = word.span;
        Ok(word)
    }

    fn expected(&self, what: &str) -> Diagnostic {
        match self.rest.last() {
            Some((_, found)) => {
                Diagnostic::error(format!("expected {what}, found `{}`", found.text)).at(found.span)
            }
            None => Diagnostic::error(format!("the overlay is cut off: expected {what}")).at(self.last),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn overlay(text: &str) -> Result<Overlay<'_>, String> {
        read(text, FileId(0), &mut Vec::new()).map_err(|error| error.message)
    }

    #[test]
    fn the_origin_is_added_and_an_odd_number_is_a_size() {
        let text = "origin 1 2 Control Measures: wall \"w*\" 0 0\n3, 4 2.5--high\nOBSTACLE 1 1 2 OBJECT 0 0 2 Movable Red";
        let map = overlay(text).unwrap();
        assert_eq!(map.walls[0].name.text, "w");
        assert_eq!(map.walls[0].points, [Coord { x: 1.0, y: 2.0 }, Coord { x: 4.0, y: 6.0 }]);
        assert_eq!((map.discs[0].radius, map.discs[1].radius), (2.0, 1.0));
        assert_eq!((map.discs[1].style, map.discs[1].class), (Style::Movable, Classes(2)));
    }

    /// On a zone's central meridian, a degree of latitude at the equator is 110,574 m times the scale 0.9996.
    #[test]
    fn utm_points_have_the_origin_subtracted() {
        let map = overlay("ORIGIN UTM LAT 0 LON 3 PP a UTM LON 3 LAT 0.001 0.5").unwrap();
        let place = map.places[0].points[0];
        assert!(place.x.abs() < 1e-3 && (place.y - 110.574 * 0.9996).abs() < 0.01, "{place:?}");
    }

    #[test]
    fn a_map_may_cross_the_equator_and_the_edge_of_a_zone() {
        let map = overlay("ORIGIN UTM LAT -0.001 LON 5.999 PP a UTM LAT 0.001 LON 6.001 0.5").unwrap();
        let place = map.places[0].points[0];
        // Three degrees from its meridian, a zone's scale is 1.00098.
        assert!(
            (place.x / 222.639 - 1.00098).abs() < 1e-4 && (place.y / 221.149 - 1.00098).abs() < 1e-4,
            "{place:?}"
        );
    }

    #[test]
    fn errors_name_the_cause() {
        for (text, cause) in [
            ("WALL w 0 0 1", "cut off"),
            ("OBSTACLE 1,5 2 1", "one number or two"),
            ("OBSTACLE 1 2 -1", "at least 0"),
            ("OBJECT 1 2 1 Fixed OBJECT 1 2 1 Fixed red", "colour"),
            ("ROOM r 0 0 1 0 1 1 0", "lacks its y"),
            ("WAL w 0 0 1 1", "no keyword"),
            ("-- nothing", "empty"),
        ] {
            assert!(overlay(text).unwrap_err().contains(cause), "{text}");
        }
    }
}
