//! Turns MissionLab's labels into distinct PARS names.

use std::collections::{HashMap, HashSet};

/// Words that PARS reads as syntax wherever they stand, or at the start of a line.
const KEYWORDS: &str = "if then else and or not true false for in let hide until always eventually forall exists \
    given when as use shared param region set random signal enum fn process criterion measure";

/// A label's letters and digits, with one `_` for whatever lies between them. `fallback` stands for an empty
/// label, and before a leading digit.
pub(crate) fn identifier(label: &str, fallback: &str) -> String {
    const LONGEST: usize = 60;
    let parts = label.split(|c: char| !c.is_ascii_alphanumeric()).filter(|part| !part.is_empty());
    let mut name = parts.collect::<Vec<_>>().join("_");
    name.truncate(LONGEST);
    if !name.starts_with(|c: char| c.is_ascii_alphabetic()) {
        name.insert_str(0, fallback);
    }
    if KEYWORDS.split_whitespace().any(|keyword| keyword == name) {
        name.push('_');
    }
    name
}

/// A label as it may stand in a comment.
pub(crate) fn remark(label: &str) -> String {
    label.replace(char::is_control, " ")
}

/// The names that are taken in one namespace.
#[derive(Default)]
pub(crate) struct Names {
    taken: HashSet<String>,
    /// The last number that was tried on each name.
    suffixes: HashMap<String, usize>,
}

impl Names {
    pub fn reserving<'a>(names: impl IntoIterator<Item = &'a str>) -> Self {
        Self { taken: names.into_iter().map(str::to_owned).collect(), suffixes: HashMap::new() }
    }

    pub fn is_taken(&self, name: &str) -> bool {
        self.taken.contains(name)
    }

    /// Takes the name, or else the first free one of `name_2`, `name_3`, ….
    pub fn claim(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.taken.insert(name.clone()) {
            let suffix = self.suffixes.entry(wanted.to_owned()).or_insert(1);
            *suffix += 1;
            name = format!("{wanted}_{suffix}");
        }
        name
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_label_becomes_a_name_of_its_own() {
        let mut names = Names::reserving(["Go_home_2"]);
        let labels = ["Go home!", "Go-home", "", "3rd leg", "if", "Tür"];
        let claimed = labels.map(|label| names.claim(&identifier(label, "State")));
        assert_eq!(claimed, ["Go_home", "Go_home_3", "State", "State3rd_leg", "if_", "T_r"]);
    }
}
