//! The `vipars` command.

fn main() -> std::process::ExitCode {
    vipars::cli::run(std::env::args_os()).into()
}
