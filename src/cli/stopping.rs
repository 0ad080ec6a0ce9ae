//! The flags and signals that end a job early.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::{Duration, Instant};

use super::arguments::EngineArguments;
use super::quantities::seconds;
use crate::Options;

/// When to stop.
#[derive(clap::Args)]
#[command(next_help_heading = "Stopping early")]
pub(super) struct StopArguments {
    /// Stop once the overall verdict is settled, whatever the precision
    #[arg(long, conflicts_with = "runs")]
    decide: bool,
    /// Stop after this long, as in 30s or 5min, with the last valid result; Ctrl-C does the same
    #[arg(long, value_name = "TIME", value_parser = seconds)]
    time_limit: Option<f64>,
}

impl StopArguments {
    /// The options of a job that begins now, and that Ctrl-C or SIGTERM cuts short.
    pub(super) fn options(&self, engine: &EngineArguments) -> Options {
        let stop = Arc::<AtomicBool>::default();
        #[cfg(unix)]
        stop_on_signal(stop.clone());
        let stop_at =
            self.time_limit.and_then(|limit| Instant::now().checked_add(Duration::from_secs_f64(limit)));
        Options { decide: self.decide, stop_at, stop: Some(stop), ..engine.options() }
    }
}

/// Sets `stop` at the first signal, and lets a second one end the process. If the system refuses that, the first does.
#[cfg(unix)]
fn stop_on_signal(stop: Arc<AtomicBool>) {
    use signal_hook::consts::{SIGINT, SIGTERM};
    /// `timeout` signals its child and then its whole group, which is not meant as a second request.
    const ECHO: Duration = Duration::from_millis(100);

    let Ok(mut signals) = signal_hook::iterator::Signals::new([SIGINT, SIGTERM]) else { return };
    std::thread::spawn(move || {
        let mut first = None::<Instant>;
        for signal in signals.forever() {
            match first {
                None => {
                    first = Some(Instant::now());
                    stop.store(true, std::sync::atomic::Ordering::Relaxed);
                    super::console::note("\nStopping with the result so far. A second signal ends at once.");
                }
                Some(first) if first.elapsed() < ECHO => {}
                Some(_) => _ = signal_hook::low_level::emulate_default_handler(signal),
            }
        }
    });
}
