//! The result of `tune` as text, and a design as a file.

use std::path::{Path, PathBuf};

use pars::FileId;
use pars::syntax::{Declaration, parse_file};
use vipars_analysis::supervise::design::{apply, parts};
use vipars_analysis::supervise::{Settings, Trial, Tuning};
use vipars_analysis::units::WrittenUnits;
use vipars_base::format::significant;
use vipars_engine::Verdict;
use vipars_load::{Inputs, Mission};

use super::verification;
use super::words::{command, counted, cut_short, probability, table};

/// More trials than this are left to the JSON.
const MOST_SHOWN: usize = 12;

/// The arguments of a command line that name a mission. The `--require` flags are included only with `thresholds`,
/// since `simulate` needs none to replay a run.
pub fn words(inputs: &Inputs, thresholds: bool) -> Vec<String> {
    let path = |path: &PathBuf| path.display().to_string();
    let flags = [
        ("--env", inputs.env.iter().map(path).collect()),
        ("--overlay", inputs.overlay.iter().map(path).collect()),
        ("--nodes", inputs.nodes.iter().map(path).collect()),
        ("--tree", inputs.tree.iter().cloned().collect()),
        ("--distro", inputs.distro.iter().map(ToString::to_string).collect()),
        ("--map", inputs.map.iter().map(path).collect()),
        ("--keep-out", inputs.keep_out.iter().map(path).collect()),
        ("--speed-mask", inputs.speed_mask.iter().map(path).collect()),
        ("--start", inputs.start.iter().cloned().collect()),
        ("--goal", inputs.goals.clone()),
        ("--set", inputs.settings.clone()),
        ("--criterion", inputs.criteria.clone()),
        ("--require", if thresholds { inputs.requirements.clone() } else { Vec::new() }),
    ];
    let flags = flags
        .into_iter()
        .flat_map(|(flag, values): (_, Vec<_>)| values.into_iter().flat_map(|value| [flag.into(), value]));
    inputs.mission.iter().map(path).chain(flags).collect()
}

/// The command line that verifies a mission with its thresholds.
pub fn verify_command(inputs: &Inputs) -> String {
    command(std::iter::once("verify").chain(words(inputs, true).iter().map(String::as_str)))
}

/// What `vipars tune` prints. `design` is the mission with the result's settings, and `objective` is the text of
/// what was optimised.
pub fn text(result: &Tuning, design: &Inputs, objective: Option<&str>) -> String {
    let chosen = result.written_units.text(&result.settings);
    let headline = match (result.found, result.verification.verdict) {
        (true, _) => format!("Found {chosen}"),
        _ if result.verification.cut_short => {
            format!("No design was shown to meet the criteria in time. The best so far is {chosen}")
        }
        (_, Some(Verdict::Undecided)) => {
            format!(
                "No design was shown to meet the criteria. The best is too near a threshold to tell: {chosen}"
            )
        }
        _ => format!("No design was found that meets the criteria. The nearest miss is {chosen}"),
    };
    let value =
        objective.zip(result.objective).filter(|(text, _)| !result.settings.contains_key(text.trim()));
    let value = value.map(|(text, value)| format!(", where {text} is {}", significant(value, 4)));
    let errors = result.trials.iter().filter_map(|trial| Some((trial, trial.error.as_ref()?)));
    let errors = errors.clone().next().map(|(trial, error)| {
        let count = counted(errors.count(), "candidate", "candidates");
        format!(
            "The model had an error for {count}. With {}: {error}\n",
            result.written_units.text(&trial.settings)
        )
    });
    format!(
        "{}{headline}{}.\n\n{}\n{}{}Tried {} in {}, the fresh ones above included. To verify the design:\n  {}",
        cut_short(result.verification.cut_short),
        value.unwrap_or_default(),
        verification::text(&result.verification, &words(design, false)),
        trials(&result.trials, &result.written_units, objective.is_some()),
        errors.unwrap_or_default(),
        counted(result.trials.len(), "candidate", "candidates"),
        counted(result.total_runs, "run", "runs"),
        verify_command(design),
    )
}

/// A table of the first trial and the last few.
fn trials(trials: &[Trial], units: &WrittenUnits, has_objective: bool) -> String {
    let Some(first) = trials.iter().find(|trial| trial.error.is_none()) else { return String::new() };
    let names = first.settings.keys().chain(first.probabilities.keys()).map(String::as_str);
    let head =
        ["trial"].into_iter().chain(names).chain(has_objective.then_some("objective")).chain(["runs", ""]);
    let mut rows = vec![head.map(String::from).collect()];
    let skipped = 1..(trials.len() + 1).saturating_sub(MOST_SHOWN);
    for (index, trial) in trials.iter().enumerate() {
        if skipped.contains(&index) {
            rows.extend((index == 1).then(|| vec!["…".into()]));
            continue;
        }
        let estimates =
            first.probabilities.keys().map(|name| trial.probabilities.get(name)?.as_f64().map(probability));
        let numbers = estimates.chain(has_objective.then(|| trial.objective.map(|x| significant(x, 4))));
        let settings = trial.settings.iter().map(|(name, value)| units.of(name).setting(value));
        let cells = std::iter::once((index + 1).to_string()).chain(settings);
        let cells = cells.chain(numbers.map(|number| number.unwrap_or_else(|| "-".into())));
        rows.push(cells.chain([trial.runs.to_string(), trial.outcome.describe().into()]).collect());
    }
    table(&rows, "") + "\n"
}

/// The text of a PARS file, to be saved at `path`, that applies `settings` to the mission `base`. It also gives the
/// inputs that verify the mission with that file.
pub fn design_file(path: &Path, base: &Inputs, settings: &Settings) -> (String, Inputs) {
    let (mut files, params) = parts(settings);
    let mut inputs = apply(base, settings);
    // A translated mission cannot be named together with a PARS file, so the design is passed with `--env`. The
    // robot stays there too, because the translation looks for it among those files.
    let is_translated = vipars_load::is_translated(&inputs);
    if is_translated {
        files.clear();
        inputs.env.push(path.into());
    } else {
        inputs.mission.insert(0, path.into());
        inputs.env.retain(|file| !files.contains(file));
    }
    let mut without_flags = inputs.clone();
    without_flags
        .settings
        .retain(|setting| !settings.contains_key(setting.split('=').next().unwrap_or_default().trim()));
    // Among the files beside a translated mission, none wins over another. So where one of them sets the same param,
    // only `--set` can decide.
    let needs_flags = is_translated && sets_any(base, settings);
    let inputs = if needs_flags { inputs } else { without_flags };
    // A `use` is resolved relative to the file that has it, so a design in another folder needs absolute paths.
    let is_here = path.parent().is_none_or(|folder| folder.as_os_str().is_empty());
    let uses = files.iter().map(|file| {
        let absolute = file.canonicalize().ok().filter(|_| !is_here);
        format!("use \"{}\"\n", absolute.as_ref().unwrap_or(file).display())
    });
    let sets = params.iter().map(|setting| format!("set {}\n", setting.replacen('=', " = ", 1)));
    let how = verify_command(&inputs).replace(['\n', '\r'], " ");
    let why = if needs_flags {
        "Another file sets some of these too, so they must be given with `--set`"
    } else if is_translated {
        "Name this file after the robot"
    } else {
        "Name this file before the mission, so that it overrides the mission's own `set`s"
    };
    let head = format!("// {why}:\n//   {how}\n");
    (std::iter::once(head).chain(uses).chain(sets).collect(), inputs)
}

/// Whether one of a mission's `--nodes` or `--env` files has a `set` for a param of the design.
fn sets_any(inputs: &Inputs, settings: &Settings) -> bool {
    let files = Mission::load(inputs).map(|mission| mission.files()).unwrap_or_default();
    inputs.nodes.iter().chain(&inputs.env).filter_map(|path| files.get(path)).any(|bytes| {
        let (file, _) = parse_file(FileId::default(), &String::from_utf8_lossy(bytes));
        file.declarations()
            .any(|it| matches!(it, Declaration::Set(name, _) if settings.contains_key(&name.text)))
    })
}
