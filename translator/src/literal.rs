//! The literals on links: C++ initialisers, and MissionLab's named constants.

use pars::Diagnostic;
pub(crate) use vipars_base::format::exact as number;

use crate::parsing::{Word, suggest};

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Literal {
    /// An integer, which is also how a Boolean, a named constant or a mask is written.
    Number(f64),
    Vector(f64, f64),
    Text(String),
}

/// The colours, which are the classes of objects, in the order of their bits, each with its names.
const CLASSES: [(&str, &str); 11] = [
    (
        "orange",
        "Mine Mines Can Cans Biohazard Biological_Agent Biological_Agents Victim Victims Hostage Hostages",
    ),
    ("red", "Enemy Enemies Enemy_Robot Enemy_Robots Red_Robot Red_Marker Red_Flag Red_Flags Biohazard_Sign"),
    ("purple", "Flag Flags Possible_Victim Possible_Victims"),
    (
        "green",
        "EOD_Area EOD_Areas Basket Baskets Illegal_Weapons Green_Robot Green_Marker Chemical_Agent \
         Chemical_Agents Biohazard_Container",
    ),
    ("black", "Rock Rocks Safe_Material"),
    ("darkseagreen", "Trees_and_Shrubs Tree_or_Shrub"),
    ("white", "Home_Base Start_Place StartPlace"),
    ("brown", "Possible_Biohazard Unknown_Object Unknown_Objects"),
    (
        "lightblue",
        "Hiding_Place Hiding_Places Blue_Marker Possible_Hostage Possible_Hostages Radioactive_Material \
         Radioactive_Materials",
    ),
    ("yellow", "Yellow_Robot Yellow_Marker Banana"),
    ("blue", "Friendly_Robot Friendly_Robots Blue_Robot"),
];

/// The other constants, by value. One old mission spells `Danger` and `Safe` in lower case.
const SYMBOLS: [(i64, &str); 10] = [
    (-1, "AnyObject"),
    (0, "false FALSE Right NO_Email NO_Image DEFAULT_MAP Comm_Recovery CHECK_WON_CNP_TASK"),
    (
        1,
        "true TRUE Left ENTER_UNMARKED_ONLY DETECT_UNMARKED_ONLY Send_Email Attach_Image USE_NEW_MAP Comm_Preserve \
         UXV CHECK_SPECIFIC_CNP_TASK",
    ),
    (2, "Both Both_Left_and_Right ENTER_ANY DETECT_ANY Internalized_Plan UGV"),
    (3, "Facing UUV"),
    (4, "Opposite USV"),
    (5, "UAV"),
    (97, "Abort"),
    (100, "Danger danger"),
    (115, "Safe safe"),
];

fn symbols() -> impl Iterator<Item = (&'static str, i64)> {
    let classes = CLASSES.iter().enumerate().map(|(bit, (_, names))| (1 << bit, *names));
    classes.chain(SYMBOLS).flat_map(|(value, names)| names.split_whitespace().map(move |name| (name, value)))
}

/// A set of object classes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Classes(pub u16);

impl Classes {
    pub const ALL: Self = Self((1 << CLASSES.len()) - 1);

    pub fn from_mask(mask: f64) -> Self {
        Self((mask as i64 & i64::from(Self::ALL.0)) as u16)
    }

    /// The class of a colour. One that MissionLab does not list counts as blue.
    pub fn of_colour(colour: &str) -> Self {
        let bit = CLASSES.iter().position(|(known, _)| known.eq_ignore_ascii_case(colour.trim()));
        Self(1 << bit.unwrap_or(CLASSES.len() - 1))
    }

    /// The members as PARS values, lowest bit first.
    pub fn colours(self) -> impl Iterator<Item = String> {
        let members = CLASSES.iter().enumerate().filter(move |(bit, _)| self.0 >> bit & 1 == 1);
        members.map(|(_, (colour, _))| format!("Colour.{colour}"))
    }
}

impl Literal {
    pub fn read(word: Word) -> Result<Self, Diagnostic> {
        let error = |message: &str| Diagnostic::error(message).at(word.span);
        let text = word.text.trim();
        if let Some(rest) = text.strip_prefix('"') {
            let inner = rest.strip_suffix('"').ok_or_else(|| error("this string has no closing `\"`"))?;
            return Ok(Self::Text(inner.to_owned()));
        }
        let parts = text.split(',').map(|part| scalar(part.trim(), word)).collect::<Result<Vec<_>, _>>()?;
        match parts[..] {
            [number] => Ok(Self::Number(number)),
            [x, y] | [x, y, 0.0] => Ok(Self::Vector(x, y)),
            [_, _, _] => Err(error("a vector with a third component is not supported")),
            _ => Err(error("a vector has two components")),
        }
    }

    pub fn kind(&self) -> &'static str {
        match self {
            Self::Number(_) => "a number",
            Self::Vector(..) => "a vector",
            Self::Text(_) => "a string",
        }
    }
}

fn scalar(text: &str, word: Word) -> Result<f64, Diagnostic> {
    let terms = text.split('|').map(|term| term_value(term.trim(), word)).collect::<Result<Vec<_>, _>>()?;
    match terms[..] {
        [only] => Ok(only),
        _ if terms.iter().all(|term| term.fract() == 0.0) => {
            Ok(terms.iter().fold(0, |mask, &term| mask | term as i64) as f64)
        }
        _ => Err(Diagnostic::error("`|` joins only whole numbers and classes").at(word.span)),
    }
}

fn term_value(text: &str, word: Word) -> Result<f64, Diagnostic> {
    let error = |message: String| Diagnostic::error(message).at(word.span);
    if text.is_empty() {
        return Err(error("this literal lacks a value".to_owned()));
    }
    if text.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_') {
        return symbols().find(|(name, _)| *name == text).map(|(_, value)| value as f64).ok_or_else(|| {
            suggest(
                error(format!("`{text}` is neither a number nor a known symbol")),
                text,
                symbols().map(|s| s.0),
            )
        });
    }
    let whole = |digits: &str, radix| i64::from_str_radix(digits, radix).ok().map(|value| value as f64);
    let value = match text.strip_prefix('0') {
        Some(rest) if rest.starts_with(['x', 'X']) => whole(&rest[1..], 16),
        Some(rest) if !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_digit()) => whole(rest, 8),
        _ => text.strip_suffix(['f', 'F']).unwrap_or(text).parse().ok(),
    };
    value.filter(|value: &f64| value.is_finite()).ok_or_else(|| error(format!("`{text}` is not a number")))
}

/// A point as PARS text.
pub(crate) fn point(x: f64, y: f64) -> String {
    format!("({}, {})", number(x), number(y))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Result<Literal, String> {
        Literal::read(Word { text, span: pars::Span::default() }).map_err(|error| error.message)
    }

    #[test]
    fn reads_every_form() {
        assert_eq!(read(" 12.0, 4"), Ok(Literal::Vector(12.0, 4.0)));
        assert_eq!(read("1,1,0"), Ok(Literal::Vector(1.0, 1.0)));
        assert_eq!(read(r#" "a, b | c" "#), Ok(Literal::Text("a, b | c".to_owned())));
        for (text, value) in
            [("Rocks | Trees_and_Shrubs", 48.0), ("TRUE", 1.0), ("danger", 100.0), ("010", 8.0)]
        {
            assert_eq!(read(text), Ok(Literal::Number(value)), "{text}");
        }
        for (text, value) in [("0x40", 64.0), ("-.5f", -0.5), ("1e3", 1000.0), ("0.03", 0.03), ("0", 0.0)] {
            assert_eq!(read(text), Ok(Literal::Number(value)), "{text}");
        }
    }

    #[test]
    fn refuses_what_is_no_value() {
        for text in ["", "1,", "1e999", "-inf", "nan", "1.0/3", "Minez", "1,2,3", "\"open", "0.5 | 1"] {
            assert!(read(text).is_err(), "{text}");
        }
    }

    #[test]
    fn a_colour_is_a_class() {
        assert_eq!(Classes::of_colour("DarkSeaGreen"), Classes(32));
        assert_eq!(Classes::of_colour("pink"), Classes(1024));
        assert_eq!(Classes::from_mask(-1.0), Classes::ALL);
        assert_eq!(Classes::from_mask(3.0).colours().collect::<Vec<_>>(), ["Colour.orange", "Colour.red"]);
    }
}
