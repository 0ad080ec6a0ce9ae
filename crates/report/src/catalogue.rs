//! The built-in library with its parameters, described by the models' documentation comments.

use pars::FileId;
use pars::syntax::{Declaration, parse_file};
use serde::Serialize;
use vipars_load::built_in;

use super::words::table;

/// The built-in models and example missions. As JSON it is what `vipars models --json` prints.
#[derive(Serialize)]
pub struct Catalogue {
    models: Vec<Entry>,
    missions: Vec<Entry>,
}

#[derive(Serialize)]
struct Entry {
    name: &'static str,
    description: String,
    /// The files whose parameters it has too.
    uses: Vec<String>,
    parameters: Vec<Parameter>,
}

#[derive(Serialize)]
struct Parameter {
    name: String,
    default: String,
    description: String,
}

impl Entry {
    fn new((name, text): (&'static str, &'static str)) -> Self {
        let (tree, _) = parse_file(FileId(0), text);
        let opening = tree.doc(text) + " ";
        let description = opening.split_inclusive(". ").next().unwrap_or_default().trim().into();
        let mut entry = Self { name, description, uses: Vec::new(), parameters: Vec::new() };
        for (item, declaration) in tree.parsed() {
            match declaration {
                Declaration::Use(path, _) => entry.uses.push(path.text.clone()),
                Declaration::Param(name, value) | Declaration::Region(name, value) => {
                    entry.parameters.push(Parameter {
                        name: name.text.clone(),
                        default: value.to_string(),
                        description: item.doc.to_string(),
                    });
                }
                _ => {}
            }
        }
        entry
    }

    fn text(&self) -> String {
        let uses =
            if self.uses.is_empty() { String::new() } else { format!("    uses {}\n", self.uses.join(", ")) };
        let rows = self.parameters.iter().map(|parameter| {
            let default = if parameter.default.len() > 28 { "…" } else { &parameter.default };
            vec![format!("{} = {default}", parameter.name), parameter.description.clone()]
        });
        format!("{}: {}\n{uses}{}", self.name, self.description, table(&rows.collect::<Vec<_>>(), "    "))
    }
}

impl Catalogue {
    /// Reads the built-in library.
    pub fn built_in() -> Self {
        Self {
            models: built_in(false).map(Entry::new).collect(),
            missions: built_in(true).map(Entry::new).collect(),
        }
    }

    /// What `vipars models` prints.
    pub fn text(&self) -> String {
        let models: Vec<_> = self.models.iter().map(Entry::text).collect();
        let missions: Vec<_> =
            self.missions.iter().map(|entry| vec![entry.name.into(), entry.description.clone()]).collect();
        format!(
            "{}\nExample missions\n{}\n`vipars models NAME` prints a file.",
            models.join("\n"),
            table(&missions, "    ")
        )
    }
}
