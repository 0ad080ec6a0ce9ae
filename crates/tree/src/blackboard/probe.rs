//! Asks the PARS compiler for the types of expressions and of leaves' results, by compiling a process that publishes them.

use pars::model::{Model, Type as ParsType};
use pars::{Loader, Request, Source};

use super::range::{Texts, Type};
use crate::names::{Names, verbatim};

/// What a probe is compiled with.
#[derive(Clone, Copy)]
pub(crate) struct Probe<'a> {
    /// The user's files.
    pub files: &'a [Source],
    pub loader: &'a dyn Loader,
}

/// A term to run, and the expressions whose types are wanted after it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Question {
    pub term: String,
    pub values: Vec<String>,
}

impl Probe<'_> {
    /// The type of each value of each question, where it is one that an entry can hold. `declarations` are those of
    /// the translation that the user's files may rely on. Errors are left for the real compilation to report.
    pub fn ask(
        &self,
        questions: &[&Question],
        declarations: &str,
        names: &Names,
        texts: &Texts,
    ) -> Vec<Vec<Option<Type>>> {
        let mut names = names.clone();
        let (mut text, mut processes, mut signals) = (String::new(), Vec::new(), Vec::new());
        for Question { term, values } in questions {
            let own: Vec<_> = values.iter().map(|_| names.claim("probe")).collect();
            let sets: String =
                own.iter().zip(values).map(|(signal, value)| format!("; Set<{signal}, {value}>")).collect();
            processes.push(names.claim("Probe"));
            text += &format!("process {} = {term}{sets}\n", processes[processes.len() - 1]);
            signals.push(own);
        }
        text += &format!("process Mission = {}\nprocess Child(port) = Stop\n", processes.join(" | "));
        text = names.spell(&format!("{}\n{declarations}\n{text}", texts.declaration()));
        let probe = Source { name: "(probe)".into(), text };
        let files = [probe].into_iter().chain(self.files.iter().cloned()).collect();
        let request = Request { files, settings: vec!["horizon = 1".into()], ..Request::default() };
        let compilation = pars::compile(&request, self.loader);
        let model = compilation.model.or(compilation.partial_model);
        let text_enum = names.spell("Text");
        let type_of = |name: &String| {
            let model = model.as_ref()?;
            let signal = model.signals.iter().find(|signal| signal.name == *name)?;
            convert(&signal.ty, model, &text_enum, texts)
        };
        signals.iter().map(|own| own.iter().map(type_of).collect()).collect()
    }
}

fn convert(ty: &ParsType, model: &Model, text_enum: &str, texts: &Texts) -> Option<Type> {
    Some(match ty {
        ParsType::Real => Type::Number,
        ParsType::Bool => Type::Boolean,
        ParsType::Vector(length) => Type::Vector(*length),
        ParsType::List(_, 0) => Type::List(Type::Number.into(), 0),
        ParsType::List(item, length) => Type::List(convert(item, model, text_enum, texts)?.into(), *length),
        ParsType::Enum(id) if model[*id].name == text_enum => Type::Text,
        ParsType::Enum(id) => {
            Type::Other(verbatim(&format!("{}.{}", model[*id].name, model[*id].variants.first()?)))
        }
        ParsType::Record(fields) => {
            let field = |(name, ty): &(String, _)| {
                Some(format!("{}: {}", verbatim(name), convert(ty, model, text_enum, texts)?.blank(texts)))
            };
            Type::Other(format!("{{{}}}", fields.iter().map(field).collect::<Option<Vec<_>>>()?.join(", ")))
        }
        ParsType::Region => Type::Other("empty".into()),
        ParsType::Distribution(_) | ParsType::Never => return None,
    })
}
