//! `vipars supervise`.

use std::path::PathBuf;

use serde_json::Value;
use vipars_report::supervision;

use super::arguments::EngineArguments;
use super::tune::{check_output, write_design};
use super::{Exit, console};
use crate::{Error, Inputs, KnowledgeBase, Request};

#[derive(clap::Args)]
pub(super) struct Supervise {
    /// The knowledge base: a file, or repair.toml, which is built in. It may run any program
    #[arg(value_name = "KB.toml")]
    knowledge: PathBuf,
    /// A request or a goal of the knowledge base, a request in a .toml file, or a mission
    request: String,
    /// Give an input of the goal: a text, or JSON
    #[arg(long = "input", value_name = "NAME=VALUE", value_parser = assignment)]
    inputs: Vec<(String, Value)>,
    /// Override a value of the context, likewise
    #[arg(long, value_name = "NAME=VALUE", value_parser = assignment)]
    context: Vec<(String, Value)>,
    /// The most tries for one item, over all goals and operators
    #[arg(long, value_name = "N", default_value_t = Request::MAX_TRIES)]
    max_tries: usize,
    /// Print the result as JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    mission: MissionFlags,
    #[command(flatten)]
    engine: EngineArguments,
}

/// Flags for goals that work on a mission. Each but `--output` appends to the goal's input of the same name.
#[derive(clap::Args)]
#[command(next_help_heading = "For a mission")]
struct MissionFlags {
    /// A robot or a world, such as pioneer3at.pars
    #[arg(long, value_name = "FILE")]
    env: Vec<String>,
    /// The map of a MissionLab mission
    #[arg(long, value_name = "FILE.ovl")]
    overlay: Option<String>,
    /// A tree's leaves, or more CNL nodes for a MissionLab mission, written in PARS
    #[arg(long, value_name = "FILE.pars")]
    nodes: Vec<String>,
    /// The tree to run, where the file has several
    #[arg(long, value_name = "ID")]
    tree: Option<String>,
    /// The version of Nav2's nodes: humble, jazzy, kilted or rolling
    #[arg(long, value_name = "NAME")]
    distro: Option<String>,
    /// Override a param or a region
    #[arg(long, value_name = "NAME=EXPR")]
    set: Vec<String>,
    /// Ask for this formula too; it may begin with 'name:' or 'name >= p:'
    #[arg(long, value_name = "FORMULA", allow_hyphen_values = true)]
    criterion: Vec<String>,
    /// Give a criterion a threshold, as in 'docked>=0.9'
    #[arg(long, value_name = "NAME>=P")]
    require: Vec<String>,
    /// Write the design, if one is found, as `set` lines
    #[arg(short, long, value_name = "FILE.pars")]
    output: Option<PathBuf>,
}

/// Reads `NAME=VALUE`. The value is JSON if it parses as such, and otherwise a string.
fn assignment(text: &str) -> Result<(String, Value), &'static str> {
    let (name, value) = text.split_once('=').ok_or("it has no `=`")?;
    Ok((name.trim().into(), serde_json::from_str(value).unwrap_or_else(|_| value.into())))
}

impl Supervise {
    pub(super) fn run(self) -> Result<Exit, Error> {
        let base = KnowledgeBase::load(&self.knowledge)?;
        let mut request = base.request(&self.request)?;
        request.inputs.extend(self.inputs);
        request.context.extend(self.context);
        request.max_tries = self.max_tries;
        let MissionFlags { env, overlay, nodes, tree, distro, set, criterion, require, output } =
            self.mission;
        let files = [("env", env), ("overlay", Vec::from_iter(overlay)), ("nodes", nodes)];
        let of_tree = [("tree", Vec::from_iter(tree)), ("distro", Vec::from_iter(distro))];
        for (name, more) in files.into_iter().chain(of_tree).chain([
            ("set", set),
            ("criterion", criterion),
            ("require", require),
        ]) {
            if !more.is_empty() {
                // An item's own input would override the shared one, so the flag is appended to both.
                let items = request.sequence.iter_mut().filter(|item| item.contains_key(name));
                for inputs in items.chain([&mut request.inputs]) {
                    let given =
                        inputs.remove(name).map(|given| given.as_array().cloned().unwrap_or(vec![given]));
                    let all = given.into_iter().flatten().chain(more.iter().map(|word| word.as_str().into()));
                    inputs.insert(name.into(), all.collect());
                }
            }
        }
        if let Some(path) = &output {
            if request.sequence.len() > 1 {
                return Err(Error::new("one file cannot hold the designs of a sequence; use `--json`"));
            }
            let read = vec![PathBuf::from(&self.request), self.knowledge];
            check_output(path, &Inputs { mission: read, ..Inputs::default() })?;
        }
        let result = base.supervise(&request, &self.engine.options())?;
        let designs = result.items.iter().filter_map(|item| item.design()?.verification.as_ref());
        console::warn_briefly(designs.flat_map(|it| &it.warnings));
        if self.json {
            console::print_json(&result)?;
        } else {
            console::print(&supervision::text(&result))?;
        }
        if let Some(path) = &output {
            let design = result.items.first().filter(|item| item.succeeded).and_then(|item| item.design());
            write_design(path, design.and_then(|it| it.mission.as_ref().zip(it.settings.as_ref())))?;
        }
        Ok(if result.succeeded { Exit::Fine } else { Exit::NotMet })
    }
}
