//! What the tests of MissionLab missions share: the corpus, and small missions written in CDL.

use serde_json::Value;

use crate::support::{Scratch, shared};

/// A mission of the corpus, with full paths.
pub struct Mission {
    pub cdl: String,
    pub robots: Vec<String>,
    pub overlay: Option<String>,
    /// For each robot, the procedures that the corpus's index lists.
    pub procedures: Vec<Vec<String>>,
}

impl Mission {
    /// A command on its CNL files and its overlay.
    pub fn arguments<'a>(&'a self, command: &'a str, rest: &[&'a str]) -> Vec<&'a str> {
        let overlay = self.overlay.iter().flat_map(|overlay| ["--overlay", overlay]);
        let files = self.robots.iter().map(String::as_str).chain(overlay);
        std::iter::once(command).chain(files).chain(rest.iter().copied()).collect()
    }
}

pub fn corpus() -> Option<Vec<Mission>> {
    let folder = shared("missionlab")?;
    let index = std::fs::read_to_string(format!("{folder}/INDEX.csv")).unwrap();
    let mut missions = Vec::<Mission>::new();
    for row in index.lines().skip(1) {
        let cells: Vec<_> = row.split(',').collect();
        let cdl = format!("{folder}/{}", cells[1]);
        if missions.last().is_none_or(|last| last.cdl != cdl) {
            let overlay = cells[2].split_whitespace().next().map(|overlay| format!("{folder}/{overlay}"));
            missions.push(Mission { cdl, robots: Vec::new(), overlay, procedures: Vec::new() });
        }
        let mission = missions.last_mut().unwrap();
        mission.robots.push(format!("{folder}/{}", cells[0]));
        mission.procedures.push(cells[8].split_whitespace().map(str::to_owned).collect());
    }
    Some(missions)
}

/// The mission of the corpus whose CDL file's path ends so.
pub fn mission(cdl: &str) -> Option<Mission> {
    Some(corpus()?.into_iter().find(|mission| mission.cdl.ends_with(cdl)).unwrap())
}

/// A CDL file with one robot for each actuator.
pub fn robots(actuators: &[String]) -> String {
    let robot = |(k, actuator)| {
        format!("vehicle(bound_to = testRobot{0}:PIONEERAT(testRobot{0}:[{actuator}]))", k + 1)
    };
    format!(
        "bindArch AuRA.urban;\n[{}]",
        actuators.iter().enumerate().map(robot).collect::<Vec<_>>().join(",\n")
    )
}

/// Wheels that move `step` metres a cycle for each unit of `behavior`.
pub fn wheels(behavior: &str, step: f64) -> String {
    format!(
        "DRIVE(v = {behavior}, max_vel = {{100}}, base_vel = {{{step}}}, cautious_vel = {{0}}, cautious_mode = {{false}})"
    )
}

/// An FSA that goes from `Start` to `S1` at once, and on through `S2`, … by each state's trigger. It ends in `End`.
pub fn chain(states: &[(&str, &str)]) -> String {
    let name = |at: usize| if at == states.len() { "End".to_owned() } else { format!("S{}", at + 1) };
    let state = |(at, (behavior, trigger))| {
        format!(
            "society[{0}] = [{behavior}], rules[{0}] = if [{trigger}] goto {1},\n",
            name(at),
            name(at + 1)
        )
    };
    let states: String = states.iter().copied().enumerate().map(state).collect();
    format!(
        "FSA(society[Start] = [Stop], rules[Start] = if [Immediate] goto S1,\n{states}society[End] = [Stop])"
    )
}

/// A folder with `m.cdl` and `m.ovl`: a field of 100 m with these features, in which robots start at (10, 10).
pub fn scene(actuators: &[String], features: &str) -> Scratch {
    let overlay = format!("MISSION-AREA 100 100\n{features}\nPP StartPlace 10 10 0.2\n");
    Scratch::new().with("m.cdl", robots(actuators)).with("m.ovl", overlay)
}

/// The first cycles of a scene on the ideal simulator. Cycle n is row n - 1.
pub fn cycles(scene: &Scratch, count: usize, more: &[&str]) -> Vec<Value> {
    let horizon = format!("horizon={} * tick", count - 1);
    let fixed = ["simulate", "m.cdl", "--overlay", "m.ovl", "--env", "missionlab.pars", "--set", &horizon];
    let rows = scene.run(&[&fixed, more].concat()).json_lines();
    assert_eq!(rows.len(), count);
    rows
}

pub fn xy(vector: &Value) -> [f64; 2] {
    ["x", "y"].map(|axis| vector[axis].as_f64().unwrap_or_else(|| panic!("{vector} is no vector")))
}

#[track_caller]
pub fn assert_near(found: [f64; 2], expected: [f64; 2], tolerance: f64, what: &str) {
    let gap = (found[0] - expected[0]).hypot(found[1] - expected[1]);
    assert!(
        gap <= tolerance * expected[0].hypot(expected[1]).mul_add(1e-6, 1.0),
        "{what}: {found:?}, not {expected:?}"
    );
}

/// The first cycle in which a signal names a state.
pub fn entered(rows: &[Value], signal: &str, state: &str) -> Option<usize> {
    rows.iter().position(|row| row[signal] == state).map(|row| row + 1)
}

/// The probability of the criterion of this name.
#[track_caller]
pub fn probability(result: &Value, name: &str) -> f64 {
    let criterion = result["criteria"].as_array().unwrap().iter().find(|criterion| criterion["name"] == name);
    criterion.unwrap_or_else(|| panic!("no criterion `{name}` in {result}"))["probability"].as_f64().unwrap()
}
