//! Turns MissionLab's labels into distinct PARS names.

pub(crate) use pars::namespace::Namespace as Names;
use pars::namespace::unreserved;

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
    unreserved(name)
}

/// A label as it may stand in a comment.
pub(crate) fn remark(label: &str) -> String {
    label.replace(char::is_control, " ")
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
