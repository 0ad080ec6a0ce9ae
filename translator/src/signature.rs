//! The CNL types of a node's inputs and output, as its `@node` lines state them.

use std::fmt::{self, Display, Formatter};

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Type {
    /// The unknown type of a node that has no `@node` line. The PARS checker finds any mismatch later.
    Unstated,
    Void,
    Double,
    Int,
    Boolean,
    Vector,
    Position,
    Obstacles,
    Objects,
    Object,
    /// A string that names an entry of the store.
    Key,
    /// A string that nothing reads.
    Text,
    /// A string, read as its leading integer.
    Digits,
    /// A mask, read as a list of colours.
    Classes,
    /// A mask, read as the colour of its lowest bit.
    Class,
    /// A string, read as a colour.
    Colour,
    /// A PARS enum, given by a value's name or number.
    Enum(String),
}

const SPELLINGS: [(&str, Type); 15] = [
    ("void", Type::Void),
    ("double", Type::Double),
    ("int", Type::Int),
    ("boolean", Type::Boolean),
    ("Vector", Type::Vector),
    ("robot_position", Type::Position),
    ("obs_array", Type::Obstacles),
    ("ObjectList", Type::Objects),
    ("ObjectReading", Type::Object),
    ("key", Type::Key),
    ("text", Type::Text),
    ("digits", Type::Digits),
    ("classes", Type::Classes),
    ("class", Type::Class),
    ("colour", Type::Colour),
];

impl Type {
    fn named(word: &str) -> Self {
        let known = SPELLINGS.iter().find(|(spelling, _)| *spelling == word);
        known.map_or_else(|| Self::Enum(word.to_owned()), |(_, known)| known.clone())
    }

    /// Whether an input of this type may be linked to such an output.
    pub fn accepts(&self, output: &Self) -> bool {
        match (self, output) {
            (_, Self::Void) | (Self::Key | Self::Text | Self::Digits, _) => false,
            (Self::Unstated, _) | (_, Self::Unstated) | (Self::Double, Self::Int) => true,
            _ => self == output,
        }
    }

    /// Some PARS value of this type, if that needs no knowledge of the world.
    pub fn sample(&self) -> Option<&'static str> {
        match self {
            Self::Double | Self::Int => Some("0"),
            Self::Boolean => Some("false"),
            Self::Vector => Some("(0, 0)"),
            Self::Position => Some("(0, 0, 0)"),
            _ => None,
        }
    }
}

impl Display for Type {
    fn fmt(&self, f: &mut Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Enum(name) => name,
            Self::Key | Self::Text | Self::Digits | Self::Colour => "string",
            Self::Classes | Self::Class => "class mask",
            _ => SPELLINGS.iter().find(|(_, known)| known == self).map_or("value", |(spelling, _)| spelling),
        })
    }
}

#[derive(Clone, Debug)]
pub(crate) struct Input {
    pub name: String,
    pub ty: Type,
    pub is_list: bool,
    /// The key that the node uses without a link to name it.
    pub fixed_key: Option<String>,
}

#[derive(Clone, Debug)]
pub(crate) struct Signature {
    pub inputs: Vec<Input>,
    pub output: Type,
}

impl Signature {
    /// Reads `[list] TYPE name, key name = "text", … -> TYPE`.
    pub fn read(text: &str) -> Result<Self, String> {
        let (inputs, output) = text.rsplit_once("->").ok_or("an `@node` line ends in `-> TYPE`")?;
        let inputs = inputs.split(',').filter(|input| !input.trim().is_empty()).map(|input| {
            let (head, key) = input.split_once('=').map_or((input, None), |(head, key)| (head, Some(key)));
            let (is_list, ty, name) = match head.split_whitespace().collect::<Vec<_>>()[..] {
                ["list", ty, name] if key.is_none() => (true, ty, name),
                [ty, name] if key.is_none() || ty == "key" => (false, ty, name),
                _ => {
                    return Err(format!(
                        "expected `TYPE name` in the `@node` line, found `{}`",
                        input.trim()
                    ));
                }
            };
            let fixed_key = key.map(|key| key.trim().trim_matches('"').to_owned());
            Ok(Input { name: name.to_owned(), ty: Type::named(ty), is_list, fixed_key })
        });
        Ok(Self { inputs: inputs.collect::<Result<_, _>>()?, output: Type::named(output.trim()) })
    }

    /// The signature of a definition that states none.
    pub fn unstated(parameters: &[String]) -> Self {
        let input =
            |name: &String| Input { name: name.clone(), ty: Type::Unstated, is_list: false, fixed_key: None };
        Self { inputs: parameters.iter().map(input).collect(), output: Type::Unstated }
    }

    pub fn input(&self, name: &str) -> Option<&Input> {
        self.inputs.iter().find(|input| input.name == name)
    }
}
