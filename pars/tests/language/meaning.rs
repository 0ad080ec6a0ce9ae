//! What the tree and the model keep besides values: comments, units, robots and origins.

use pars::front_end::Translation;
use pars::model::{Definition, Model};
use pars::syntax::{Unit, parse_file};
use pars::{FileId, Origin, Source, Sources, Span};

use crate::{compile, messages, model};

fn definition<'m>(model: &'m Model, name: &str) -> &'m Definition {
    model.definitions.iter().find(|definition| definition.name == name).unwrap()
}

#[test]
fn every_byte_of_a_broken_file_is_in_its_tree() {
    let too_many_errors = "param = // a\n".repeat(300);
    let mixed =
        "\u{feff}// top\r\nparam a = (1, // in\r\n 2) $ \"open\r\nset = 3 // after\nfn f() = 1\n// end";
    for text in [mixed, too_many_errors.as_str(), "", "// only"] {
        let (tree, _) = parse_file(FileId(0), text);
        let spans = tree.items.iter().map(|item| item.span).chain(tree.comments.iter().map(|it| it.span));
        let mut rest = text.as_bytes().to_vec();
        spans.for_each(|span| rest[span.range()].fill(b' '));
        assert_eq!(String::from_utf8(rest).unwrap().trim_start_matches('\u{feff}').trim(), "");
        assert_eq!(tree.comments.len(), text.matches("//").count());
    }
    let (tree, errors) = parse_file(FileId(0), mixed);
    let parsed: Vec<_> = tree.items.iter().map(|item| item.declaration.is_some()).collect();
    assert_eq!((parsed, errors.len()), (vec![false, false, true], 2));
}

#[test]
fn a_comment_documents_the_declaration_beside_or_below_it() {
    let text = "// The file.\n\nparam a = 1\n// Two\n// lines.\nparam b = 2 param c = 3\nparam d = 4 // Of d.\n\
        param e = 5\n// Above.\nparam f = [ // Beside.\n1, // Inside.\n2]\nregion g = map(\"a//b.yaml\")\n\
        // Safe.\ncriterion h: true";
    for line_end in ["\n", "\r\n", "\r"] {
        let text = text.replace('\n', line_end);
        let model = model(&text);
        let docs = ["a", "b", "c", "d", "e", "f", "g"].map(|name| &*definition(&model, name).declared.doc);
        assert_eq!(docs, ["", "Two lines.", "", "Of d.", "", "Beside.", ""]);
        assert_eq!(&*model.criteria[0].doc, "Safe.");
        let sources = compile(&text).sources;
        let written = ["f", "g"].map(|name| sources.one_line(definition(&model, name).value.span));
        assert_eq!(written, ["[ 1, 2]", "map(\"a//b.yaml\")"]);
    }
}

#[test]
fn a_param_has_the_unit_and_the_comment_of_its_declaration_and_of_its_set() {
    let model = model(
        "use \"robot\" set speed = 0.2 // Indoors.\nset reach = 30 cm
        param goal = (-3 m, 40 cm) param pose = (1 m, 2 m, 30 deg) param area = 2 m * 3 m param start = (1, 1)
        param guess = 3 // In m.
        param push = 0.5 m/s²\n== robot\nparam speed = 1 m/s // The maker's.\nparam reach = 1",
    );
    let speed = definition(&model, "speed");
    assert_eq!((&*speed.declared.doc, &*speed.set.as_ref().unwrap().doc), ("The maker's.", "Indoors."));
    assert_eq!(definition(&model, "reach").set.as_ref().unwrap().unit, Some(Unit::Centimetre));
    let names = ["speed", "reach", "goal", "pose", "area", "start", "guess", "push", "tick"];
    let units = names.map(|name| definition(&model, name).si_unit().map_or("", Unit::symbol));
    assert_eq!(units, ["m/s", "m", "m", "", "", "m", "", "m/s²", "s"]);
}

#[test]
fn a_model_with_errors_keeps_what_could_be_checked() {
    for fault in ["param b = (", "param b = 1 + true", "use \"absent\" param b = other"] {
        let compilation = compile(&format!("param a = 2 m // Kept.\n{fault}\nfn f() = 1"));
        assert_eq!(messages(&compilation).len(), 1, "{fault}");
        assert!(compilation.model.is_none());
        assert_eq!(&*definition(compilation.partial_model.as_ref().unwrap(), "a").declared.doc, "Kept.");
        assert_eq!(compilation.trees[0].declarations().last().unwrap().name().text, "f");
    }
}

#[test]
fn each_instance_with_a_position_is_a_robot() {
    let model = model(
        "use \"robot\" as lead use \"robot\" as rear region obstacles = empty
        process SYS = lead.Env | rear.Env\n== robot\nuse \"arm\" as arm signal heading = 0
        region robot = circle(position, 1) process Env = At<position, (0, 0)>\n== arm\nsignal angle = 0",
    );
    let names = |robot: &pars::model::Robot| {
        let signals = [robot.position, robot.heading].map(|id| model[id.unwrap()].name.as_str());
        [signals, [robot.footprint, robot.obstacles].map(|id| model[id.unwrap()].name.as_str())].concat()
    };
    assert_eq!(model.robots.len(), 2);
    assert_eq!(names(&model.robots[1]), ["rear.position", "rear.heading", "rear.robot", "obstacles"]);
    let owners = ["lead.robot", "rear.arm.angle", "obstacles"].map(|name| model.robot_of(name));
    assert_eq!(owners.map(|robot| robot.map(|it| it.alias.as_str())), [Some("lead"), Some("rear"), None]);
}

#[test]
fn a_diagnostic_in_a_translation_names_the_innermost_origin() {
    let text = "param a = [1 + true, 2 + true]\nparam b = 3 + true";
    let mut sources = Sources::default();
    sources.add(Source { name: "unused".into(), text: String::new() });
    let file = sources.add(Source { name: "tree.xml".into(), text: "<A>\n  <B/>".into() });
    let origin = |name: &str, start| Origin {
        kind: "node",
        name: name.into(),
        robot: None,
        span: Span { file, start, end: start + 3 },
    };
    let mut translation = Translation::default();
    translation.source_map.add_declaration("a", origin("A", 0));
    translation.source_map.add_range(21..29, origin("B", 6));
    let mut compilation = compile(text);
    translation.apply_to(&mut compilation, &sources);
    let starts = ["tree.xml:1:1: in the node `A`: ", "tree.xml:2:3: in the node `B`: ", "mission.pars:2:"];
    let messages = messages(&compilation);
    assert!(
        messages.len() == 3 && messages.iter().zip(starts).all(|(it, start)| it.starts_with(start)),
        "{messages:?}"
    );
}
