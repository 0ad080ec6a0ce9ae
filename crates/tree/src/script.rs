//! The scripts of BehaviorTree.CPP version 4: text to a syntax tree.

use logos::Logos;

use crate::limits;

/// An assignment, or an expression for its value.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Statement {
    /// What is assigned to and how, from left to right: `a := b += 1` has two.
    pub targets: Vec<(String, Assignment)>,
    pub value: Expr,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Assignment {
    /// `:=`
    Create,
    /// `=`
    Replace,
    /// `+=` and the like.
    Update(Operator),
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Expr {
    Integer(f64),
    Real(f64),
    Boolean(bool),
    Text(String),
    /// An entry or an enum name. `@` in front means the root's entry.
    Name(String),
    Negate(Box<Expr>),
    Not(Box<Expr>),
    Complement(Box<Expr>),
    Binary(Operator, Box<Expr>, Box<Expr>),
    /// A chain such as `0 < x <= 3`.
    Compare(Box<Expr>, Vec<(Comparison, Expr)>),
    Conditional(Box<[Expr; 3]>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Join,
    BitAnd,
    BitOr,
    BitXor,
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Comparison {
    Equal,
    NotEqual,
    Less,
    AtMost,
    Greater,
    AtLeast,
}

impl Expr {
    pub fn operands(&self) -> Vec<&Self> {
        match self {
            Self::Negate(a) | Self::Not(a) | Self::Complement(a) => vec![a],
            Self::Binary(_, a, b) => vec![a, b],
            Self::Compare(first, rest) => {
                [&**first].into_iter().chain(rest.iter().map(|link| &link.1)).collect()
            }
            Self::Conditional(parts) => parts.iter().collect(),
            _ => Vec::new(),
        }
    }

    /// This expression and all inside it.
    pub fn descendants(&self) -> impl Iterator<Item = &Self> {
        let mut open = vec![self];
        std::iter::from_fn(move || open.pop().inspect(|expr| open.extend(expr.operands().into_iter().rev())))
    }

    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.descendants()
            .filter_map(|expr| if let Self::Name(name) = expr { Some(name.as_str()) } else { None })
    }
}

#[derive(Logos, Clone, Copy, Debug, PartialEq)]
#[logos(skip r"\s+")]
enum Token {
    #[regex(r"[0-9]+")]
    #[regex(r"0[xX][0-9a-fA-F]+")]
    Integer,
    #[regex(r"[0-9]+(\.[0-9]+([eE][+-]?[0-9]+)?|[eE][+-]?[0-9]+)")]
    Real,
    #[regex(r"'[^']*'")]
    #[regex(r#""[^"]*""#)]
    Text,
    #[regex(r"[@\p{XID_Start}_]\p{XID_Continue}*")]
    Name,
    #[regex(r":=|[-+*/=!<>]=|&&|\|\||\.\.|[-+*/=!<>&|^~?:;()]")]
    Symbol,
}

/// The binary operators from loosest to tightest. The comparisons take the place of the empty row.
const LEVELS: [&[(&str, Operator)]; 7] = [
    &[("||", Operator::Or)],
    &[("&&", Operator::And)],
    &[],
    &[("|", Operator::BitOr), ("^", Operator::BitXor)],
    &[("&", Operator::BitAnd)],
    &[("+", Operator::Add), ("-", Operator::Subtract), ("..", Operator::Join)],
    &[("*", Operator::Multiply), ("/", Operator::Divide)],
];

const COMPARISONS: [(&str, Comparison); 6] = [
    ("==", Comparison::Equal),
    ("!=", Comparison::NotEqual),
    ("<", Comparison::Less),
    ("<=", Comparison::AtMost),
    (">", Comparison::Greater),
    (">=", Comparison::AtLeast),
];

const ASSIGNMENTS: [(&str, Assignment); 6] = [
    (":=", Assignment::Create),
    ("=", Assignment::Replace),
    ("+=", Assignment::Update(Operator::Add)),
    ("-=", Assignment::Update(Operator::Subtract)),
    ("*=", Assignment::Update(Operator::Multiply)),
    ("/=", Assignment::Update(Operator::Divide)),
];

/// Parses a script of one or more statements. The error is the cause, in words.
pub(crate) fn parse(text: &str) -> Result<Vec<Statement>, String> {
    let tokens = Token::lexer(text).spanned().map(|(token, range)| match (token, text.get(range.clone())) {
        (Ok(token), Some(word)) => Ok((token, word)),
        _ => Err(match text.get(range.start..).and_then(|rest| rest.chars().next()).unwrap_or('?') {
            '\'' | '"' => "a text is never closed".to_owned(),
            other => format!("scripts have no `{other}`"),
        }),
    });
    let mut parser = Parser { tokens: tokens.collect::<Result<_, _>>()?, next: 0, nesting: 0 };
    let mut statements = vec![parser.statement()?];
    while parser.next < parser.tokens.len() {
        // The library needs no `;` between statements that cannot be read as one.
        while parser.eat(";") {}
        if parser.next < parser.tokens.len() {
            statements.push(parser.statement()?);
        }
    }
    Ok(statements)
}

struct Parser<'a> {
    tokens: Vec<(Token, &'a str)>,
    next: usize,
    /// How many operands are being read inside each other.
    nesting: usize,
}

/// An expression with its number of levels.
type Parsed = Result<(Expr, usize), String>;

fn too_deep() -> String {
    format!("an expression has more than {} levels", limits::SCRIPT_DEPTH)
}

fn above(expr: Expr, depth: usize) -> Parsed {
    if depth < limits::SCRIPT_DEPTH { Ok((expr, depth + 1)) } else { Err(too_deep()) }
}

impl<'a> Parser<'a> {
    fn peek(&self, ahead: usize) -> &'a str {
        self.tokens.get(self.next + ahead).map_or("", |token| token.1)
    }

    fn eat(&mut self, symbol: &str) -> bool {
        self.eat_one_of(&[(symbol, ())]).is_some()
    }

    fn eat_one_of<T: Copy>(&mut self, table: &[(&str, T)]) -> Option<T> {
        let found = table.iter().find(|row| row.0 == self.peek(0))?;
        self.next += 1;
        Some(found.1)
    }

    fn expect(&mut self, symbol: &str) -> Result<(), String> {
        if self.eat(symbol) { Ok(()) } else { Err(self.unexpected(&format!("`{symbol}`"))) }
    }

    fn unexpected(&self, wanted: &str) -> String {
        match self.peek(0) {
            "" => format!("it ends where {wanted} should follow"),
            found if ASSIGNMENTS.iter().any(|row| row.0 == found) => {
                format!("vipars takes `{found}` only after an entry's name at the start of a statement")
            }
            found => format!("`{found}` stands where {wanted} should"),
        }
    }

    fn statement(&mut self) -> Result<Statement, String> {
        let mut targets = Vec::new();
        while let Some(&(Token::Name, name)) = self.tokens.get(self.next)
            && let Some(row) = ASSIGNMENTS.iter().find(|row| row.0 == self.peek(1))
            && !matches!(name, "true" | "false")
        {
            targets.push((name.to_owned(), row.1));
            self.next += 2;
        }
        let value = self.conditional()?.0;
        if matches!(value, Expr::Name(_)) && self.peek(0) == "(" {
            return Err("scripts have no functions".into());
        }
        Ok(Statement { targets, value })
    }

    fn nested(&mut self, parse: fn(&mut Self) -> Parsed) -> Parsed {
        if self.nesting == limits::SCRIPT_DEPTH {
            return Err(too_deep());
        }
        self.nesting += 1;
        let parsed = parse(self);
        self.nesting -= 1;
        parsed
    }

    fn conditional(&mut self) -> Parsed {
        let (condition, depth) = self.binary(0)?;
        if !self.eat("?") {
            return Ok((condition, depth));
        }
        let yes = self.nested(Self::conditional)?;
        self.expect(":")?;
        let no = self.nested(Self::conditional)?;
        above(Expr::Conditional(Box::new([condition, yes.0, no.0])), depth.max(yes.1).max(no.1))
    }

    fn binary(&mut self, level: usize) -> Parsed {
        let Some(operators) = LEVELS.get(level) else { return self.unary() };
        let (mut left, mut depth) = self.binary(level + 1)?;
        while let Some(operator) = self.eat_one_of(operators) {
            let right = self.binary(level + 1)?;
            (left, depth) = above(Expr::Binary(operator, left.into(), right.0.into()), depth.max(right.1))?;
        }
        let mut links = Vec::new();
        while operators.is_empty()
            && let Some(comparison) = self.eat_one_of(&COMPARISONS)
        {
            let right = self.binary(level + 1)?;
            depth = depth.max(right.1) + usize::from(!links.is_empty());
            links.push((comparison, right.0));
        }
        if links.is_empty() { Ok((left, depth)) } else { above(Expr::Compare(left.into(), links), depth) }
    }

    fn unary(&mut self) -> Parsed {
        let prefixes: [(_, fn(_) -> _); 3] = [("-", Expr::Negate), ("!", Expr::Not), ("~", Expr::Complement)];
        if let Some(prefix) = self.eat_one_of(&prefixes) {
            let (operand, depth) = self.nested(Self::unary)?;
            return above(prefix(operand.into()), depth);
        }
        if self.eat("(") {
            let inner = self.nested(Self::conditional)?;
            return self.expect(")").map(|()| inner);
        }
        let number = |word: &str| {
            let hexadecimal = word.strip_prefix("0x").or(word.strip_prefix("0X"));
            let value = hexadecimal
                .map_or(word.parse().ok(), |digits| u64::from_str_radix(digits, 16).ok().map(|x| x as f64));
            value.filter(|x: &f64| x.is_finite()).ok_or_else(|| format!("the number `{word}` is too large"))
        };
        let expr = match self.tokens.get(self.next) {
            Some(&(Token::Integer, word)) => Expr::Integer(number(word)?),
            Some(&(Token::Real, word)) => Expr::Real(number(word)?),
            Some(&(Token::Text, word)) => Expr::Text(word[1..word.len() - 1].to_owned()),
            Some(&(Token::Name, word @ ("true" | "false"))) => Expr::Boolean(word == "true"),
            Some(&(Token::Name, word)) => Expr::Name(word.to_owned()),
            _ => return Err(self.unexpected("a value")),
        };
        self.next += 1;
        Ok((expr, 1))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn operators_bind_as_in_the_library() {
        for (plain, bracketed) in [
            ("x & 2 == 2", "(x & 2) == 2"),
            ("a || b && !c == 0", "a || (b && ((!c) == 0))"),
            ("a | b & c + d * -e", "a | (b & (c + (d * (-e))))"),
            ("y = a ? b : c ? 1 : 2", "y = (a ? b : (c ? 1 : 2))"),
            ("1..2;;", "(1) .. (0x2)"),
        ] {
            assert_eq!(parse(plain).unwrap(), parse(bracketed).unwrap(), "{plain}");
        }
    }

    #[test]
    fn mistakes_are_named() {
        for (script, cause) in [
            ("x := 7 % 2", "no `%`"),
            ("x := 'a", "never closed"),
            ("abs(x)", "no functions"),
            ("x +", "it ends"),
            ("", "it ends"),
            ("1 = x", "only after an entry's name"),
            ("1e999", "too large"),
            (&"(".repeat(100_000), "levels"),
            (&"1+".repeat(100_000), "levels"),
        ] {
            assert!(parse(script).unwrap_err().contains(cause), "{cause}");
        }
    }
}
