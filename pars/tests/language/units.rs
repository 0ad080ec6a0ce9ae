//! The values of units, and the silence of the shipped models. The warnings are in `cases/units.pars`.

use std::path::{Path, PathBuf};

use pars::syntax::{Dialect, ExprKind, Unit, parse_expr};
use pars::{FileId, Loader, Request, Source};

use crate::{Files, messages};

#[test]
fn a_unit_gives_the_double_that_is_nearest_to_its_definition() {
    for (text, expected) in [
        ("36 km/h", 10.0),
        ("0.1 h", 360.0),
        ("1.1 km", 1100.0),
        ("9.81 m/s^2", 9.81),
        ("2rad/s^2", 2.0),
        ("20 Hz", 20.0),
        ("7%", 0.07),
        ("99.9 %", 0.999),
    ] {
        let ExprKind::Number(number) = parse_expr(FileId(0), text, Dialect::Model).unwrap().kind else {
            panic!("{text}")
        };
        assert_eq!(number.value, expected, "{text}");
    }
}

#[test]
fn a_value_is_shown_as_it_was_written() {
    for unit in Unit::ALL {
        for numeral in ["1", "-0.3", "57.5", "1e-7", "0"] {
            assert_eq!(unit.literal(unit.to_si(numeral.parse().unwrap()), 14), unit.after(numeral));
        }
    }
}

#[test]
fn a_flag_is_checked_as_a_set_is() {
    let request = Request { settings: vec!["speed=2 min".into()], ..Request::default() };
    let found = messages(&Files::new("param speed = 1 m/s").compile(request));
    assert!(
        found.len() == 1 && found[0].starts_with("--set:1:7: `speed` is a speed, not a time"),
        "{found:?}"
    );
}

/// The library, read as if it were the user's own files, since the built-in ones get no warnings about units.
struct Shipped(PathBuf);

impl Loader for Shipped {
    fn load(&self, _: &str, path: &str) -> Result<Source, String> {
        let read = |folder: &str| std::fs::read_to_string(self.0.join(folder).join(path));
        let text = read("models").or_else(|_| read("missions")).map_err(|cause| cause.to_string())?;
        Ok(Source { name: path.to_owned(), text })
    }
}

#[test]
fn no_shipped_model_has_a_warning_about_units() {
    let shipped = Shipped(Path::new(env!("CARGO_MANIFEST_DIR")).join(".."));
    let file = |name: &str| shipped.load("", name).unwrap();
    let mission = |text: &str| Source { name: "mission".into(), text: text.into() };
    let mut jobs = Vec::new();
    for entry in
        ["models", "missions"].into_iter().flat_map(|folder| shipped.0.join(folder).read_dir().unwrap())
    {
        let name = entry.unwrap().file_name().into_string().unwrap();
        if name.ends_with(".pars") {
            let needs_robot = file(&name).text.contains("--env pioneer3at.pars");
            jobs.push(
                [file(&name)].into_iter().chain(needs_robot.then(|| file("pioneer3at.pars"))).collect(),
            );
        }
    }
    for robot in ["turtlebot", "differential", "ideal", "car", "mecanum"] {
        jobs.push(vec![file("waypoints.pars"), file(&format!("{robot}.pars"))]);
    }
    jobs.push(vec![
        mission("use \"navigation.pars\" process Mission = NavigateTo<(1, 1)>"),
        file("pioneer3at.pars"),
    ]);
    assert!(jobs.len() > 50);
    let mut found = Vec::new();
    for files in jobs {
        let compilation = pars::compile(&Request { files, ..Request::default() }, &shipped);
        let is_run = compilation.sources.get(FileId::MISSION).text.contains("process Mission");
        assert!(compilation.model.is_some() || !is_run, "{:?}", messages(&compilation));
        found.extend(
            messages(&compilation)
                .into_iter()
                .filter(|it| it.contains("bare number") || it.contains("SI units")),
        );
    }
    assert_eq!(found, [""; 0]);
}
