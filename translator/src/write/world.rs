//! Writes an overlay as regions and params, and sets each robot's start, obstacles and targets.

use std::collections::HashSet;

use geo::{Coord, Distance, Euclidean, LineString, Point, Polygon, Validation};
use pars::Diagnostic;

use super::Member;
use super::layout::{comment, listing, wrapped};
use crate::controller::Value;
use crate::literal::{Classes, number, point};
use crate::names::{Names, identifier, remark};
use crate::overlay::{Overlay, Shape, Style};

/// How far the simulator keeps a robot from the borders of the mission area.
const BORDER: f64 = 0.5;

/// A coordinate without the noise that adding the origin leaves in its last digits.
fn place(at: Coord) -> String {
    let tidy = |value: f64| (value * 1e9).round() / 1e9;
    point(tidy(at.x), tidy(at.y))
}

fn places(points: &[Coord]) -> String {
    format!("[{}]", points.iter().copied().map(place).collect::<Vec<_>>().join(", "))
}

/// Where the robot of this rank starts.
pub(super) fn start(overlay: Option<&Overlay>, rank: usize) -> Coord {
    let first = overlay.and_then(Overlay::start_place).unwrap_or_default();
    let rounded = |value: f64| (value * 10.0).round() / 10.0;
    Coord { x: rounded(first.x + rank as f64), y: rounded(first.y) }
}

/// `read` holds the names that the mission's nodes read.
pub(super) fn write(
    given: Option<&Overlay>,
    members: &[Member],
    read: &HashSet<&str>,
    names: &mut Names,
    warnings: &mut Vec<Diagnostic>,
) -> Result<String, Diagnostic> {
    let open_field = Overlay::open_field();
    let overlay = given.unwrap_or(&open_field);
    let mut text = obstacles(overlay);
    for passage in &overlay.places {
        let name = names.claim(&format!("place_{}", identifier(passage.name.text, "")));
        text += &format!("param {name} = {}\n", place(passage.points[0]));
    }
    text += &indoors(overlay, read, names, warnings)?;
    let has_objects = read.contains("overlay_objects");
    if has_objects {
        text += &objects(overlay, members);
    }
    if has_objects || read.contains("robot_colours") || read.contains("team_positions") {
        let positions: Vec<_> = members.iter().map(|member| member.own("position")).collect();
        text +=
            &wrapped(&format!("param robot_colours = [{}]", vec!["Colour.blue"; members.len()].join(", ")));
        text += &wrapped(&format!("fn team_positions() = [{}]", positions.join(", ")));
    }
    for (index, member) in members.iter().enumerate() {
        let others = members.iter().enumerate().filter(|(other, _)| *other != index);
        let others: String = others.map(|(_, other)| format!(", {}", other.own("robot"))).collect();
        let solid = if others.is_empty() {
            "overlay_obstacles".to_owned()
        } else {
            format!("union(overlay_obstacles{others})")
        };
        let corners = [Coord { x: BORDER, y: BORDER }, overlay.area - Coord { x: BORDER, y: BORDER }];
        let sees = has_objects && member.controller.uses("DETECT_OBJECTS");
        let settings = [
            ("start", Some(place(start(given, member.controller.rank)))),
            ("start_heading", Some(format!("{} deg", number(overlay.heading)))),
            ("obstacles", Some(solid)),
            ("targets", (sees || (has_objects && members.len() == 1)).then(|| "overlay_targets".to_owned())),
            ("mlab_borders", given.map(|_| places(&corners))),
        ];
        text += "\n";
        for (name, value) in settings {
            text.extend(value.map(|value| wrapped(&format!("set {} = {value}", member.own(name)))));
        }
    }
    Ok(text)
}

fn union(name: &str, parts: &[String]) -> String {
    match parts {
        [] => format!("region {name} = empty\n"),
        [only] => wrapped(&format!("region {name} = {only}")),
        _ => listing(&format!("region {name} = union("), parts, ")"),
    }
}

/// The lines among some shapes. One without length is left out.
fn lines<'s>(shapes: impl Iterator<Item = &'s Shape<'s>>) -> Vec<String> {
    let line = |shape: &Shape| {
        let mut points = shape.points.clone();
        points.dedup_by(|a, b| (a.x - b.x).hypot(a.y - b.y) < 1e-6);
        (points.len() > 1).then(|| format!("cnl_wall({})", places(&points)))
    };
    shapes.filter_map(line).collect()
}

fn obstacles(overlay: &Overlay) -> String {
    let discs = overlay.discs.iter().filter(|disc| disc.style == Style::Obstacle);
    let discs: Vec<_> = discs
        .map(|disc| format!("{{at: {}, radius: {}}}", place(disc.centre), number(disc.radius)))
        .collect();
    let mut sensed = vec!["overlay_walls".to_owned()];
    sensed.extend(lines(overlay.zones("WeatherZone")));
    let solid = match discs.is_empty() {
        true => "overlay_lines",
        false => "union(overlay_lines, [circle(disc.at, disc.radius) for disc in overlay_discs])",
    };
    listing("param overlay_discs = [", &discs, "]")
        + &union("overlay_walls", &lines(overlay.walls.iter()))
        + &union("overlay_lines", &sensed)
        + &format!("region overlay_obstacles = {solid}\n")
}

/// The classes of the objects that some node can get to see.
fn sought(members: &[Member]) -> Classes {
    let mut sought = 0;
    for controller in members.iter().map(|member| member.controller) {
        let is_sensor = |value: &Value| controller.node(value).is_some_and(|node| node.is("DETECT_OBJECTS"));
        for node in controller.nodes(controller.roots()) {
            let reads_sensor =
                node.inputs.iter().flat_map(Value::terms).any(|term| is_sensor(&Value::Term(term)));
            sought |= match (node.input("classes"), node.input("remove_these")) {
                _ if node.definition.is_custom => Classes::ALL.0,
                _ if !reads_sensor => 0,
                (Some(Value::Classes(classes)), Some(Value::Bool(false))) => classes.0,
                (Some(Value::Classes(classes)), Some(Value::Bool(true))) => !classes.0,
                _ => Classes::ALL.0,
            };
        }
    }
    Classes(sought)
}

fn objects(overlay: &Overlay, members: &[Member]) -> String {
    let sought = sought(members);
    let (mut items, mut targets) = (Vec::new(), Vec::new());
    for disc in overlay.discs.iter().filter(|disc| disc.class.0 & sought.0 != 0) {
        let mut target = "-1".to_owned();
        if disc.style != Style::Obstacle {
            target = targets.len().to_string();
            targets.push(format!("overlay_objects[{}].at", items.len()));
        }
        let (at, radius, colour) =
            (place(disc.centre), number(disc.radius), disc.class.colours().collect::<String>());
        items.push(format!(
            "{{at: {at}, radius: {radius}, colour: {colour}, style: Style.{:?}, target: {target}}}",
            disc.style
        ));
    }
    let remark = match overlay.discs.len() - items.len() {
        0 => String::new(),
        others => comment(&format!(
            "No node looks for the colours of the overlay's {others} other objects and obstacles."
        )),
    };
    format!("\n{remark}")
        + &listing("param overlay_objects = [", &items, "]")
        + &wrapped(&format!("param overlay_targets = [{}]", targets.join(", ")))
}

fn outline(shape: &Shape) -> Polygon {
    let mut points = shape.points.clone();
    points.dedup();
    Polygon::new(LineString::new(points), Vec::new())
}

/// Declares a region for each outline, and gives their names. A faulty one is an error only if it is needed.
fn outlines<'s>(
    shapes: impl Iterator<Item = &'s Shape<'s>>,
    kind: &str,
    needed: bool,
    names: &mut Names,
    text: &mut String,
) -> Result<Vec<String>, Diagnostic> {
    let mut declared = Vec::new();
    for shape in shapes {
        let polygon = outline(shape);
        if polygon.is_valid() {
            let name = names.claim(&format!("{kind}_{}", identifier(shape.name.text, "")));
            let corners = &polygon.exterior().0;
            *text += &wrapped(&format!("region {name} = polygon({})", places(&corners[..corners.len() - 1])));
            declared.push(name);
        } else if needed {
            let error = Diagnostic::error(format!("the outline of this {kind} crosses or retraces itself"));
            return Err(error.at(shape.name.span));
        } else {
            *text += &comment(&format!(
                "The {kind} \"{}\" is left out: its outline crosses itself.",
                remark(shape.name.text)
            ));
        }
    }
    Ok(declared)
}

fn indoors(
    overlay: &Overlay,
    read: &HashSet<&str>,
    names: &mut Names,
    warnings: &mut Vec<Diagnostic>,
) -> Result<String, Diagnostic> {
    let mut text = String::new();
    let rooms = outlines(overlay.rooms.iter(), "room", read.contains("overlay_rooms"), names, &mut text)?;
    if read.contains("overlay_rooms") {
        text += &union("overlay_rooms", &rooms);
    }
    let extents = overlay.hallways.iter().map(|hallway| &hallway.extents);
    let hallways = outlines(extents, "hallway", read.contains("overlay_in_hallways"), names, &mut text)?;
    if read.contains("overlay_in_hallways") {
        let tests: Vec<_> = hallways.iter().map(|hallway| format!("within(p, {hallway})")).collect();
        text += &listing("fn overlay_in_hallways(p) = [", &tests, "]");
    }
    if read.contains("overlay_hallways") {
        let line = |hallway: &crate::overlay::Hallway| {
            let [first, last] = hallway.ends.map(place);
            format!("{{first: {first}, last: {last}, width: {}}}", number(hallway.width))
        };
        text += &listing(
            "param overlay_hallways = [",
            &overlay.hallways.iter().map(line).collect::<Vec<_>>(),
            "]",
        );
    }
    if read.contains("overlay_doors") {
        let rooms: Vec<_> = overlay.rooms.iter().map(outline).collect();
        let doors = overlay.doors.iter().map(|shape| door(shape, &rooms, warnings));
        text += &listing("param overlay_doors = [", &doors.collect::<Result<Vec<_>, _>>()?, "]");
    }
    Ok(text)
}

/// A door leads into the room that is nearer to one of its sides than any is to the other.
fn door(shape: &Shape, rooms: &[Polygon], warnings: &mut Vec<Diagnostic>) -> Result<String, Diagnostic> {
    const PROBE: f64 = 0.3;
    let (middle, along) = ((shape.points[0] + shape.points[1]) / 2.0, shape.points[1] - shape.points[0]);
    let width = along.x.hypot(along.y);
    if width == 0.0 {
        return Err(Diagnostic::error("this door has no width").at(shape.name.span));
    }
    let left = Coord { x: -along.y, y: along.x } / width;
    let gap = |side: Coord| {
        let gaps = rooms.iter().map(|room| Euclidean.distance(&Point(middle + side * PROBE), room));
        gaps.fold(f64::INFINITY, f64::min)
    };
    if gap(left) == gap(-left) {
        let warning = Diagnostic::warning("no single room lies behind this door").at(shape.name.span);
        warnings.push(warning.hint("it is taken to lead to the left, as seen from its first point"));
    }
    let inward = if gap(-left) < gap(left) { -left } else { left };
    Ok(format!(
        "{{middle: {}, half_width: {}, inward: {}}}",
        place(middle),
        number((width * 5e8).round() / 1e9),
        place(inward)
    ))
}
