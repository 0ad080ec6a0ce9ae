//! The commands of the README and the manual do what those say.

use std::fs;

use crate::support::{Scratch, repository};

/// A folder in which the repository's examples can be read.
fn checkout() -> Scratch {
    let scratch = Scratch::new();
    for folder in ["docs", "examples", "missions", "monitors"] {
        std::os::unix::fs::symlink(repository(folder), scratch.path(folder)).unwrap();
    }
    scratch
}

fn page(name: &str) -> String {
    fs::read_to_string(repository(name)).unwrap()
}

fn pages() -> Vec<String> {
    let names = fs::read_dir(repository("docs")).unwrap().map(|entry| entry.unwrap().file_name());
    let names = names.map(|name| format!("docs/{}", name.display())).filter(|name| name.ends_with(".md"));
    names.chain(["README.md".into()]).collect()
}

/// The fenced blocks in a language.
fn blocks<'a>(text: &'a str, language: &str) -> Vec<&'a str> {
    let fence = format!("```{language}\n");
    text.split(&fence).skip(1).map(|rest| rest.split("```").next().unwrap()).collect()
}

#[test]
fn the_readmes_commands_print_what_it_shows() {
    let readme = page("README.md");
    for (script, printed) in blocks(&readme, "sh").into_iter().zip(blocks(&readme, "text")) {
        let output = checkout().shell(&script.replace("cargo run --release --", "vipars"));
        assert!(output.code == 0 && output.stdout.starts_with(printed), "{output:?}");
    }
}

#[test]
fn each_tutorial_leads_from_no_go_to_go() {
    for (tutorial, review) in
        [("tutorial.md", "store/review.html"), ("tutorial-pars.md", "office/review.html")]
    {
        let (scratch, mut verdicts, mut folder) = (checkout(), Vec::new(), String::from("."));
        for script in blocks(&page(&format!("docs/{tutorial}")), "sh") {
            // A reader types all the blocks into one shell.
            let output = scratch.shell(&format!("cd {folder}\n{script}"));
            folder = script.lines().find_map(|line| line.strip_prefix("cd ")).map_or(folder, String::from);
            assert_eq!(output.code, i32::from(script.contains("# exit code 1")), "{script}{output:?}");
            if script.contains("--report") {
                let review = fs::read_to_string(scratch.path(review)).unwrap();
                let verdict = review.split("<p id=\"verdict\">").nth(1).unwrap().split('<').next().unwrap();
                verdicts.push(verdict.to_owned());
            }
        }
        assert_eq!(verdicts, ["No-go", "Go"]);
    }
}

#[test]
fn transcripts_are_what_the_commands_print() {
    let (scratch, mut count) = (checkout(), 0);
    for name in pages() {
        for block in blocks(&page(&name), "console") {
            let (command, printed) = block.strip_prefix("$ ").unwrap().split_once('\n').unwrap();
            assert_eq!(scratch.shell(command).stdout, printed, "{name}: {command}");
            count += 1;
        }
    }
    assert!(count >= 5);
}

#[test]
fn links_lead_to_files_and_headings() {
    let anchor = |heading: &str| {
        let words = heading.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        words.replace(|c: char| !c.is_alphanumeric() && c != '-' && c != '_', "")
    };
    for name in pages() {
        let text = page(&name);
        let links = text.split("```").step_by(2).flat_map(|prose| prose.split("](").skip(1));
        for link in links.map(|rest| rest.split(')').next().unwrap()).filter(|link| !link.contains("://")) {
            let (file, part) = link.split_once('#').unwrap_or((link, ""));
            let own = std::path::PathBuf::from(repository(&name));
            let target = if file.is_empty() { own } else { own.with_file_name(file) };
            let has_part = || {
                let text = fs::read_to_string(&target).unwrap();
                text.lines().any(|line| line.starts_with('#') && anchor(line) == part)
            };
            assert!(target.exists() && (part.is_empty() || has_part()), "{name}: {link}");
        }
    }
}

#[test]
fn bash_completes_commands_flags_and_values() {
    for (words, expected) in
        [("ver", "verify"), ("verify --prec", "--precision"), ("verify --engine fi", "filter")]
    {
        let script = format!(
            r#"source <(vipars completions bash); COMP_WORDS=(vipars {words}); COMP_CWORD=$((${{#COMP_WORDS[@]}} - 1))
            _vipars vipars "${{COMP_WORDS[-1]}}" "${{COMP_WORDS[-2]}}"; echo "${{COMPREPLY[@]}}""#
        );
        assert_eq!(Scratch::new().shell(&script).stdout.trim(), expected);
    }
}
