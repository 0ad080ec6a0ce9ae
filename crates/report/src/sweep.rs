//! The points of a sweep as a table, or as CSV. It reads them as JSON, which is how a resumed sweep has them.

use indexmap::IndexSet;
use serde_json::Value;
use vipars_analysis::supervise::Grid;
use vipars_analysis::supervise::design::written;
use vipars_base::format::significant;
use vipars_engine::Error;

use super::words::{counted, headed_table, probability};

fn items<'a>(point: &'a Value, list: &str) -> impl Iterator<Item = &'a Value> {
    point[list].as_array().into_iter().flatten()
}

/// The names that occur in the list `criteria` or `measures` of any point. Points can differ, because a chosen
/// robot may bring criteria of its own.
pub(super) fn names<'a>(grid: &Grid<&'a Value>, list: &str) -> IndexSet<&'a str> {
    grid.points.iter().flat_map(|point| items(point, list)).filter_map(|item| item["name"].as_str()).collect()
}

/// The entry of this name in a point's list `criteria` or `measures`, or null.
pub(super) fn named<'a>(point: &'a Value, list: &str, name: &str) -> &'a Value {
    items(point, list).find(|item| item["name"] == name).unwrap_or(&Value::Null)
}

fn estimate(criterion: &Value) -> String {
    let [p, lower, upper, below, above] = ["probability", "lower", "upper", "below", "above"]
        .map(|field| criterion[field].as_f64().map(probability));
    match (p, lower.zip(upper), below, above) {
        (_, _, Some(bound), _) => format!("below {bound}"),
        (_, _, _, Some(bound)) => format!("above {}", bound.trim_start_matches("above ")),
        (Some(p), Some((lower, upper)), ..) if criterion["exact"] != true => {
            format!("{p} ({lower} to {upper})")
        }
        (p, ..) => p.unwrap_or_else(|| "-".into()),
    }
}

/// What `vipars sweep` prints: a table with a row for each point.
pub fn text(grid: &Grid<&Value>) -> String {
    let (criteria, measures) = (names(grid, "criteria"), names(grid, "measures"));
    let has_verdicts = grid.points.iter().any(|point| point["verdict"].is_string());
    let head = (grid.axes.keys().cloned().chain(criteria.iter().map(|name| name.to_string())))
        .chain(measures.iter().map(|name| format!("mean {name}")))
        .chain(has_verdicts.then(|| "verdict".into()));
    let rows = grid.points.iter().map(|point| {
        let settings =
            grid.axes.keys().map(|name| grid.written_units.of(name).setting(&point["settings"][name]));
        if point["error"].is_string() {
            return settings.chain(["error".into()]).collect();
        }
        let mean =
            |name| named(point, "measures", name)["mean"].as_f64().map_or("-".into(), |x| significant(x, 4));
        (settings.chain(criteria.iter().map(|name| estimate(named(point, "criteria", name)))))
            .chain(measures.iter().map(|name| mean(name)))
            .chain(point["verdict"].as_str().map(String::from))
            .collect()
    });
    headed_table(head, rows, "")
        + &shortfall(grid).map(|sentence| format!("\n{sentence}")).unwrap_or_default()
}

/// If the sweep was cut short, a sentence that says how far it came.
pub fn shortfall(grid: &Grid<&Value>) -> Option<String> {
    let count: usize = grid.axes.values().map(|values| values.as_array().map_or(1, Vec::len)).product();
    let (done, all) = (grid.points.len(), counted(count, "point", "points"));
    grid.cut_short.then(|| format!("The sweep was cut short after {done} of {all}."))
}

/// A value as a cell of CSV. Text that begins like a formula gets a leading quote, so that a spreadsheet does not
/// evaluate it.
fn cell(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) if text.trim_start().starts_with(['=', '+', '-', '@']) => format!("'{text}"),
        _ => written(value),
    }
}

/// What `vipars sweep --csv` prints.
pub fn csv(grid: &Grid<&Value>) -> Result<String, Error> {
    type Cell<'a> = Box<dyn Fn(&Value) -> String + 'a>;
    let mut columns: Vec<(String, Cell)> = Vec::new();
    for name in grid.axes.keys() {
        columns.push((name.clone(), Box::new(move |point| cell(&point["settings"][name]))));
    }
    let lists: [(_, &[_]); 2] = [
        ("criteria", &["probability", "lower", "upper", "verdict"]),
        ("measures", &["mean", "sd", "p05", "median", "p95", "never"]),
    ];
    for (list, fields) in lists {
        for (name, field) in
            names(grid, list).into_iter().flat_map(|name| fields.iter().map(move |it| (name, it)))
        {
            columns.push((
                format!("{name}.{field}"),
                Box::new(move |point| cell(&named(point, list, name)[field])),
            ));
        }
    }
    for field in ["deadlock", "verdict", "runs", "error"] {
        // A param may be called `runs` too.
        let name = if grid.axes.contains_key(field) { format!("result.{field}") } else { field.into() };
        columns.push((name, Box::new(move |point| cell(&point[field]))));
    }
    let mut bytes = Vec::new();
    let mut write = || -> csv::Result<()> {
        let mut writer = csv::Writer::from_writer(&mut bytes);
        writer.write_record(columns.iter().map(|column| &column.0))?;
        grid.points
            .iter()
            .try_for_each(|point| writer.write_record(columns.iter().map(|column| column.1(point))))
    };
    write().map_err(|cause| Error::new(format!("cannot write CSV: {cause}")))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}
