//! Decides which `set` of a name wins: a flag, then the mission, then a file over the files that it uses.

use std::collections::BTreeMap;

use super::{Entity, Names};
use crate::Diagnostic;
use crate::load::{FLAG_LEVEL, MISSION_LEVEL};
use crate::syntax::{Declaration, Expr, Name};

struct Setting<'a> {
    unit: usize,
    level: usize,
    name: &'a Name,
    value: &'a Expr,
}

impl<'a> Names<'a> {
    pub(super) fn apply_settings(&mut self, diagnostics: &mut Vec<Diagnostic>) {
        let program = self.program;
        let mut settings: BTreeMap<usize, Vec<Setting>> = BTreeMap::new();
        for (unit, declaration) in program.declarations() {
            let Declaration::Set(name, value) = declaration else { continue };
            match self.lookup(unit, &name.text) {
                Some(Entity::Definition(index)) => {
                    let level = program.units[unit].level;
                    settings.entry(index).or_default().push(Setting { unit, level, name, value });
                }
                Some(other) => {
                    let error =
                        Diagnostic::error(format!("`{name}` is {}, and cannot be set", self.kind(other)));
                    let error = error.at(name.span).label(self.origin(other).0, "it comes from here");
                    diagnostics.push(error.hint("only a `param` or a `region` can be set"));
                }
                None => self.stray_settings.push((unit, name)),
            }
        }
        for (index, rivals) in settings {
            let winners = self.outermost(rivals);
            let Some((winner, others)) = winners.split_last() else { continue };
            let differs = |other: &&Setting| {
                other.value != winner.value || !self.means_the_same(winner.value, [winner.unit, other.unit])
            };
            if let Some(other) = others.iter().find(differs).filter(|_| winner.level != FLAG_LEVEL) {
                let name = &self.definitions[index].name;
                let hint = match winner.level {
                    MISSION_LEVEL => "remove one of them",
                    _ => "remove one of them, or decide with a `set` in the mission",
                };
                let error = Diagnostic::error(format!("`{name}` is set twice")).at(winner.name.span);
                diagnostics.push(error.label(other.name.span, "it is also set here").hint(hint));
            }
            self.definitions[index].item.setting = Some((winner.unit, winner.value));
        }
    }

    /// The settings that no other one overrides.
    fn outermost(&self, mut rivals: Vec<Setting<'a>>) -> Vec<Setting<'a>> {
        if rivals.len() > 1 && rivals.iter().all(|rival| rival.level > MISSION_LEVEL) {
            let inner = self.program.used_by(rivals.iter().map(|rival| rival.unit));
            if rivals.iter().any(|rival| !inner.contains(&rival.unit)) {
                rivals.retain(|rival| !inner.contains(&rival.unit));
            }
        }
        let level = rivals.iter().map(|rival| rival.level).min();
        rivals.retain(|rival| Some(rival.level) == level);
        rivals
    }
}
