//! Recognises the statements of an FSA's C++ that only serve MissionLab's console and debugging.

use super::{Kind, Reader, Statement};

/// The variables that decide what an FSA does. Bookkeeping may read them, but not change them.
const READ: &str =
    "state last_state output society triggers triggers_num society_require triggers_require x y";

/// What bookkeeping may assign or call.
const OWN: &str = "parms activeFlag _fsaActive_ _fsaState_ fsa_num oldval newval msg i current_state previous_state \
    in_new_state dummy_new_state report_current_state debug robot_id state_names task_names stderr \
    char int bool TRUE FALSE NULL put_state get_state exec_report_current_state \
    fprintf sprintf strstr strlen strcpy strcat malloc free";

impl Reader<'_> {
    pub(super) fn only_keeps_books(&self, statement: &Statement) -> bool {
        match &statement.kind {
            Kind::Simple => self.harmless(statement),
            Kind::Block(inner) => inner.iter().all(|inner| self.only_keeps_books(inner)),
            Kind::If(then, otherwise) => {
                self.harmless(statement)
                    && self.only_keeps_books(then)
                    && otherwise.as_ref().is_none_or(|inner| self.only_keeps_books(inner))
            }
            Kind::For(body) => {
                self.spells(statement, "int i = 0; i < triggers_num; i++") && self.only_keeps_books(body)
            }
            Kind::Switch(_) => false,
        }
    }

    fn harmless(&self, statement: &Statement) -> bool {
        let among = |list: &str, word: &str| list.split_whitespace().any(|known| known == word);
        let is_name =
            |word: &str| word.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '$');
        let assigns = |word: &&str| word.ends_with('=') && !matches!(*word, "==" | "!=" | "<=" | ">=");
        let words = self.words(statement.words);
        let targets = &words[..words.iter().rposition(assigns).unwrap_or(0)];
        // An FSA writes only its own keys of the store.
        let own_key = |call: &[&str]| {
            let key = call[2].trim_matches('"');
            call[0] != "put_state"
                || key.starts_with("$AN_")
                || key.starts_with("FSA")
                || !call[4].starts_with('"')
                || call[4].starts_with("\"0 0")
        };
        words.iter().all(|word| !is_name(word) || among(OWN, word) || among(READ, word))
            && !words.iter().any(|word| matches!(*word, "++" | "--"))
            && !targets.iter().any(|word| among(READ, word))
            && words.windows(5).all(own_key)
    }
}
