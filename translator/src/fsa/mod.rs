//! Reads the automaton out of an FSA's C++. Every statement is accounted for: it defines the states, switches
//! between them, belongs to the fixed frame of an FSA's cycle, or only keeps books. Anything else is refused.

mod bookkeeping;
mod lexer;
lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused)]
    grammar,
    "/fsa/grammar.rs"
);

use indexmap::IndexMap;
use lalrpop_util::ParseError;
use logos::Logos;
use pars::{Diagnostic, Span};

use crate::network::{Automaton, Exit, State};
use crate::parsing::{suggest, syntax_error, tokens};
use lexer::Token;

/// How deep statements may nest. Each further transition of one state is one level.
const MAX_NESTING: usize = 500;

pub(crate) struct Statement {
    /// The words of a simple statement, or those in the parentheses of another.
    words: Span,
    kind: Kind,
    depth: usize,
}

pub(crate) enum Kind {
    Simple,
    Block(Vec<Statement>),
    If(Box<Statement>, Option<Box<Statement>>),
    For(Box<Statement>),
    Switch(Vec<Case>),
}

pub(crate) struct Case {
    label: Span,
    body: Vec<Statement>,
}

impl Statement {
    fn new(words: Span, kind: Kind) -> Result<Self, ParseError<usize, Token, Diagnostic>> {
        let inner = match &kind {
            Kind::Simple => None,
            Kind::Block(inner) => inner.iter().map(|inner| inner.depth).max(),
            Kind::If(then, otherwise) => {
                Some(then.depth.max(otherwise.as_ref().map_or(0, |inner| inner.depth)))
            }
            Kind::For(body) => Some(body.depth),
            Kind::Switch(cases) => cases.iter().flat_map(|case| &case.body).map(|inner| inner.depth).max(),
        };
        let depth = inner.unwrap_or(0) + 1;
        if depth > MAX_NESTING {
            let error =
                Diagnostic::error(format!("the C++ is nested more than {MAX_NESTING} deep")).at(words);
            return Err(ParseError::User { error });
        }
        Ok(Self { words, kind, depth })
    }
}

/// Reads the sections `once`, `header` and `body`.
pub(crate) fn read(text: &str, sections: [Span; 3]) -> Result<Automaton, Diagnostic> {
    let [once, header, body] = sections.map(|section| {
        grammar::SectionParser::new()
            .parse(section.file, tokens::<Token>(text, section))
            .map_err(|error| syntax_error(error, text, section, "the FSA's C++").hint(SUBSET))
    });
    let mut reader = Reader { text, numbers: IndexMap::new() };
    let mut states = reader.states(&once?, sections[0])?;
    let start = reader.start(&header?, sections[1])?;
    reader.cycle(&body?, sections[2], &mut states)?;
    Ok(Automaton { states, start })
}

const SUBSET: &str = "only the C++ that MissionLab's CDL compiler writes for an FSA is read";

struct Reader<'a> {
    text: &'a str,
    /// Each state's constant.
    numbers: IndexMap<&'a str, usize>,
}

impl<'a> Reader<'a> {
    fn words(&self, place: Span) -> Vec<&'a str> {
        let text = &self.text[place.start as usize..place.end as usize];
        Token::lexer(text).spanned().map(|(_, range)| &text[range]).collect()
    }

    fn outside(&self, place: Span, expected: &str) -> Diagnostic {
        Diagnostic::error(format!("C++ outside the supported subset: expected {expected}"))
            .at(place)
            .hint(SUBSET)
    }

    fn state(&self, name: &str, place: Span) -> Result<usize, Diagnostic> {
        self.numbers.get(name).copied().ok_or_else(|| {
            let error = Diagnostic::error(format!("the FSA has no state `{name}`")).at(place);
            suggest(error, name, self.numbers.keys().copied())
        })
    }

    /// The statements that do something, out of their braces.
    fn essential<'s>(&self, statements: &'s [Statement]) -> Vec<&'s Statement> {
        let unwrap = |statement: &'s Statement| match &statement.kind {
            Kind::Block(inner) => self.essential(inner),
            _ if self.only_keeps_books(statement) => Vec::new(),
            _ => vec![statement],
        };
        statements.iter().flat_map(unwrap).collect()
    }

    fn inner<'s>(&self, statement: &'s Statement) -> Vec<&'s Statement> {
        self.essential(std::slice::from_ref(statement))
    }

    fn states(&mut self, once: &[Statement], section: Span) -> Result<Vec<State>, Diagnostic> {
        let mut labels = Vec::new();
        let mut places = Vec::new();
        for statement in self.essential(once) {
            match self.words(statement.words)[..] {
                ["const", "int", name, "=", number] => {
                    let number =
                        number.parse().map_err(|_| self.outside(statement.words, "a state's number"))?;
                    if self.numbers.insert(name, number).is_some() {
                        return Err(
                            Diagnostic::error(format!("`{name}` is defined twice")).at(statement.words)
                        );
                    }
                    places.push(statement.words);
                }
                ["const", "char", "*", "state_names", "[", "]", "=", ref names @ ..] => {
                    let strings = names.iter().filter_map(|name| name.strip_prefix('"')?.strip_suffix('"'));
                    labels = strings.collect();
                }
                ["const", "char", "*", "task_names", "[", "]", "=", ..] => {}
                _ => return Err(self.outside(statement.words, "`const int STATE = NUMBER;`")),
            }
        }
        let mut states = vec![None; self.numbers.len()];
        for ((name, &number), place) in self.numbers.iter().zip(places) {
            let label = labels.get(number).filter(|label| !label.is_empty()).unwrap_or(name);
            let Some(slot @ None) = states.get_mut(number) else {
                let message = "the FSA's states must be numbered from 0, each number once";
                return Err(Diagnostic::error(message).at(place));
            };
            *slot = Some(State { label: (*label).to_owned(), span: place, exits: Vec::new() });
        }
        if states.is_empty() {
            return Err(self.outside(Span { end: section.start, ..section }, "`const int STATE = NUMBER;`"));
        }
        Ok(states.into_iter().flatten().collect())
    }

    fn start(&self, header: &[Statement], section: Span) -> Result<usize, Diagnostic> {
        let statements = self.essential(header);
        let [first, last] =
            self.exactly(&statements, section, ["`int state = STATE;`", "`int last_state = -1;`"])?;
        self.simple(last, "int last_state = -1")?;
        match self.words(first.words)[..] {
            ["int", "state", "=", name] => self.state(name, first.words),
            _ => Err(self.outside(first.words, "`int state = STATE;`")),
        }
    }

    /// The statements, if there are as many as are expected. Else the error is at the first that is out of place.
    fn exactly<'s, const N: usize>(
        &self,
        statements: &[&'s Statement],
        around: Span,
        expected: [&str; N],
    ) -> Result<[&'s Statement; N], Diagnostic> {
        statements.try_into().map_err(|_| {
            let opening = |statement: &Statement| match statement.kind {
                Kind::Simple => self.words(statement.words)[0],
                Kind::If(..) => "if",
                Kind::Switch(_) => "switch",
                Kind::For(_) | Kind::Block(_) => "for",
            };
            let strays = statements.iter().zip(expected);
            let stray =
                strays.clone().find(|(statement, expected)| !expected[1..].starts_with(opening(statement)));
            match (stray, statements.get(N)) {
                (Some((statement, expected)), _) => self.outside(statement.words, expected),
                (None, Some(extra)) => self.outside(extra.words, "nothing more here"),
                (None, None) => {
                    let place =
                        statements.last().map_or(Span { end: around.start, ..around }, |last| last.words);
                    self.outside(place, &format!("{} after this", expected[statements.len()]))
                }
            }
        })
    }

    fn spells(&self, statement: &Statement, expected: &str) -> bool {
        self.words(statement.words).concat() == expected.replace(' ', "")
    }

    fn simple(&self, statement: &Statement, expected: &str) -> Result<(), Diagnostic> {
        match statement.kind {
            Kind::Simple if self.spells(statement, expected) => Ok(()),
            _ => Err(self.outside(statement.words, &format!("`{expected};`"))),
        }
    }

    /// What an `if` with this condition does, provided that its `else` does nothing.
    fn guarded<'s>(
        &self,
        statement: &'s Statement,
        condition: &str,
    ) -> Result<Vec<&'s Statement>, Diagnostic> {
        match &statement.kind {
            Kind::If(then, otherwise) if self.spells(statement, condition) => {
                let otherwise = otherwise.as_ref().map(|inner| self.inner(inner)).unwrap_or_default();
                self.exactly(&otherwise, statement.words, []).map(|_| self.inner(then))
            }
            _ => Err(self.outside(statement.words, &format!("`if({condition})`"))),
        }
    }

    /// Checks the frame of the cycle, and reads its two switches.
    fn cycle(&self, body: &[Statement], section: Span, states: &mut [State]) -> Result<(), Diagnostic> {
        let frame = ["`if(ok_to_run)`", "`parms->clear_requests();`", "`switch(state)`", "`parms->…`"];
        let [run, clear, requests, society] = self.exactly(&self.essential(body), section, frame)?;
        self.simple(clear, "parms->clear_requests()")?;
        self.simple(society, "parms->NAME2NAME_REQUIRE(society)[state] = true")?;
        let step = ["`if(state == last_state)`", "`last_state = state;`", "`switch(state)`"];
        let [steady, remember, transitions] =
            self.exactly(&self.guarded(run, "ok_to_run")?, run.words, step)?;
        self.simple(remember, "last_state = state")?;
        let outputs = self.guarded(steady, "state == last_state")?;
        let [output] = self.exactly(&outputs, steady.words, ["`output = society[state];`"])?;
        self.simple(output, "output = society[state]")?;

        for (state, statements) in self.cases(transitions)? {
            states[state].exits = self.exits(statements)?;
        }
        let mut requests = self.cases(requests)?;
        for (number, state) in states.iter_mut().enumerate() {
            self.reconcile(number, state, &requests.swap_remove(&number).unwrap_or_default())?;
        }
        Ok(())
    }

    /// Each state's statements in a `switch(state)`, without the closing `break`.
    fn cases<'s>(&self, switch: &'s Statement) -> Result<IndexMap<usize, Vec<&'s Statement>>, Diagnostic> {
        let (Kind::Switch(cases), true) = (&switch.kind, self.spells(switch, "state")) else {
            return Err(self.outside(switch.words, "`switch(state)`"));
        };
        let mut found = IndexMap::new();
        for case in cases {
            let state = self.state(self.words(case.label)[0], case.label)?;
            let mut statements = self.essential(&case.body);
            let last = statements.pop();
            last.filter(|last| self.simple(last, "break").is_ok()).ok_or_else(|| {
                self.outside(last.map_or(case.label, |last| last.words), "`break;` to end the case")
            })?;
            if found.insert(state, statements).is_some() {
                return Err(Diagnostic::error("this state has two cases").at(case.label));
            }
        }
        Ok(found)
    }

    /// Reads `if(triggers[k]) { state = S; } else …`.
    fn exits(&self, mut statements: Vec<&Statement>) -> Result<Vec<Exit>, Diagnostic> {
        const TEST: &str = "`if(triggers[NUMBER])`";
        const JUMP: &str = "`state = STATE;`";
        let mut exits = Vec::new();
        while let Some(first) = statements.first() {
            let [test] = self.exactly(&statements, first.words, [TEST])?;
            let (Kind::If(then, otherwise), ["triggers", "[", number, "]"]) =
                (&test.kind, &self.words(test.words)[..])
            else {
                return Err(self.outside(test.words, TEST));
            };
            let trigger = number.parse().map_err(|_| self.outside(test.words, TEST))?;
            let [jump] = self.exactly(&self.inner(then), test.words, [JUMP])?;
            let (Kind::Simple, ["state", "=", target]) = (&jump.kind, &self.words(jump.words)[..]) else {
                return Err(self.outside(jump.words, JUMP));
            };
            exits.push(Exit { trigger, target: self.state(target, jump.words)?, span: test.words });
            statements = otherwise.as_ref().map(|inner| self.inner(inner)).unwrap_or_default();
        }
        Ok(exits)
    }

    /// Holds a state's transitions to the triggers that it asks for. One that is asked for but not tested still
    /// runs, like a last transition that leads nowhere.
    fn reconcile(&self, number: usize, state: &mut State, requests: &[&Statement]) -> Result<(), Diagnostic> {
        let mut asked = IndexMap::new();
        for request in requests {
            let words = self.words(request.words).concat();
            let index = words.strip_prefix("parms->NAME2NAME_REQUIRE(triggers)[");
            let trigger = index.and_then(|index| index.strip_suffix("]=true")?.parse::<usize>().ok());
            let expected = "`parms->NAME2NAME_REQUIRE(triggers)[NUMBER] = true;`";
            asked.insert(trigger.ok_or_else(|| self.outside(request.words, expected))?, request.words);
        }
        if let Some(exit) = state.exits.iter().find(|exit| !asked.contains_key(&exit.trigger)) {
            let message =
                format!("state `{}` tests trigger {}, but never asks for it", state.label, exit.trigger);
            return Err(Diagnostic::error(message)
                .at(exit.span)
                .hint("the FSA's second `switch` must request it"));
        }
        asked.retain(|trigger, _| state.exits.iter().all(|exit| exit.trigger != *trigger));
        state.exits.extend(asked.into_iter().map(|(trigger, span)| Exit { trigger, target: number, span }));
        Ok(())
    }
}
