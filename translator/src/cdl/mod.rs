//! Reads a CDL file into one [`Network`] for each robot, with its own table of the common agents.

mod expand;
mod lexer;
lalrpop_util::lalrpop_mod!(
    #[allow(clippy::all, unused)]
    grammar,
    "/cdl/grammar.rs"
);

use pars::{Diagnostic, FileId};

use crate::library::Library;
use crate::network::{MAX_DEPTH, Network};
use crate::parsing::{Word, span, syntax_error, tokens};
use lexer::Token;

/// The agents that are known without MissionLab's libraries.
pub(crate) const AGENTS: &str = include_str!("agents.cdl");

const COMPILE: &str = "compile the mission to CNL with MissionLab's `cdl`, and give vipars the `.cnl` files";

pub(crate) struct File<'a> {
    architecture: Word<'a>,
    instances: Vec<(Word<'a>, Agent<'a>)>,
    team: Agent<'a>,
}

/// `name`, `label:name(items)`, or the group `label:[items]`, whose name is empty.
pub(crate) struct Agent<'a> {
    label: Option<Word<'a>>,
    name: Word<'a>,
    items: Option<Vec<Item<'a>>>,
}

pub(crate) enum Item<'a> {
    Agent(Agent<'a>),
    Parameter(Word<'a>, Option<Value<'a>>),
    Input(Input<'a>),
}

/// `name[index] |label| = value`.
pub(crate) struct Input<'a> {
    name: Word<'a>,
    index: Option<Word<'a>>,
    label: Option<&'a str>,
    value: Option<Value<'a>>,
}

pub(crate) enum Value<'a> {
    Agent(Agent<'a>),
    /// Also `{^}` and `{^ TYPE %name}`.
    Literal(Word<'a>),
    /// `if trigger goto state`.
    Rule(Agent<'a>, Word<'a>),
}

/// Reads a mission. `agents` is the file whose text is [`AGENTS`].
pub(crate) fn read<'a>(
    text: &'a str,
    file: FileId,
    agents: FileId,
    library: &Library,
    warnings: &mut Vec<Diagnostic>,
) -> Result<Vec<Network<'a>>, Vec<Diagnostic>> {
    let table = parse(AGENTS, agents).map_err(|error| vec![error])?;
    let mission = parse(text, file).map_err(|error| vec![error])?;
    let architecture = mission.architecture;
    if architecture.text != table.architecture.text {
        let message =
            format!("only the agents of `AuRA.urban` are known, not those of `{}`", architecture.text);
        return Err(vec![Diagnostic::error(message).at(architecture.span).hint(COMPILE)]);
    }
    expand::team(&mission, &table, library, warnings)
}

fn parse(text: &str, file: FileId) -> Result<File<'_>, Diagnostic> {
    let whole = span(file, 0..text.len());
    let mut depth = 0_usize;
    let shallow = tokens::<Token>(text, whole).map(|token| {
        let (start, token, end) = token?;
        match token {
            Token::Open | Token::Begin => depth += 1,
            Token::Close | Token::End => depth = depth.saturating_sub(1),
            _ => {}
        }
        if depth > MAX_DEPTH {
            let message = format!("the agents are nested more than {MAX_DEPTH} deep");
            return Err(Diagnostic::error(message).at(span(file, start..end)));
        }
        Ok((start, token, end))
    });
    grammar::FileParser::new()
        .parse(file, shallow)
        .map_err(|error| syntax_error(error, text, whole, "the CDL file"))
}
