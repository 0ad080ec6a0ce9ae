//! Follows very many formulas or conjuncts over as many fields, of which each sample changes only a few.
//!
//! `always F` needs no look at a sample at which F holds at once, as it did at the one before, unless an earlier sample
//! still waits for an answer. The same goes for `eventually F` while F fails. Such a conjunct rests until one of its
//! fields changes or its window opens or closes. It has a clock of its own, which does not tick while it rests.

use std::cmp::Reverse;
use std::collections::BinaryHeap;

use smallvec::SmallVec;
use vipars_logic::mtl::{Formula, Window};
use vipars_logic::{Clock, Margin, Progression, Truth, Workspace};

use super::doubt::{outer_always, reach};
use super::early::{Bearing, at_once, prune, residue};
use super::fields::NeedId;
use super::ids::IdMap;
use super::scene::Scene;
use super::term::{Now, Test};

/// Which of many things have to look at a sample.
#[derive(Debug, Default)]
pub(super) struct Agenda {
    /// For each need, the things that read it.
    readers: IdMap<SmallVec<[u32; 1]>>,
    alarms: BinaryHeap<Reverse<(i64, u32)>>,
    /// For each thing, the time of its alarm.
    alarm_of: IdMap<i64>,
    awake: Vec<u32>,
}

impl Agenda {
    pub(super) fn add(&mut self, thing: u32, needs: &[NeedId]) {
        needs.iter().for_each(|&need| self.readers.entry(need).or_default().push(thing));
        self.awake.push(thing);
    }

    /// Has a thing look at the first sample from this time on.
    pub(super) fn wake_at(&mut self, time: i64, thing: u32) {
        if time == i64::MIN {
            self.awake.push(thing);
        } else if time < i64::MAX && self.alarm_of.insert(thing, time) != Some(time) {
            self.alarms.push(Reverse((time, thing)));
        }
    }

    /// Fills `due` with the things that have to look at this sample, in their order.
    pub(super) fn due(&mut self, time: i64, changed: &[NeedId], due: &mut Vec<u32>) {
        due.clear();
        due.append(&mut self.awake);
        due.extend(changed.iter().filter_map(|need| self.readers.get(need)).flatten());
        while let Some(&Reverse((alarm, thing))) = self.alarms.peek().filter(|next| next.0.0 <= time) {
            self.alarms.pop();
            due.extend((self.alarm_of.get(&thing) == Some(&alarm)).then_some(thing));
        }
        due.sort_unstable();
        due.dedup();
    }

    /// The earliest time at which anything has to look, unless a field changes before.
    pub(super) fn next(&self) -> i64 {
        if self.awake.is_empty() { self.alarms.peek().map_or(i64::MAX, |next| next.0.0) } else { i64::MIN }
    }
}

/// The window and the goal of `eventually`, which for `always` is the negation of its body.
fn search(formula: &Formula) -> Option<(Window, &Formula)> {
    if let Formula::Until(window, None, goal) = formula {
        Some((*window, goal))
    } else {
        outer_always(formula)
    }
}

struct Conjunct {
    /// Over its own atoms.
    formula: Formula,
    atoms: Vec<Test>,
    needs: Vec<NeedId>,
    /// How long after a sample its goal may stay open there, unless it can never rest.
    patience: Option<i64>,
    /// The last time at which its goal did not fail at once.
    busy_at: Option<i64>,
    clock: Clock,
    progression: Option<Progression>,
    margin: Option<Margin>,
    next_prune: u64,
    is_satisfied: bool,
    is_over: bool,
}

/// What the samples before a formula's start say of it.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum PassedOver {
    Harmless,
    Doubtful,
    Violating,
}

/// The conjuncts of one formula.
pub(super) struct Wide {
    conjuncts: Vec<Conjunct>,
    agenda: Agenda,
    due: Vec<u32>,
    began: i64,
    pub verdict: Truth,
    unsatisfied: usize,
    has_margin: bool,
}

impl Wide {
    pub(super) fn new(formulas: &[Formula], atoms: &[Test], scene: &Scene, has_margin: bool) -> Self {
        let mut agenda = Agenda::default();
        let each = (0..).zip(formulas).map(|(number, formula)| {
            let mut own = Vec::new();
            let mut renumber = |atom: &u32| {
                own.push(atoms[*atom as usize].clone());
                own.len() as u32 - 1
            };
            let formula = formula.map(&mut renumber, &|window| Some(*window));
            let (mut needs, mut is_steady) = (Vec::new(), true);
            own.iter().for_each(|atom| is_steady &= atom.visit_needs(scene, &mut |need| needs.push(need)));
            // The margin of a goal with temporal operators depends on the samples after it, so none may be left out.
            let is_plain = |goal: &Formula| !has_margin || reach(goal) == Some(0);
            let patience = search(&formula)
                .filter(|(_, goal)| is_steady && is_plain(goal))
                .and_then(|(_, goal)| reach(goal));
            agenda.add(number, &needs);
            let margin = has_margin.then(|| Margin::new(&formula, false)).flatten();
            let (clock, progression, next_prune) = Default::default();
            Conjunct {
                formula,
                atoms: own,
                needs,
                patience,
                busy_at: None,
                clock,
                progression,
                margin,
                next_prune,
                is_satisfied: false,
                is_over: false,
            }
        });
        let conjuncts: Vec<_> = each.collect();
        let has_margin = conjuncts.iter().all(|conjunct| conjunct.margin.is_some());
        let unsatisfied = conjuncts.len();
        Self {
            conjuncts,
            agenda,
            due: Vec::new(),
            began: 0,
            verdict: Truth::Unknown,
            unsatisfied,
            has_margin,
        }
    }

    /// Judges a sample before the start. It is harmless if every `always` whose fields it changes holds there at once.
    pub(super) fn pass_over(&mut self, now: &Now, changed: &[NeedId]) -> PassedOver {
        self.agenda.due(i64::MIN, changed, &mut self.due);
        let mut found = PassedOver::Harmless;
        for &number in &self.due {
            let Conjunct { formula, atoms, needs, .. } = &self.conjuncts[number as usize];
            let mut truths = vec![Truth::Unknown; atoms.len()];
            Bearing::WHOLE.visit(formula, &mut |atom, bearing| {
                truths[atom] = now.kleene(&residue(now, &atoms[atom], bearing))
            });
            match outer_always(formula) {
                _ if !needs.iter().any(|&need| now.fields.has_come(need) && !now.fields.is_item(need)) => {}
                Some((Window { from: 0, .. }, breach))
                    if at_once(breach, &|atom| now.truth(&atoms[atom])) == Truth::True =>
                {
                    return PassedOver::Violating;
                }
                Some((_, breach)) if at_once(breach, &|atom| truths[atom]) == Truth::False => {}
                _ => found = PassedOver::Doubtful,
            }
        }
        found
    }

    /// Has every conjunct look at the next sample, which is its first.
    pub(super) fn start(&mut self, time: i64) {
        self.began = time;
        (0..self.conjuncts.len() as u32).for_each(|number| self.agenda.wake_at(i64::MIN, number));
    }

    /// Takes a sample, and gives an atom that is unknown at it, if one is.
    pub(super) fn step(
        &mut self,
        now: &Now,
        time: i64,
        changed: &[NeedId],
        workspace: &mut Workspace,
    ) -> Option<&Test> {
        self.agenda.due(time, changed, &mut self.due);
        let mut unknown = None;
        for &number in &self.due {
            let Conjunct {
                formula,
                atoms,
                patience,
                busy_at,
                clock,
                progression,
                margin,
                next_prune,
                is_satisfied,
                is_over,
                ..
            } = &mut self.conjuncts[number as usize];
            if *is_over {
                continue;
            }
            let truths: SmallVec<[Truth; 4]> = atoms.iter().map(|atom| now.truth(atom)).collect();
            let own_unknown = truths.iter().position(|truth| *truth == Truth::Unknown);
            unknown = unknown.or(own_unknown.map(|atom| (number as usize, atom)));
            self.has_margin &= unknown.is_none();
            if let Some(margin) = margin.as_mut().filter(|_| self.has_margin) {
                let margins: SmallVec<[f64; 4]> =
                    atoms.iter().zip(&truths).map(|(atom, truth)| now.margin(atom, *truth)).collect();
                margin.step(time, &margins);
            }
            clock.tick(time);
            let progression = progression
                .get_or_insert_with(|| Progression::new(std::slice::from_ref(formula), clock, false));
            let before = workspace.violations.len();
            progression.step(clock, &truths, workspace);
            workspace.violations[before..]
                .iter_mut()
                .for_each(|violation| violation.conjunct = number as usize);
            match progression.verdict() {
                Truth::False => self.verdict = Truth::False,
                Truth::True if !std::mem::replace(is_satisfied, true) => self.unsatisfied -= 1,
                _ => {}
            }
            if clock.count() >= *next_prune {
                *next_prune = prune(progression, clock);
            }
            *is_over = progression.is_over()
                && margin.as_ref().is_none_or(|margin| !self.has_margin || margin.is_over());
            let wake_at = match search(formula).zip(*patience) {
                _ if *is_over => i64::MAX,
                _ if own_unknown.is_some() => i64::MIN,
                Some(((window, goal), patience)) => {
                    if at_once(goal, &|atom| truths[atom]) != Truth::False {
                        *busy_at = Some(time);
                    }
                    let edges =
                        [Some(window.from), window.to].into_iter().flatten().map(|edge| self.began + edge);
                    let next_edge = edges.filter(|edge| *edge > time).min().or(window.to.map(|_| i64::MIN));
                    if busy_at.is_some_and(|busy_at| time - busy_at <= patience) {
                        i64::MIN
                    } else {
                        next_edge.unwrap_or(i64::MAX)
                    }
                }
                None => i64::MIN,
            };
            self.agenda.wake_at(wake_at, number);
        }
        if self.unsatisfied == 0 {
            self.verdict = Truth::True;
        }
        unknown.map(|(conjunct, atom)| &self.conjuncts[conjunct].atoms[atom])
    }

    /// The earliest time at which a conjunct has to look, unless a field changes before.
    pub(super) fn next(&self) -> i64 {
        self.agenda.next()
    }

    /// Ends the violations that are going on.
    pub(super) fn stop(&mut self, workspace: &mut Workspace) {
        for (number, Conjunct { progression, clock, .. }) in self.conjuncts.iter_mut().enumerate() {
            let before = workspace.violations.len();
            progression.iter_mut().for_each(|progression| progression.stop(clock, workspace));
            workspace.violations[before..].iter_mut().for_each(|violation| violation.conjunct = number);
        }
    }

    /// The least and the greatest value that further samples could give its margin.
    pub(super) fn margin_bounds(&self) -> Option<[f64; 2]> {
        let each = self.conjuncts.iter().filter_map(|conjunct| conjunct.margin.as_ref()).map(Margin::bounds);
        self.has_margin
            .then(|| each.fold([f64::INFINITY; 2], |least, own| [0, 1].map(|end| least[end].min(own[end]))))
    }
}
