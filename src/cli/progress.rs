//! The line on a terminal that shows how far a job has come, and its estimates so far.

use std::sync::Arc;

use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};

use crate::{Options, Preview, Progress};

/// Options that show the line, until they are dropped.
pub(super) fn shown() -> Options {
    let style = ProgressStyle::with_template("{prefix:10} {bar:12} {percent:>3}% {elapsed:>3}  {wide_msg}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let bar = ProgressBar::new(1).with_style(style).with_finish(ProgressFinish::AndClear);
    if bar.is_hidden() {
        return Options::default();
    }
    // Short work shows nothing.
    let (is_due, line) = (|bar: &ProgressBar| bar.elapsed().as_millis() > 300, bar.clone());
    let show_progress = move |progress: Progress| {
        if is_due(&bar) {
            bar.set_length(progress.total);
            bar.set_prefix(progress.activity);
            bar.set_position(progress.done);
        }
        true
    };
    let show_estimates = move |previews: &[Preview]| {
        if is_due(&line) {
            line.set_message(Vec::from_iter(previews.iter().filter_map(estimate)).join(", "));
        }
    };
    Options {
        progress: Some(Arc::new(show_progress)),
        preview: Some(Arc::new(show_estimates)),
        ..Options::default()
    }
}

/// A criterion's estimate and how far it may be off, with as many places as that calls for.
fn estimate(preview: &Preview) -> Option<String> {
    let probability = preview.probability?;
    let reach = (preview.upper - probability).max(probability - preview.lower);
    let places = (1.0 - reach.log10().floor()).clamp(2.0, 9.0) as usize;
    Some(format!("{} {probability:.places$} ±{reach:.places$}", preview.name))
}
