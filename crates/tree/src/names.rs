//! Names in the generated text, which must differ from each other and from all that the user's files declare.
//!
//! The writer spells its own fixed names, such as `status` and `Tick`, as they are. [`Names::spell`] then replaces those
//! that the user has taken. Text that comes from the user is marked with [`verbatim`], so that it stays as it is.

use std::collections::{HashMap, HashSet};

pub(crate) use pars::namespace::Namespace;
use pars::namespace::{KEYWORDS, unreserved};

const PREDECLARED: &str = "Delay Ran In Out Cond At Set Stop Abort DC EC PO EQ TPP NTPP TPPi NTPPi TPPI NTPPI Env \
    Mission SYS tick horizon time done failed deadlock active prev pi empty";

/// The fixed names of the generated text: what the runtime declares, and the variables of generated processes.
const FIXED: &str = "Status Text Node node tree_node Receive Tick Halted StillRunning Yield Busy Finish Relay Follow_child Ended Throw Settle Peek \
    Child Child_asks Tree_pass Tree_ticks is_same bit_of bit_and bit_or bit_xor tree_status tree_awake \
    tree_blame tree_exception Note port child is_running has_succeeded has_failed status outcome waiting paused request \
    number pause skips count current furthest choice successes failures blamed fresh busy expired progress kind lhs rhs \
    place";

const OPEN: char = '\u{1}';
const CLOSE: char = '\u{2}';

/// Marks a piece of the user's PARS, which [`Names::spell`] then leaves alone.
pub(crate) fn verbatim(text: &str) -> String {
    format!("{OPEN}{}{CLOSE}", text.replace([OPEN, CLOSE], " "))
}

/// A label as it may stand in a comment.
pub(crate) fn remark(label: &str) -> String {
    label.chars().take(120).map(|c| if c.is_control() || c.is_whitespace() { ' ' } else { c }).collect()
}

fn is_word_character(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

/// A label as a PARS name. A label that is one already stays as it is, unless it is a keyword.
pub(crate) fn identifier(label: &str) -> String {
    const LONGEST: usize = 100;
    let is_name = |text: &str| pars::syntax::words(text).next() == Some(text);
    let is_part =
        |c: char| c == '_' || c.is_ascii_alphanumeric() || (c.is_alphabetic() && is_name(&c.to_string()));
    let parts: Vec<_> = label.split(|c| !is_part(c)).filter(|part| !part.is_empty()).collect();
    let mut name: String = parts.join("_").chars().take(LONGEST).collect();
    if !is_name(&name) {
        name.insert(0, '_');
    }
    unreserved(name)
}

/// Whether a user's declaration of this name would be refused, or would hide something that the translation needs.
pub(crate) fn is_predeclared(name: &str) -> bool {
    PREDECLARED.split_whitespace().any(|word| word == name)
}

/// The names of one translation.
#[derive(Clone)]
pub(crate) struct Names {
    namespace: Namespace,
    /// The fixed names that the user has taken, with what stands for them.
    replaced: HashMap<&'static str, String>,
}

impl Names {
    pub fn avoiding(users: &HashSet<String>) -> Self {
        let own = [FIXED, PREDECLARED, KEYWORDS].into_iter().flat_map(str::split_whitespace);
        let mut namespace = Namespace::reserving(own.chain(users.iter().map(String::as_str)));
        let contested = FIXED.split_whitespace().filter(|word| users.contains(*word));
        Self { replaced: contested.map(|word| (word, namespace.claim(word))).collect(), namespace }
    }

    pub fn claim(&mut self, wanted: &str) -> String {
        self.namespace.claim(wanted)
    }

    /// The final form of some generated text.
    pub fn spell(&self, text: &str) -> String {
        let (mut spelt, mut rest) = (String::with_capacity(text.len()), text);
        while let Some(first) = rest.chars().next() {
            let end = match first {
                OPEN => rest.find(CLOSE).map(|at| at + 1),
                '/' if rest.starts_with("//") => rest.find('\n'),
                _ if is_word_character(first) => rest.find(|c| !is_word_character(c)),
                _ => Some(first.len_utf8()),
            };
            let (piece, after) = rest.split_at(end.unwrap_or(rest.len()));
            let replacement = self.replaced.get(piece).filter(|_| !spelt.ends_with('.'));
            spelt += replacement.map_or(piece.trim_matches([OPEN, CLOSE]), String::as_str);
            rest = after;
        }
        spelt
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_label_becomes_a_name() {
        let labels = ["Go home!", "", "3rd leg", "if", "Tür", "a\nprocess b", "x²"];
        assert_eq!(labels.map(identifier), ["Go_home", "_", "_3rd_leg", "if_", "Tür", "a_process_b", "x"]);
    }

    #[test]
    fn only_generated_words_give_way_to_the_users() {
        let names = Names::avoiding(&["status".to_owned(), "Tick".to_owned()].into());
        let text = format!("let status = Status.Tick; Tick; Go<{}> // status", verbatim("status"));
        assert_eq!(names.spell(&text), "let status_2 = Status.Tick; Tick_2; Go<status> // status");
    }
}
