//! The samples that a formula passes over while it waits for its last field.
//!
//! The formula is followed again from the log's first sample, and from the first at which any of its fields has a value.
//! It is satisfied only if those readings agree. Topics never begin at quite the same time, so they give the benefit of the
//! doubt to what no record speaks against:
//!
//! - What an `eventually` or an `until` waits for is unknown until its fields have come, so a deadline is never met by it.
//! - Otherwise, a premise whose fields have not come yet is false, and so is anything else under a `not`.
//! - A condition that must hold by itself, and whose fields have not come yet, is true. Before any field has come, so is
//!   every other condition.
//! - A comparison of a field that has come with one that has not takes the first value of the latter, if that comes
//!   within a second.

use vipars_logic::mtl::Formula;
use vipars_logic::{Clock, Needed, Progression, Truth, Workspace};

use super::doubt::{outer_always, reach};
use super::term::{Now, Real, Test};

/// How long samples are held back for a first value, in nanoseconds, and how many atoms at most.
pub(super) const PATIENCE: i64 = 1_000_000_000;
const MOST_HELD: usize = 1 << 18;

const UNKNOWN: Test = Test::Less([Real::Constant(f64::NAN), Real::Constant(0.0)]);

/// How the truth of a part bears on that of the whole formula.
#[derive(Clone, Copy, Debug)]
pub(super) struct Bearing {
    /// Whether it stands under an even number of negations.
    is_positive: bool,
    /// Whether no other part could make up for it.
    is_required: bool,
    /// Whether it is a part of what an `eventually` or an `until` waits for.
    is_awaited: bool,
}

impl Bearing {
    pub(super) const WHOLE: Self = Self { is_positive: true, is_required: true, is_awaited: false };

    /// The truth of an atom at a sample before any field of the formula has come.
    fn without_values(self) -> Truth {
        if self.is_awaited { Truth::Unknown } else { self.is_positive.into() }
    }

    fn negated(self) -> Self {
        Self { is_positive: !self.is_positive, ..self }
    }

    /// That of an operand of a conjunction if `all`, or else of a disjunction.
    fn operand(self, all: bool) -> Self {
        Self { is_required: self.is_required && all == self.is_positive, ..self }
    }

    /// Calls `found` with the number and the bearing of each atom of a formula.
    pub(super) fn visit(self, formula: &Formula, found: &mut impl FnMut(usize, Self)) {
        match formula {
            Formula::Atom(atom) => found(*atom as usize, self),
            Formula::Not(inner) => self.negated().visit(inner, found),
            Formula::All(parts) | Formula::Any(parts) => {
                let operand =
                    if parts.len() == 1 { self } else { self.operand(matches!(formula, Formula::All(_))) };
                parts.iter().for_each(|part| operand.visit(part, found))
            }
            Formula::Until(_, hold, goal) => {
                hold.iter().for_each(|hold| self.operand(true).visit(hold, found));
                Self { is_awaited: self.is_awaited || self.is_positive, ..self.operand(false) }
                    .visit(goal, found);
            }
        }
    }
}

fn bearings(conjuncts: &[Formula]) -> Vec<Bearing> {
    let mut bearings = Vec::new();
    for conjunct in conjuncts {
        Bearing::WHOLE.visit(conjunct, &mut |atom, bearing| {
            bearings.resize(bearings.len().max(atom + 1), Bearing::WHOLE);
            bearings[atom] = bearing;
        });
    }
    bearings
}

/// Whether samples without any of its fields could keep a formula from being satisfied, as they can if it has a deadline.
pub(super) fn counts_from_first_sample(conjuncts: &[Formula]) -> bool {
    let bearings = bearings(conjuncts);
    conjuncts.iter().any(|conjunct| match outer_always(conjunct) {
        Some((window, breach)) => {
            window.from > 0 || at_once(breach, &|atom| bearings[atom].without_values()) != Truth::False
        }
        None => reach(conjunct) != Some(0),
    })
}

/// The truth of a formula at a sample, as far as the atoms of that sample tell it.
pub(super) fn at_once(formula: &Formula, atom: &impl Fn(usize) -> Truth) -> Truth {
    match formula {
        Formula::Atom(number) => atom(*number as usize),
        Formula::Not(inner) => !at_once(inner, atom),
        Formula::All(parts) => Truth::all(parts.iter().map(|part| at_once(part, atom))),
        Formula::Any(parts) => Truth::any(parts.iter().map(|part| at_once(part, atom))),
        Formula::Until(window, _, goal) if window.from == 0 && at_once(goal, atom) == Truth::True => {
            Truth::True
        }
        Formula::Until(..) => Truth::Unknown,
    }
}

/// What is left of a test at a sample that is passed over. It reads only the fields that have not come yet.
pub(super) fn residue(now: &Now, test: &Test, bearing: Bearing) -> Test {
    let each =
        |tests: &[Test], all| tests.iter().map(|test| residue(now, test, bearing.operand(all))).collect();
    let (mut come, mut missing) = (false, false);
    test.visit_needs(now.scene, &mut |need| {
        *(if now.fields.has_come(need) { &mut come } else { &mut missing }) |= !now.fields.is_item(need)
    });
    let frozen = |sides: &[Real; 2]| sides.each_ref().map(|side| freeze(now, side));
    match (now.truth(test), test) {
        (known @ (Truth::True | Truth::False), _) => Test::Constant(known == Truth::True),
        (_, Test::Not(inner)) => Test::Not(residue(now, inner, bearing.negated()).into()),
        (_, Test::All(tests)) => Test::All(each(tests, true)),
        (_, Test::Any(tests)) => Test::Any(each(tests, false)),
        _ if !missing || !come && bearing.is_awaited => UNKNOWN,
        _ if !come && (bearing.is_required || !bearing.is_positive) => Test::Constant(bearing.is_positive),
        _ if !come => UNKNOWN,
        (_, Test::Less(sides)) => Test::Less(frozen(sides)),
        (_, Test::AtMost(sides)) => Test::AtMost(frozen(sides)),
        (_, Test::Equal(sides)) => Test::Equal(frozen(sides)),
        // Shapes are too costly to keep, and move little within a second.
        _ => test.clone(),
    }
}

/// The truth of a residue if the fields that it reads do not come in time.
fn without_first_values(residue: &Test) -> Truth {
    match residue {
        Test::Constant(truth) => (*truth).into(),
        Test::Not(inner) => !without_first_values(inner),
        Test::All(tests) => Truth::all(tests.iter().map(without_first_values)),
        Test::Any(tests) => Truth::any(tests.iter().map(without_first_values)),
        _ => Truth::Unknown,
    }
}

/// A number with each part whose fields have come replaced by its present value.
fn freeze(now: &Now, real: &Real) -> Real {
    let (value, mut is_whole) = (now.real(real), true);
    real.visit_needs(now.scene, &mut |need| is_whole &= now.fields.has_come(need));
    let each = |operands: &[Real; 2]| operands.each_ref().map(|operand| freeze(now, operand));
    match real {
        _ if is_whole || !value.is_nan() && !matches!(real, Real::Height(_)) => Real::Constant(value),
        Real::Unary(operator, x) => Real::Unary(*operator, freeze(now, x).into()),
        Real::Binary(operator, operands) => Real::Binary(*operator, each(operands).into()),
        Real::Distance(point, region) => Real::Distance(each(point).into(), *region),
        other => other.clone(),
    }
}

/// A reading of a formula that begins before its start.
pub(super) struct Early {
    conjuncts: Vec<Formula>,
    bearings: Vec<Bearing>,
    /// The time and the atoms of each sample that waits for first values. It is `None` once the patience is over.
    held: Option<Vec<(i64, Vec<Test>)>>,
    /// It has a clock of its own, since it takes the samples that it has held later than all others do.
    clock: Clock,
    progression: Option<Progression>,
    workspace: Workspace,
    next_prune: u64,
    /// For a mission's criterion, the time after which no sample counts.
    end: Option<i64>,
    is_closed: bool,
}

impl Early {
    pub(super) fn new(conjuncts: &[Formula], end: Option<i64>) -> Self {
        let (clock, workspace) = Default::default();
        Self {
            conjuncts: conjuncts.to_vec(),
            bearings: bearings(conjuncts),
            held: Some(Vec::new()),
            clock,
            progression: None,
            workspace,
            next_prune: 0,
            end,
            is_closed: false,
        }
    }

    /// Takes a sample at which none of the formula's fields has come.
    pub(super) fn wait(&mut self, time: i64) {
        self.step(time, &self.bearings.iter().map(|bearing| bearing.without_values()).collect::<Vec<_>>());
    }

    /// Takes a sample before the formula's start.
    pub(super) fn pass_over(&mut self, now: &Now, time: i64, atoms: &[Test]) {
        let is_over = |held: &Vec<(i64, Vec<Test>)>| {
            held.first().is_some_and(|first| time - first.0 > PATIENCE)
                || held.len() * atoms.len() > MOST_HELD
        };
        if self.held.as_ref().is_some_and(is_over) {
            self.catch_up(now, time);
        }
        let residues: Vec<_> =
            atoms.iter().zip(&self.bearings).map(|(atom, bearing)| residue(now, atom, *bearing)).collect();
        match &mut self.held {
            Some(held) => held.push((time, residues)),
            None => self.take(now, time, &residues),
        }
    }

    /// Takes the samples that are held, with the values that have come by this time, unless that is too long after them.
    pub(super) fn catch_up(&mut self, now: &Now, time: i64) {
        let held = self.held.take().unwrap_or_default();
        let is_late = held.last().is_some_and(|last| time - last.0 > PATIENCE);
        for (time, residues) in held {
            if is_late {
                self.step(time, &residues.iter().map(without_first_values).collect::<Vec<_>>());
            } else {
                self.take(now, time, &residues);
            }
        }
    }

    fn take(&mut self, now: &Now, time: i64, residues: &[Test]) {
        self.step(time, &residues.iter().map(|residue| now.kleene(residue)).collect::<Vec<_>>());
    }

    /// Takes a sample from the formula's start on.
    pub(super) fn step(&mut self, time: i64, truths: &[Truth]) {
        self.clock.tick(time);
        let new = || Progression::new(&self.conjuncts, &self.clock, self.end.is_some());
        let progression = self.progression.get_or_insert_with(new);
        if self.end.is_some_and(|end| time > end) {
            progression.close(&self.clock, false, &mut self.workspace);
            self.is_closed = true;
            return;
        }
        progression.step(&self.clock, truths, &mut self.workspace);
        self.workspace.violations.clear();
        if self.clock.count() >= self.next_prune {
            self.next_prune = prune(progression, &mut self.clock);
        }
    }

    /// Ends it, since its newest sample is the last before a mission's horizon.
    pub(super) fn close(&mut self) {
        if let Some(progression) = &mut self.progression {
            progression.close(&self.clock, true, &mut self.workspace);
            self.is_closed = true;
        }
    }

    /// Its verdict, once it has one or can never have one.
    pub(super) fn verdict(&self) -> Option<Truth> {
        let progression = self.progression.as_ref()?;
        (self.is_closed || progression.verdict() != Truth::Unknown || progression.is_over())
            .then(|| progression.verdict())
    }
}

/// Prunes a progression that has a clock to itself, and gives the count of samples at which to do so next.
pub(super) fn prune(progression: &mut Progression, clock: &mut Clock) -> u64 {
    let mut needed = Needed { from: clock.count(), pinned: Vec::new() };
    progression.prune(clock, &mut needed);
    clock.retain(needed);
    clock.count() + (clock.size() as u64).max(32)
}
