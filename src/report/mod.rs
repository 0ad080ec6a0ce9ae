//! Results as text, JSON and HTML. It computes nothing, and hands strings to `cli`.

pub(crate) mod calibration;
pub(crate) mod catalogue;
pub(crate) mod comparison;
pub(crate) mod inspection;
pub(crate) mod monitor;
pub(crate) mod page;
pub(crate) mod regions;
pub(crate) mod sensitivity;
pub(crate) mod supervision;
pub(crate) mod sweep;
pub(crate) mod tuning;
pub(crate) mod verification;
pub(crate) mod words;
