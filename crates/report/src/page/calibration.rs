//! The page of `calibrate`: the fitted dimensions, the noise, and which of them the logs do not determine.

use maud::{Markup, html};
use vipars_analysis::evidence::Calibration;

use super::frame::{self, Page, Section, capitalised, prose};
use super::table::Cell;
use super::{Origin, assumptions};
use crate::calibration::{CAVEAT, HEAD, accuracy, basis, dimensions, noise};

/// Rows that begin with a name. One that is short gets empty cells.
fn table(head: &[&str], rows: &[Vec<String>]) -> Markup {
    let cells = |row: &Vec<String>| {
        let figures = (1..head.len()).map(|column| Cell::figure(row.get(column).map_or("", String::as_str)));
        [Cell::name(&row[0]).class("title")].into_iter().chain(figures).collect()
    };
    let names: Vec<_> = head.iter().map(|name| capitalised(name)).collect();
    super::table::table(None, &names, rows.iter().map(cells))
}

/// The page of `vipars calibrate --report`, as HTML. The files of `origin` are the logs.
pub fn page(origin: &Origin, calibration: &Calibration) -> String {
    let word = if calibration.unidentified.is_empty() { "Calibrated" } else { "Calibrated in part" };
    let banner =
        frame::banner(None, word, &accuracy(calibration), frame::caveat(CAVEAT, &calibration.warnings));
    let fitted = html! {
        p.lead { (basis(calibration)) "." }
        (table(&[&["dimension"], &HEAD[1..], &["note"]].concat(), &dimensions(calibration)))
    };
    let deviations = html! {
        p.lead { "Slip is given after 1 m or 1 rad, and grows with the square root of the distance or the turn." }
        (table(&["noise", "standard deviation", "note"], &noise(calibration)))
    };
    let how = html! {
        h3 { "Method" }
        p { (prose("A mixed model was fitted to the logs. `-o robot.pars` writes the robot, with the uncertainty of the fit.")) }
    };
    let sections = vec![
        Section { id: "dimensions", title: "Dimensions", body: fitted },
        Section { id: "noise", title: "Noise", body: deviations },
        assumptions::section(origin, &calibration.warnings, how),
    ];
    Page { kind: "Calibration", origin, banner, sections }.titled("Robot")
}
