//! A start or a goal as a user types it: `x,y` or `x,y,heading`.

use std::f64::consts::TAU;

use vipars_base::format::exact;
use vipars_engine::Error;

/// No map reaches further from its origin than this many metres.
const FARTHEST: f64 = 1e8;

/// A pose as PARS text, with its units.
#[derive(Debug, PartialEq)]
pub(super) struct Pose {
    pub x: String,
    pub y: String,
    pub heading: String,
    /// Whether the heading was given, and is not just taken to be 0.
    pub has_heading: bool,
}

/// A number and the unit after it, which is one of `units`, or else the first of them.
fn quantity<'u>(text: &str, units: &[&'u str]) -> Option<(f64, &'u str)> {
    let text = text.trim().to_lowercase().replace('°', "deg").replace('−', "-");
    let numeral = text.trim_end_matches(char::is_alphabetic);
    let unit = units.iter().find(|unit| [**unit, ""].contains(&&text[numeral.len()..]))?;
    numeral.trim().parse().ok().filter(|x: &f64| x.abs() <= FARTHEST).map(|x| (x, *unit))
}

impl Pose {
    /// Reads the value of a flag.
    pub fn parse(flag: &str, text: &str) -> Result<Self, Error> {
        let refuse = |cause: &str| Error::new(format!("cannot read `{flag} {text}`: {cause}"));
        let form = "write x,y or x,y,heading with decimal points, as in 3.5,8 or 3.5,8,90deg";
        let bare = text.trim().trim_start_matches(['(', '[']).trim_end_matches([')', ']']);
        let parts: Vec<_> = match bare.contains([',', ';']) {
            true => bare.split(if bare.contains(';') { ';' } else { ',' }).collect(),
            false => bare.split_whitespace().collect(),
        };
        let (&[x, y] | &[x, y, _]) = &parts[..] else { return Err(refuse(form)) };
        let length = |text| quantity(text, &["m", "cm", "mm"]).ok_or_else(|| refuse(form));
        let written = parts.get(2).copied().unwrap_or("0");
        let heading = quantity(written, &["rad", "deg"]).ok_or_else(|| refuse(form))?;
        if heading.0.abs() > TAU + 0.02 && heading.1 == "rad" && !written.to_lowercase().contains("rad") {
            return Err(refuse(&format!(
                "a bare heading is in radians; for degrees write {}deg",
                written.trim()
            )));
        }
        let [x, y, heading] =
            [length(x)?, length(y)?, heading].map(|(x, unit)| format!("{} {unit}", exact(x)));
        Ok(Self { x, y, heading, has_heading: parts.len() == 3 })
    }

    pub fn of([x, y, heading]: [f64; 3]) -> Self {
        Self {
            x: format!("{} m", exact(x)),
            y: format!("{} m", exact(y)),
            heading: format!("{} rad", exact(heading)),
            has_heading: true,
        }
    }

    pub fn point(&self) -> String {
        format!("({}, {})", self.x, self.y)
    }

    pub fn whole(&self) -> String {
        format!("({}, {}, {})", self.x, self.y, self.heading)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pose_is_read_as_people_type_it() {
        let read =
            |text| Pose::parse("--goal", text).map(|pose| pose.whole()).map_err(|error| error.to_string());
        for text in
            ["3,-8.5", " 3 , -8.5 , 0 ", "(3, -8.5)", "[3,-8.5,0]", "3;-8.5", "3 -8.5", "3m,−8.5M,0rad"]
        {
            assert_eq!(read(text).unwrap(), "(3 m, -8.5 m, 0 rad)", "{text}");
        }
        assert_eq!(read("30cm,1e1,90°").unwrap(), "(30 cm, 10 m, 90 deg)");
        assert!(read("3,8,90").unwrap_err().contains("for degrees write 90deg"));
        for text in ["", "3", "3,5;8,5", "3,8,0,1", "3,nan", "3,8,90s", "1e300,0", "3,8)\nset x = (1"] {
            assert!(read(text).unwrap_err().contains("write x,y"), "{text}");
        }
    }
}
