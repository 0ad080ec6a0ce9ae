//! `vipars fmt`.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};
use std::path::{Path, PathBuf};

use pars::Source;
use pars::syntax::{Token, TokenKind, spec, tokens};
use proptest::prelude::RngExt;
use proptest::test_runner::{RngAlgorithm, TestRng};
use vipars_editor::Language;

use crate::support::{Scratch, repository};

/// The models and specs in these folders of the repository, at any depth.
fn files_in(folders: &[&str]) -> Vec<PathBuf> {
    let (mut open, mut files) =
        (Vec::from_iter(folders.iter().map(|it| PathBuf::from(repository(it)))), Vec::new());
    while let Some(path) = open.pop() {
        match path.extension().and_then(|it| it.to_str()) {
            Some("pars" | "monitor") => files.push(path),
            _ if path.is_dir() => open.extend(fs::read_dir(path).unwrap().map(|entry| entry.unwrap().path())),
            _ => {}
        }
    }
    files.sort();
    files
}

fn shipped() -> Vec<PathBuf> {
    files_in(&["models", "missions", "monitors", "examples", "docs"])
}

fn language(path: &Path) -> Language {
    if path.extension().unwrap() == "monitor" { Language::Spec } else { Language::Model }
}

#[track_caller]
fn format(text: &str, language: Language) -> String {
    let source = Source { name: "it".into(), text: text.into() };
    vipars_editor::format(&source, language).unwrap_or_else(|error| panic!("{error}\n{text}"))
}

/// The text with other blanks between its tokens, and with more line breaks if `breaks` is set.
fn disarranged(text: &str, language: Language, breaks: bool, random: &mut TestRng) -> String {
    let all = if language == Language::Spec { spec::tokens(text) } else { tokens(text) };
    let (mut result, mut previous) = (String::new(), None::<Token>);
    for token in all {
        let gap = &text[previous.map_or(0, |it| it.span.end as usize)..token.span.start as usize];
        let blanks = " ".repeat(random.random_range(1..12));
        // A word that can begin a declaration does so at the start of a line.
        let may_break = breaks && !matches!(token.kind, TokenKind::Comment | TokenKind::Name);
        result += &match gap.matches('\n').count() {
            _ if token.kind == TokenKind::Label || token.starts_declaration && language == Language::Spec => {
                gap.into()
            }
            0 if may_break && previous.is_some() && random.random_range(0..6) == 0 => format!("\n{blanks}"),
            0 => blanks,
            count => " \n".repeat(count) + &blanks,
        };
        result += token.text;
        previous = Some(token);
    }
    result
}

#[test]
fn shipped_models_are_formatted() {
    let files = shipped();
    let output = crate::support::Output::of(Scratch::new().command(&["fmt", "--check"]).args(&files));
    assert!(files.len() > 50 && output.code == 0, "run `vipars fmt` on\n{}{}", output.stdout, output.stderr);
}

#[test]
fn any_layout_is_formatted_once_and_for_all() {
    let random = &mut TestRng::deterministic_rng(RngAlgorithm::ChaCha);
    let visible = |text: &str| text.split_whitespace().collect::<String>();
    for path in [shipped(), files_in(&["tests/rules", "translator/nodes", "benches"])].concat() {
        let (text, language) = (fs::read_to_string(&path).unwrap(), language(&path));
        for breaks in [false, true] {
            let once = format(&disarranged(&text, language, breaks, random), language);
            assert_eq!(visible(&once), visible(&text), "{}", path.display());
            let twice = format(&once, language);
            let difference = once.lines().zip(twice.lines()).find(|(a, b)| a != b);
            assert!(once == twice, "{}: {difference:#?}", path.display());
        }
    }
}

/// The whole library is laid out in another way, formatted, and put beside the missions, which then use it.
#[test]
fn formatting_changes_no_result() {
    let (random, scratch) = (&mut TestRng::deterministic_rng(RngAlgorithm::ChaCha), Scratch::new());
    for path in files_in(&["models", "missions"]) {
        let text = disarranged(&fs::read_to_string(&path).unwrap(), Language::Model, true, random);
        scratch.0.write(path.file_name().unwrap().to_str().unwrap(), format(&text, Language::Model));
    }
    for path in files_in(&["missions"]) {
        let (name, text) = (path.file_name().unwrap().to_str().unwrap(), fs::read_to_string(&path).unwrap());
        let env = if text.contains("--env pioneer3at.pars") { "--env pioneer3at.pars" } else { "" };
        let script = format!("vipars simulate {name} {env} --seed 7 | head -n 100");
        let (shipped, formatted) = (Scratch::new().shell(&script), scratch.shell(&script));
        assert!(
            shipped.stdout.lines().count() > 1 && shipped.stdout == formatted.stdout,
            "{name}: {}",
            formatted.stderr
        );
    }
}

#[test]
fn a_model_is_laid_out() {
    let before = r#"

   use   "a.pars"   as  lead   shared a,b
enum Kind{A,B}
param  a=-1.5e-3m/s   // One.
param longer=( 2cm,-x [ 0 ].y^2 )-{ at : 1 }.at // Two.


	// Three.
fn f( a,b )=if a<b then -a
else if not(a>b)then within(a,b) else
[ x for x in[a,b]if x>0 ]
process P<n=0>( i )( o )<r>=In<i><v>;
// Four.
(Out<o,-v>#Delay<1s>
| Q ⟨ n ⟩ within 3attempts);
if v>0 then(
let r=v
+1;
P<n+1>
)
else Stop
region r=union(circle(a,1),
             rect(a,b),circle(b,
  1))
criterion c>=0.9:always[0,2s](a
or b
and{DC,EC}(a,b))given -a<1
measure m:sum(a)until done"#;
    let after = r#"use "a.pars" as lead
shared a, b
enum Kind { A, B }
param a = -1.5e-3 m/s   // One.
param longer = (2 cm, -x[0].y ^ 2) - {at: 1}.at // Two.

// Three.
fn f(a, b) = if a < b then -a
    else if not (a > b) then within(a, b) else
        [x for x in [a, b] if x > 0]
process P<n = 0>(i)(o)<r> = In<i><v>;
    // Four.
    (Out<o, -v> # Delay<1 s>
     | Q⟨n⟩ within 3 attempts);
    if v > 0 then (
        let r = v
            + 1;
        P<n + 1>
    )
    else Stop
region r = union(circle(a, 1),
                 rect(a, b), circle(b,
                     1))
criterion c >= 0.9: always [0, 2 s] (a
    or b
        and {DC, EC}(a, b)) given -a < 1
measure m: sum (a) until done
"#;
    assert_eq!(format(before, Language::Model), after);
    let windows = |text: &str| format!("\u{feff}{}", text.replace('\n', "\r\n"));
    assert_eq!(format(&windows(before), Language::Model), windows(after));
    assert_eq!(format(" \n\n", Language::Model), "");
}

#[test]
fn comments_keep_their_columns() {
    let before = "param a=1   // One,\n            // and more.\nparam b=2+3 // Two.\n\nprocess P =\n  A;\n  B\n  // C\n// Q.\nparam q=1";
    let after = "param a = 1     // One,\n                // and more.\nparam b = 2 + 3 // Two.\n\nprocess P =\n    A;\n    B\n    // C\n// Q.\nparam q = 1\n";
    assert_eq!(format(before, Language::Model), after);
}

#[test]
fn a_spec_keeps_its_labels_and_topics() {
    let before = "  version  1\n  use ../my  specs/a-b.crs\n#It's  \"so\" // here\n  period:5ms\n  domain UAV={ a,b }\n  \
        forall u in UAV:field z[u]=/odom/pose.z # Up.\n  formula keep-out  zone:forall u in UAV always(/odom.x/2>-1\n   \
        and z[u]<5m)\n  dependent  group all:keep-out  zone,b\n";
    let after = "version 1\nuse ../my  specs/a-b.crs\n#It's  \"so\" // here\nperiod: 5 ms\ndomain UAV = {a, b}\n\
        forall u in UAV: field z[u] = /odom/pose.z # Up.\nformula keep-out  zone: forall u in UAV always (/odom.x / 2 > -1\n    \
        and z[u] < 5 m)\ndependent group all: keep-out  zone, b\n";
    assert_eq!(format(before, Language::Spec), after);
}

#[test]
fn the_command_rewrites_only_what_it_can() {
    let (messy, tidy, broken) = ("param a = 1\nparam  b=2", "param a = 1\nparam b = 2\n", "param  a = (1\n");
    let scratch = Scratch::new().with("m.pars", messy).with("tidy.pars", tidy).with("broken.pars", broken);
    let scratch = scratch.with("latin.pars", b"// caf\xe9\nparam  a=1").with("s.monitor", "formula  f: x <");
    let read = |name| fs::read_to_string(scratch.path(name)).unwrap();
    let checked = scratch.run(&["fmt", "--check", "tidy.pars", "m.pars"]);
    assert_eq!((checked.code, &*checked.stdout, &*read("m.pars")), (1, "m.pars:2: not formatted\n", messy));
    assert_eq!(scratch.shell("vipars fmt - < m.pars").stdout, tidy);

    symlink("m.pars", scratch.path("link.pars")).unwrap();
    fs::set_permissions(scratch.path("m.pars"), fs::Permissions::from_mode(0o640)).unwrap();
    scratch
        .run(&["fmt", "broken.pars", "latin.pars", "s.monitor", "none.pars", "a.crs", "link.pars"])
        .assert_refused(&[
            "broken.pars:1:",
            "latin.pars is not in UTF-8",
            "s.monitor:1:",
            "cannot read none.pars",
            "a.crs is neither",
        ]);
    assert_eq!([read("m.pars"), read("broken.pars")], [tidy, broken]);
    assert!(scratch.path("link.pars").is_symlink());
    assert_eq!(scratch.path("m.pars").metadata().unwrap().permissions().mode() & 0o777, 0o640);
    assert_eq!(scratch.run(&["fmt", "--check", "m.pars"]).code, 0);
}
