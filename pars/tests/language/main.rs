//! The language from outside: text in, a model or diagnostics out.

mod annotated;
mod limits;
mod meaning;
mod model;
mod mutation;
mod printer;
mod teams;
mod units;

use pars::model::Model;
use pars::{Compilation, Loader, Request, Source};

/// Files in memory. The first is the mission.
struct Files(Vec<Source>);

impl Loader for Files {
    fn load(&self, _from: &str, path: &str) -> Result<Source, String> {
        self.0
            .iter()
            .find(|file| file.name == path)
            .cloned()
            .ok_or_else(|| format!("there is no file `{path}`"))
    }
}

impl Files {
    /// A mission, followed by other files that each begin with a line `== name`.
    fn new(text: &str) -> Self {
        let files = text.split("\n== ").enumerate().map(|(index, part)| {
            let (name, text) =
                if index == 0 { ("mission.pars", part) } else { part.split_once('\n').unwrap_or((part, "")) };
            Source { name: name.to_owned(), text: text.to_owned() }
        });
        Self(files.collect())
    }

    /// Files whose names begin with `env` are given beside the mission.
    fn compile(&self, flags: Request) -> Compilation {
        let given =
            self.0.iter().enumerate().filter(|(index, file)| *index == 0 || file.name.starts_with("env"));
        pars::compile(&Request { files: given.map(|(_, file)| file.clone()).collect(), ..flags }, self)
    }
}

fn compile(text: &str) -> Compilation {
    Files::new(text).compile(Request::default())
}

fn messages(compilation: &Compilation) -> Vec<String> {
    compilation.diagnostics.iter().map(|diagnostic| diagnostic.brief(&compilation.sources)).collect()
}

/// The model of a text that must give no diagnostic.
#[track_caller]
fn model(text: &str) -> Model {
    let compilation = compile(text);
    assert_eq!(messages(&compilation), [""; 0]);
    compilation.model.unwrap()
}
