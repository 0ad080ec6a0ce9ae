//! The section on tolerances: how far each assumed number can be wrong, the tightest first.

use maud::{Markup, html};
use vipars_analysis::safety::Tolerance;
use vipars_engine::Verdict;

use super::frame::{Section, capitalised};
use super::table::Cell;
use crate::tolerance::{HEAD, METHOD, absence, cells, notes};
use crate::words::counted;

fn table(tolerances: &[Tolerance]) -> Markup {
    let row = |own: &Tolerance| {
        [Cell::name(&own.name).class("title")]
            .into_iter()
            .chain(cells(own).into_iter().map(Cell::figure))
            .collect()
    };
    super::table::table(None, &HEAD.map(capitalised), tolerances.iter().map(row))
}

/// The tolerances are in order, and belong to this verdict.
pub(super) fn section(tolerances: &[Tolerance], verdict: Option<Verdict>) -> Section {
    let (tight, loose) = tolerances.split_at(tolerances.iter().filter(|own| !own.is_loose()).count());
    let word = if verdict == Some(Verdict::Met) { "Go" } else { "No-go" };
    let body = html! {
        @if tolerances.is_empty() { p.lead { (absence(verdict)) } } @else {
            p.lead { "How far each number can be wrong while the answer stays " (word) ". Measure those at the top first. " (METHOD) }
            @if !tight.is_empty() { (table(tight)) }
            @for note in notes(tolerances) { p.aside { (super::frame::prose(&note)) } }
            @if !loose.is_empty() {
                details.optional open[tight.is_empty()] {
                    summary { "It stays at every value that was tried of " (counted(loose.len(), "number", "numbers")) }
                    (table(loose))
                }
            }
        }
    };
    Section { id: "tolerance", title: "How wrong it may be", body }
}
