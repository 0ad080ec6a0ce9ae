//! Reads a table with a row for each experiment. A row has the counts of its trials, and either a predicted rate or
//! a mission that is verified to get one.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use vipars_engine::{Error, Options, Verification};
use vipars_load::{Inputs, Mission};
use vipars_monitor::table;
use vipars_monitor::table::Table;

use super::outcomes::is_summary;
use super::{Study, prediction};
use crate::evidence::agreement::{Count, Pair, Prediction};
use crate::evidence::{normalise, quoted};

/// The headings that are accepted for each column, with its usual name first.
const COLUMNS: [&[&str]; 9] = [
    &["successes", "succeeded", "success", "passes", "passed"],
    &["trials", "runs", "totalruns", "total", "attempts", "n"],
    &["predicted", "prediction"],
    &["name", "label", "experiment"],
    &["mission"],
    &["env", "robot"],
    &["set", "settings"],
    &["criterion"],
    &["failures", "failed"],
];

const MOST_ROWS: usize = 10_000;

/// Pairs each row's counts with its prediction. Rows that name the same inputs share one verification.
pub(super) fn read(
    path: &Path,
    study: &Study,
    options: &Options,
    warnings: &mut Vec<String>,
) -> Result<Vec<Pair>, Error> {
    if !(study.predicted.is_empty() && study.names.is_empty() && study.deadlines.is_empty()) {
        return Err(Error::new("a table of experiments gives its own predictions, criteria and names"));
    }
    let mut table = Table::open(path, |cell| COLUMNS[0].contains(&&*normalise(cell)))?;
    let header = table.header.clone().unwrap_or_default();
    let mut columns = [None; COLUMNS.len()];
    for (names, found) in COLUMNS.iter().zip(&mut columns) {
        let mut matching = (0..header.len()).filter(|&column| names.contains(&&*normalise(&header[column])));
        *found = matching.next();
        if matching.next().is_some() {
            return Err(Error::new(format!("{}: two columns may be the `{}`", table.name, names[0])));
        }
    }
    if columns[0].is_none() || columns[1].or(columns[8]).is_none() {
        let found = if header.is_empty() { "no header".into() } else { quoted(&header) };
        return Err(Error::new(format!(
            "{} needs the columns `successes` and `trials`, and has {found}",
            table.name
        )));
    }
    let is_percent = columns[2].is_some_and(|column| header[column].contains('%'));
    let (mut pairs, mut verified) = (Vec::new(), BTreeMap::<_, Verification>::new());
    while table.next_row()?.is_some() {
        let cells = columns.map(|column| column.map_or("", |column| table.row().cell(column)));
        let [successes, trials, predicted, name, mission, env, settings, criterion, failures] = cells;
        if is_summary(table.row()) {
            warnings.push(format!("{}:{}: a row of totals was left out", table.name, table.row().line));
            continue;
        } else if pairs.len() == MOST_ROWS {
            return Err(table.error(format!("there are more than {MOST_ROWS} experiments")));
        }
        let number = |cell: &str, what: &str| {
            let number = table.numerals.number(cell).map_err(|cause| table.error(cause))?;
            number.ok_or_else(|| table.error(format!("`{what}` needs a number, and has `{cell}`")))
        };
        let whole = |cell: &str, what: &str| match number(cell, what)? {
            count @ 0.0..1e15 if count.fract() == 0.0 => Ok(count as u64),
            _ => Err(table.error(format!("`{what}` needs a whole number, and has `{cell}`"))),
        };
        let successes = whole(successes, "successes")?;
        let trials = if columns[1].is_some() {
            whole(trials, "trials")?
        } else {
            successes + whole(failures, "failures")?
        };
        let count = Count::new(successes, trials).map_err(|cause| table.error(cause))?;
        let (prediction, criterion_name) = if table::is_missing(predicted) {
            let inputs = inputs(study, path, [mission, env, settings, criterion])
                .map_err(|cause| table.error(cause))?;
            let Inputs { mission, env, settings, criteria, .. } = inputs.clone();
            let key = (mission, env, settings, criteria);
            if !verified.contains_key(&key) {
                let result = Mission::load(&inputs).and_then(|mission| mission.verify(options));
                let result = result.map_err(|error| table.error(error.messages().join("; ")))?;
                warnings.extend(result.warnings.clone());
                verified.insert(key.clone(), result);
            }
            let all: Vec<_> = verified[&key].criteria.iter().map(|result| result.name.as_str()).collect();
            let chosen = match all[..] {
                [.., last] if is_formula(criterion) => last,
                [only] if criterion.is_empty() => only,
                _ if all.contains(&criterion) => criterion,
                _ => {
                    return Err(table
                        .error(format!("`criterion` must name one of {}, or be a formula", quoted(&all))));
                }
            };
            let name = if criterion.is_empty() { chosen } else { criterion };
            (prediction(&verified[&key], chosen), name.to_owned())
        } else {
            let scale = if is_percent || predicted.ends_with('%') { 100.0 } else { 1.0 };
            let rate = number(predicted.trim_end_matches('%').trim_end(), "predicted")? / scale;
            (Prediction::stated(rate), criterion.to_owned())
        };
        let parts: Vec<_> =
            [mission, settings, &criterion_name].into_iter().filter(|part| !part.is_empty()).collect();
        let name = [name.into(), parts.join(", ")].into_iter().find(|name: &String| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("experiment_{}", pairs.len() + 1));
        pairs.push(Pair { name, prediction: prediction.map_err(|cause| table.error(cause))?, count });
    }
    if pairs.is_empty() {
        return Err(Error::new(format!("{} has no experiments", table.name)));
    }
    Ok(pairs)
}

/// Whether a `criterion` cell holds a formula, rather than the name of one of the mission's criteria.
fn is_formula(criterion: &str) -> bool {
    !criterion.chars().all(|c| c.is_alphanumeric() || "_.".contains(c))
}

/// The inputs of a row's mission: the study's inputs with the row's cells applied. A file that a cell names is
/// looked for beside the table first.
fn inputs(
    study: &Study,
    table: &Path,
    [mission, env, settings, criterion]: [&str; 4],
) -> Result<Inputs, String> {
    let parts = |cell: &str| -> Vec<String> {
        cell.split(';').map(|part| part.trim().to_owned()).filter(|part| !part.is_empty()).collect()
    };
    let files = |cell: &str| {
        let found = |name: String| {
            Some(table.with_file_name(&name)).filter(|path| path.exists()).unwrap_or(PathBuf::from(name))
        };
        parts(cell).into_iter().map(found).collect::<Vec<_>>()
    };
    let mut inputs = study.mission.clone().unwrap_or_default();
    if !mission.is_empty() {
        inputs.mission = files(mission);
    } else if inputs.mission.is_empty() {
        return Err("the row has no prediction: give it a `predicted` rate or a `mission`".into());
    }
    inputs.env.extend(files(env));
    inputs.settings.extend(parts(settings));
    inputs.criteria.extend(is_formula(criterion).then(|| criterion.to_owned()));
    Ok(inputs)
}
