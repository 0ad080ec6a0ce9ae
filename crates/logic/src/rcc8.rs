//! The algebra of RCC-8: composition, the tractable subclass, and the spelling of relations.

use std::sync::LazyLock;

use vipars_base::RelationSet;

/// Any relation at all.
pub const ANY: RelationSet = RelationSet(u8::MAX);

const DC: u8 = RelationSet::DC.0;
const EC: u8 = RelationSet::EC.0;
const PO: u8 = RelationSet::PO.0;
const TPP: u8 = RelationSet::TPP.0;
const NTPP: u8 = RelationSet::NTPP.0;
const TPPI: u8 = RelationSet::TPPI.0;
const NTPPI: u8 = RelationSet::NTPPI.0;
const EQ: u8 = RelationSet::EQ.0;
const DR: u8 = DC | EC;
const PP: u8 = TPP | NTPP;
const PPI: u8 = TPPI | NTPPI;

/// What (a, c) can be, by the base relations of (a, b) and of (b, c) (Randell, Cui and Cohn 1992).
const BASE: [[u8; 8]; 8] = [
    [ANY.0, DR | PO | PP, DR | PO | PP, DR | PO | PP, DR | PO | PP, DC, DC, DC],
    [DR | PO | PPI, DR | PO | TPP | TPPI | EQ, DR | PO | PP, EC | PO | PP, PO | PP, DR, DC, EC],
    [DR | PO | PPI, DR | PO | PPI, ANY.0, PO | PP, PO | PP, DR | PO | PPI, DR | PO | PPI, PO],
    [DC, DR, DR | PO | PP, PP, NTPP, DR | PO | TPP | TPPI | EQ, DR | PO | PPI, TPP],
    [DC, DC, DR | PO | PP, NTPP, NTPP, DR | PO | PP, ANY.0, NTPP],
    [DR | PO | PPI, EC | PO | PPI, PO | PPI, PO | TPP | TPPI | EQ, PO | PP, PPI, NTPPI, TPPI],
    [DR | PO | PPI, PO | PPI, PO | PPI, PO | PPI, PO | PP | PPI | EQ, NTPPI, NTPPI, NTPPI],
    [DC, EC, PO, TPP, NTPP, TPPI, NTPPI, EQ],
];

/// The composition of any set with each base relation.
pub(super) static WITH_BASE: [[u8; 8]; 256] = {
    let mut table = [[0; 8]; 256];
    let mut cell: usize = 8;
    while cell < 256 * 8 {
        let (set, base) = (cell / 8, cell % 8);
        table[set][base] = table[set & (set - 1)][base] | BASE[set.trailing_zeros() as usize][base];
        cell += 1;
    }
    table
};

/// The weak composition of two sets. It has no branches, so that a loop over `second` becomes vector code.
#[inline(always)]
pub(super) fn compose(first: &[u8; 8], second: u8) -> u8 {
    let mut result = 0;
    for (base, composed) in first.iter().enumerate() {
        result |= if second & (1 << base) != 0 { *composed } else { 0 };
    }
    result
}

#[inline]
pub(super) fn converse(set: u8) -> u8 {
    RelationSet(set).converse().0
}

/// Whether a set lies in Ĥ8, on which algebraic closure decides consistency (Renz and Nebel 1999; Renz 1999).
pub(super) fn is_tractable(set: u8) -> bool {
    let has = |relations| set & relations != 0;
    let both_ways = !has(PO) && has(PP) && has(PPI);
    let skips = |tangential, deep| has(EQ) && has(deep) && !has(tangential);
    !both_ways && !skips(TPP, NTPP) && !skips(TPPI, NTPPI)
}

/// Splits a set into tractable ones, the largest first.
pub(super) fn split(set: u8) -> &'static [u8] {
    static SPLITS: LazyLock<Vec<Vec<u8>>> = LazyLock::new(|| {
        let split = |mut rest: u8| {
            std::iter::from_fn(|| {
                let parts = (1..=rest).filter(|part| part & !rest == 0 && is_tractable(*part));
                // Of equally large parts, take the one that lets other regions be most free.
                let part = parts.max_by_key(|part| (part.count_ones(), part.reverse_bits()))?;
                rest &= !part;
                Some(part)
            })
            .collect()
        };
        (0..=u8::MAX).map(split).collect()
    });
    &SPLITS[set as usize]
}

/// `DC|EC`.
pub fn spell(set: RelationSet) -> String {
    let names = RelationSet::NAMES.iter().enumerate().filter(|(bit, _)| set.0 & (1 << bit) != 0);
    names.map(|(_, name)| *name).collect::<Vec<_>>().join("|")
}

/// Reads base relations in any letter case, joined by `|`, commas or spaces, and perhaps in braces.
pub fn read(text: &str) -> Result<RelationSet, String> {
    let mut set = 0;
    for word in text.split(|c: char| c.is_whitespace() || "|,{}".contains(c)).filter(|word| !word.is_empty())
    {
        let known = RelationSet::NAMES.iter().position(|name| name.eq_ignore_ascii_case(word));
        let wrong = || format!("`{word}` is no RCC-8 relation: they are {}", RelationSet::NAMES.join(", "));
        set |= 1 << known.ok_or_else(wrong)?;
    }
    if set == 0 { Err("no relation is named".into()) } else { Ok(RelationSet(set)) }
}

/// `DC(a, b)` or `{DC, EC}(a, b)`, as a formula says it.
pub fn statement(set: RelationSet, a: &str, b: &str) -> String {
    match spell(set).replace('|', ", ") {
        several if several.contains(',') => format!("{{{several}}}({a}, {b})"),
        one => format!("{one}({a}, {b})"),
    }
}
