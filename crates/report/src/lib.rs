//! Renders the results of vipars as text, JSON, CSV and HTML. It analyses nothing and writes nothing: every
//! function returns its output, and the command prints or saves it.

pub mod calibration;
pub mod catalogue;
pub mod comparison;
pub mod diff;
pub mod inspection;
pub mod junit;
pub mod monitor;
pub mod overview;
pub mod page;
pub mod regions;
pub mod sensitivity;
pub mod supervision;
pub mod sweep;
pub mod tolerance;
pub mod tuning;
pub mod verification;
pub mod words;
pub mod worst;
