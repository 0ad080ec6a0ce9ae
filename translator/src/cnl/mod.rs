//! Reads a CNL file into a [`Network`].

mod lexer;
lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused)]
    grammar,
    "/cnl/grammar.rs"
);

use indexmap::IndexMap;
use pars::{Diagnostic, FileId, Span};

use crate::fsa;
use crate::network::{Automaton, Link, Network, Node, Source};
use crate::parsing::{Word, span, syntax_error, tokens};

pub(crate) enum Item<'a> {
    Teammate(Word<'a>),
    Procedure { output: Word<'a>, name: Word<'a>, code: Span },
    Node { name: Word<'a>, procedure: Word<'a>, links: Vec<(Word<'a>, Value<'a>)> },
}

pub(crate) enum Value<'a> {
    Node(Word<'a>),
    Literal(Word<'a>),
}

pub(crate) fn read(text: &str, file: FileId) -> Result<Network<'_>, Vec<Diagnostic>> {
    let whole = span(file, 0..text.len());
    let (robot, items) = grammar::FileParser::new()
        .parse(file, tokens::<lexer::Token>(text, whole))
        .map_err(|error| vec![syntax_error(error, text, whole, "the CNL file")])?;

    let mut errors = Vec::new();
    let mut teammates = Vec::new();
    let mut procedures = IndexMap::new();
    let mut drafts = IndexMap::new();
    for item in items {
        let (name, earlier) = match item {
            Item::Teammate(name) => {
                teammates.push(name.text);
                continue;
            }
            Item::Procedure { output, name, code } => {
                let automaton = automaton(text, output, code).map_err(|error| errors.push(error)).ok();
                (name, procedures.insert(name.text, (name, automaton)).map(|(earlier, _)| earlier))
            }
            Item::Node { name, procedure, links } => {
                (name, drafts.insert(name.text, (name, procedure, links)).map(|(earlier, ..)| earlier))
            }
        };
        if let Some(earlier) = earlier {
            let error = Diagnostic::error(format!("`{}` is defined twice", name.text));
            errors.push(error.at(name.span).label(earlier.span, "first here"));
        }
    }

    let mut used = vec![false; procedures.len()];
    let mut nodes = Vec::new();
    for &(name, procedure, ref written) in drafts.values() {
        let mut links = Vec::new();
        for (name, value) in written {
            let source = match value {
                Value::Literal(literal) => Source::Literal(*literal),
                Value::Node(input) => {
                    let Some(index) = drafts.get_index_of(input.text) else {
                        errors.push(no_such_node(*name, *input));
                        continue;
                    };
                    Source::Node(index, input.span)
                }
            };
            links.push(Link { name: *name, source });
        }
        let automaton = procedures.get_full(procedure.text).and_then(|(index, _, (_, automaton))| {
            used[index] = true;
            automaton.clone()
        });
        nodes.push(Node { name, procedure, automaton, links });
    }
    // CNL has no end marker, so this is the only sign that a file was cut off between two actuators.
    if let (true, Some(index)) = (errors.is_empty(), used.iter().position(|used| !used)) {
        let (name, _) = procedures[index];
        errors.push(
            Diagnostic::error(format!("no node runs `{}`: the file is cut off", name.text)).at(name.span),
        );
    }
    if !errors.is_empty() {
        return Err(errors);
    }
    Network::new(robot, teammates, nodes).map_err(|error| vec![error])
}

fn no_such_node(link: Word, input: Word) -> Diagnostic {
    let error =
        Diagnostic::error(format!("`{}` links to `{}`, but there is no such node", link.text, input.text));
    let hint = if input.text.starts_with('$') {
        "is the file cut off?".to_owned()
    } else {
        format!("a literal stands in braces: `{{{}}}`", input.text)
    };
    error.at(input.span).hint(hint)
}

fn automaton(text: &str, output: Word, code: Span) -> Result<Automaton, Diagnostic> {
    let (start, end) = (code.start as usize, code.end as usize - "pend".len());
    if text[start..end].contains("Qlearn") {
        return Err(Diagnostic::error("unsupported procedure: a Q-learning coordinator").at(output.span));
    }
    if output.text != "Vector" {
        let message =
            format!("unsupported procedure: an automaton whose output is `{}`, not `Vector`", output.text);
        return Err(Diagnostic::error(message).at(output.span));
    }
    let find = |from: usize, keyword: &str| {
        lexer::keyword_line(&text[from..end], keyword).map(|at| from + at).ok_or_else(|| {
            Diagnostic::error(format!("this procedure has no `{keyword}` line")).at(output.span)
        })
    };
    let header = find(start, "header")?;
    let body = find(header, "body")?;
    let sections = [start + "once".len()..header, header + "header".len()..body, body + "body".len()..end];
    fsa::read(text, sections.map(|range| span(code.file, range)))
}
