//! The text of a port as a number, a Boolean or a vector, as BehaviorTree.CPP converts it.

use crate::catalogue::{PortType, Status};

pub(crate) fn number(text: &str) -> Option<f64> {
    text.trim().parse().ok().filter(|x: &f64| x.is_finite())
}

/// A Boolean in words.
pub(crate) fn truth(text: &str) -> Option<bool> {
    match text {
        "true" | "True" | "TRUE" => Some(true),
        "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// A Boolean in words or as a digit.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    truth(text).or(matches!(text, "0" | "1").then_some(text == "1"))
}

/// Two or more numbers, with semicolons between them; or a pose as Nav2 writes it.
pub(crate) fn vector(text: &str) -> Option<Vec<f64>> {
    let numbers = text.split(';').map(number).collect::<Option<Vec<_>>>();
    numbers.filter(|numbers| numbers.len() > 1).or_else(|| stamped_pose(text))
}

/// The (x, y, heading) of `stamp;map;x;y;z;qx;qy;qz;qw`. A pose in another frame is left as text.
fn stamped_pose(text: &str) -> Option<Vec<f64>> {
    let parts: Vec<_> = text.split(';').collect();
    let [stamp, frame, rest @ ..] = &parts[..] else { return None };
    number(stamp).filter(|_| frame.trim() == "map")?;
    let &[x, y, _, qx, qy, qz, qw] = &rest.iter().map(|part| number(part)).collect::<Option<Vec<_>>>()?[..]
    else {
        return None;
    };
    let turn = vipars_base::operator::Binary::Atan2;
    Some(vec![x, y, turn.apply(2.0 * (qw * qz + qx * qy), qw * qw + qx * qx - qy * qy - qz * qz)])
}

/// A number as an operand in PARS.
pub(crate) fn write_number(x: f64) -> String {
    let digits =
        if x == 0.0 || (1e-5..1e15).contains(&x.abs()) { format!("{}", x + 0.0) } else { format!("{x:e}") };
    if x < 0.0 { format!("({digits})") } else { digits }
}

/// What a literal should have been, unless it suits a port of this type.
pub(crate) fn mismatch(text: &str, ty: PortType) -> Option<&'static str> {
    let (suits, wanted) = match ty {
        PortType::Integer => (number(text).is_some_and(|x| x.fract() == 0.0), "a whole number"),
        PortType::Real => (number(text).is_some(), "a number"),
        PortType::Boolean | PortType::Flag => (boolean(text).is_some(), "`true` or `false`"),
        PortType::Status => (Status::parse(text).is_some(), "`SUCCESS`, `FAILURE`, `RUNNING` or `SKIPPED`"),
        _ => return None,
    };
    (!suits).then_some(wanted)
}
