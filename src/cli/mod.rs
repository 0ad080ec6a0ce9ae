//! The `vipars` command: it parses arguments, calls the library, prints the result and gives an exit code. Each
//! subcommand has a file of its own.

mod arguments;
mod calibrate;
mod check;
mod choices;
mod compare;
mod completions;
mod console;
mod diff;
mod fmt;
mod inspect;
mod lsp;
mod models;
mod monitor;
mod page;
mod progress;
mod quantities;
mod regions;
mod simulate;
mod stopping;
mod supervise;
mod sweep;
mod translate;
mod tune;
mod verify;
mod worst;

use std::ffi::OsString;

use clap::{Parser, Subcommand};
use vipars_report::words::command;
#[doc(hidden)]
pub use vipars_report::worst::add_commands;

use crate::Error;

/// How likely is a robot mission to succeed?
#[derive(Parser)]
#[command(name = "vipars", bin_name = "vipars", version, max_term_width = 110)]
#[command(after_help = "Exit codes: 0 fine, 1 not met, 2 bad input or usage, 3 undecided.")]
#[command(mut_subcommands(with_negative_numbers))]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

/// Lets every flag that has a value take a negative number, so that it is refused as a value and not as an unknown flag.
fn with_negative_numbers(command: clap::Command) -> clap::Command {
    command.mut_args(|flag| {
        let has_value = flag.get_action().takes_values();
        flag.allow_negative_numbers(has_value)
    })
}

#[derive(Subcommand)]
enum Command {
    /// Find how likely a mission is to meet its criteria
    Verify(verify::Verify),
    /// Search for the settings at which a mission does worst, within ranges for what is not known
    Worst(worst::Worst),
    /// Find whether a change has made a mission worse, on the same luck
    Diff(diff::Diff),
    /// Find a model's errors and warnings, without verifying it
    Check(check::Check),
    /// Print one run as JSON Lines, a row an instant
    Simulate(simulate::Simulate),
    /// Show a mission's states and equations, or the stages of its compilation
    Inspect(inspect::Inspect),
    /// Check formulas and chronicles on a log or a live stream
    Monitor(monitor::Watch),
    /// Find the closure and the consistency of an RCC-8 network
    Regions(regions::Regions),
    /// Write a behaviour tree or a MissionLab mission as PARS
    Translate(translate::Translate),
    /// Test predictions against real trials: counts, a table of outcomes, or logs
    Compare(Box<compare::Compare>),
    /// Fit a robot model to logs of its wheels or commands with ground truth
    Calibrate(calibrate::Calibrate),
    /// Write a mission that repeats a log's commands, so that its run can be predicted
    Replay(calibrate::Replay),
    /// Search for a design that meets a mission's criteria
    Tune(tune::Tune),
    /// Verify a grid of designs
    Sweep(sweep::Sweep),
    /// Pursue a goal by the rules of a knowledge base, such as repair.toml
    Supervise(supervise::Supervise),
    /// List the built-in robots, behaviours and missions
    Models(models::Models),
    /// Write a starter mission for the Pioneer
    New(models::New),
    /// Format models and monitor specs, keeping their comments and line breaks
    Fmt(fmt::Format),
    /// Run the language server, which an editor starts
    Lsp(lsp::Serve),
    /// Print the script that lets a shell complete commands and flags
    Completions(completions::Completions),
}

/// How a command ended, as its exit code.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Exit {
    /// All is well, or every threshold is met.
    Fine = 0,
    /// A criterion is not met, a formula violated, a network inconsistent or a prediction rejected.
    NotMet = 1,
    /// The input or the command line has a mistake.
    BadInput = 2,
    /// The evidence is not enough for a verdict, or a job was cut short without its answer.
    Undecided = 3,
}

impl Command {
    /// `line` is the command line, for the pages that say how they were made.
    fn run(self, line: String) -> Result<Exit, Error> {
        match self {
            Self::Verify(command) => command.run(line),
            Self::Worst(command) => command.run(line),
            Self::Diff(command) => command.run(line),
            Self::Check(command) => command.run(),
            Self::Simulate(command) => command.run(),
            Self::Inspect(command) => command.run(),
            Self::Monitor(command) => command.run(),
            Self::Regions(command) => command.run(),
            Self::Translate(command) => command.run(),
            Self::Compare(command) => command.run(line),
            Self::Calibrate(command) => command.run(line),
            Self::Replay(command) => command.run(),
            Self::Tune(command) => command.run(line),
            Self::Sweep(command) => command.run(line),
            Self::Supervise(command) => command.run(),
            Self::Models(command) => command.run(),
            Self::New(command) => command.run(),
            Self::Fmt(command) => command.run(),
            Self::Lsp(command) => command.run(),
            Self::Completions(command) => command.run(),
        }
    }
}

/// Runs the `vipars` command on these arguments, the first of which is its name, and gives its exit code.
pub fn run(arguments: impl IntoIterator<Item = impl Into<OsString> + Clone>) -> u8 {
    let arguments: Vec<OsString> = arguments.into_iter().map(Into::into).collect();
    let words: Vec<_> = arguments.iter().skip(1).map(|word| word.to_string_lossy()).collect();
    let line = command(words.iter().map(AsRef::as_ref));
    let earlier = page::EarlierOutputs::find(&arguments);
    let exit = match Arguments::try_parse_from(arguments) {
        Ok(arguments) => arguments.command.run(line.clone()).unwrap_or_else(|error| {
            console::note(&error.render(console::has_colour()));
            earlier.retire(&line, &error.render(false));
            Exit::BadInput
        }),
        Err(usage) => {
            // There is nowhere left to report that the help could not be written.
            usage.print().ok();
            if !usage.use_stderr() {
                return Exit::Fine as u8;
            }
            earlier.retire(&line, &usage.to_string());
            Exit::BadInput
        }
    };
    exit as u8
}
