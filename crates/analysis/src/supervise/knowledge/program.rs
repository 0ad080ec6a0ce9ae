//! Runs an external program: its arguments as a list and never through a shell, with no input and a time limit.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use vipars_load::files::decode;

use super::format::{CRASHED, TIMED_OUT};
use crate::supervise::expression::Facts;

/// The most bytes that a program may print on either stream.
const MOST_BYTES: u64 = 64 << 20;
const LONGEST_POLL_INTERVAL: Duration = Duration::from_millis(50);

/// An assessment that the supervisor makes without a rule, such as `crashed`, and the reason for it.
pub(super) type BuiltInAssessment = (&'static str, String);

/// Runs a program, and gives the JSON object that is its whole output or its last line, if there is one. `goes_on`
/// is polled while the program runs, and stops it by returning false.
pub(super) fn run(
    command: &[String],
    seconds: f64,
    exit_codes: &[i32],
    goes_on: impl Fn() -> bool,
) -> Result<Option<Facts>, BuiltInAssessment> {
    let (name, arguments) = command.split_first().ok_or((CRASHED, "the program has no name".to_owned()))?;
    let cannot_run = |cause: io::Error| (CRASHED, format!("cannot run `{name}`: {cause}"));
    // The output goes to files. A pipe could fill up and block the program, or be kept open by one of its children.
    let streams = [tempfile::tempfile().map_err(cannot_run)?, tempfile::tempfile().map_err(cannot_run)?];
    let mut child = (Command::new(name).args(arguments).stdin(Stdio::null()))
        .stdout(streams[0].try_clone().map_err(cannot_run)?)
        .stderr(streams[1].try_clone().map_err(cannot_run)?)
        .spawn()
        .map_err(cannot_run)?;
    let status = wait(&mut child, seconds, &streams, goes_on).inspect_err(|_| kill(&mut child))?;
    let [output, errors] = streams.map(contents);
    let last_line =
        |text: &str| text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default().to_owned();
    if !status.code().is_some_and(|code| exit_codes.contains(&code)) {
        let message: String = last_line(&errors.map_err(cannot_run)?).trim().chars().take(200).collect();
        let message = if message.is_empty() { message } else { format!(", and said {message:?}") };
        return Err((CRASHED, format!("it ended with {status}{message}")));
    }
    let output = output.map_err(cannot_run)?;
    Ok(serde_json::from_str(&output).or_else(|_| serde_json::from_str(&last_line(&output))).ok())
}

/// Polls until the program ends, more slowly the longer it has run, and enforces the limits on time and output.
fn wait(
    child: &mut Child,
    seconds: f64,
    streams: &[File],
    goes_on: impl Fn() -> bool,
) -> Result<ExitStatus, BuiltInAssessment> {
    let start = Instant::now();
    loop {
        let status = child.try_wait().map_err(|cause| (CRASHED, cause.to_string()))?;
        if streams.iter().any(|stream| stream.metadata().is_ok_and(|file| file.len() > MOST_BYTES)) {
            return Err((CRASHED, format!("it printed more than the limit of {} MiB", MOST_BYTES >> 20)));
        } else if let Some(status) = status {
            return Ok(status);
        } else if start.elapsed().as_secs_f64() > seconds || !goes_on() {
            return Err((TIMED_OUT, format!("it was stopped at its limit of {seconds} s")));
        }
        std::thread::sleep((start.elapsed() / 8).clamp(LONGEST_POLL_INTERVAL / 50, LONGEST_POLL_INTERVAL));
    }
}

fn contents(mut stream: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream.rewind()?;
    stream.take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(decode(&bytes))
}

/// Kills a program, unless it has ended already.
fn kill(child: &mut Child) {
    if matches!(child.try_wait(), Ok(Some(_))) {
        return;
    }
    #[cfg(target_os = "linux")]
    kill_tree(child.id());
    child.kill().and_then(|()| child.wait()).ok();
}

/// Kills a process and all its descendants. Giving them a process group of their own would be simpler, but Ctrl-C
/// in the terminal would then not reach them.
#[cfg(target_os = "linux")]
fn kill_tree(root: u32) {
    #[allow(unsafe_code)]
    fn signal(id: u32, signal: i32) {
        // SAFETY: `kill` takes two numbers, and touches no memory.
        unsafe { libc::kill(id as i32, signal) };
    }

    let parent = |entry: std::fs::DirEntry| -> Option<(u32, u32)> {
        let id = entry.file_name().to_str()?.parse().ok()?;
        let status = std::fs::read_to_string(entry.path().join("stat")).ok()?;
        Some((id, status.rsplit_once(')')?.1.split_whitespace().nth(1)?.parse().ok()?))
    };
    let (mut tree, mut known) = (vec![root], 0);
    while known < tree.len() {
        // Each generation is stopped before its children are listed, so that it cannot start more, or exit and
        // orphan them.
        tree[known..].iter().for_each(|&id| signal(id, libc::SIGSTOP));
        let parents = tree[known..].to_vec();
        known = tree.len();
        let all = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(parent);
        tree.extend(all.filter(|process| parents.contains(&process.1)).map(|process| process.0));
    }
    tree.into_iter().for_each(|id| signal(id, libc::SIGKILL));
}
