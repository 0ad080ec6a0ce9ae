//! Runs an external program: its arguments as a list and never through a shell, with no input and a time limit.

use std::fs::File;
use std::io::{self, Read, Seek};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::time::{Duration, Instant};

use vipars_load::files::decode;

use super::format::{CRASHED, TIMED_OUT};
use crate::supervise::expression::Facts;

/// The most that it may print on either stream.
const MOST_BYTES: u64 = 64 << 20;
const LONGEST_NAP: Duration = Duration::from_millis(50);

/// An assessment, and the reason for it.
pub(super) type Mishap = (&'static str, String);

/// The JSON object that the program prints, as all its output or as the last line, if it does. `goes_on` is asked
/// now and then whether to wait any longer.
pub(super) fn run(
    command: &[String],
    seconds: f64,
    exit_codes: &[i32],
    goes_on: impl Fn() -> bool,
) -> Result<Option<Facts>, Mishap> {
    let (name, arguments) = command.split_first().ok_or((CRASHED, "the program has no name".to_owned()))?;
    let broken = |cause: io::Error| (CRASHED, format!("cannot run `{name}`: {cause}"));
    // Files, unlike pipes, neither fill up nor stay open in the program's own children.
    let streams = [tempfile::tempfile().map_err(broken)?, tempfile::tempfile().map_err(broken)?];
    let mut child = (Command::new(name).args(arguments).stdin(Stdio::null()))
        .stdout(streams[0].try_clone().map_err(broken)?)
        .stderr(streams[1].try_clone().map_err(broken)?)
        .spawn()
        .map_err(broken)?;
    let status = wait(&mut child, seconds, &streams, goes_on).inspect_err(|_| end(&mut child))?;
    let [output, errors] = streams.map(contents);
    let last_line =
        |text: &str| text.lines().rfind(|line| !line.trim().is_empty()).unwrap_or_default().to_owned();
    if !status.code().is_some_and(|code| exit_codes.contains(&code)) {
        let said: String = last_line(&errors.map_err(broken)?).trim().chars().take(200).collect();
        let said = if said.is_empty() { said } else { format!(", and said {said:?}") };
        return Err((CRASHED, format!("it ended with {status}{said}")));
    }
    let output = output.map_err(broken)?;
    Ok(serde_json::from_str(&output).or_else(|_| serde_json::from_str(&last_line(&output))).ok())
}

fn wait(
    child: &mut Child,
    seconds: f64,
    streams: &[File],
    goes_on: impl Fn() -> bool,
) -> Result<ExitStatus, Mishap> {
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
        std::thread::sleep((start.elapsed() / 8).clamp(LONGEST_NAP / 50, LONGEST_NAP));
    }
}

fn contents(mut stream: File) -> io::Result<String> {
    let mut bytes = Vec::new();
    stream.rewind()?;
    stream.take(MOST_BYTES).read_to_end(&mut bytes)?;
    Ok(decode(&bytes))
}

/// Ends a program that may have ended already.
fn end(child: &mut Child) {
    if matches!(child.try_wait(), Ok(Some(_))) {
        return;
    }
    #[cfg(target_os = "linux")]
    end_family(child.id());
    child.kill().and_then(|()| child.wait()).ok();
}

/// Ends a process and those that descend from it. A process group of their own would do that too, but would keep
/// Ctrl-C from them.
#[cfg(target_os = "linux")]
fn end_family(root: u32) {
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
    let (mut family, mut known) = (vec![root], 0);
    while known < family.len() {
        // A stopped process starts no more children, and loses none.
        family[known..].iter().for_each(|&id| signal(id, libc::SIGSTOP));
        let parents = family[known..].to_vec();
        known = family.len();
        let all = std::fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(parent);
        family.extend(all.filter(|process| parents.contains(&process.1)).map(|process| process.0));
    }
    family.into_iter().for_each(|id| signal(id, libc::SIGKILL));
}
