//! Results as text, JSON and HTML. It computes nothing, and hands strings to `cli`.

#![allow(missing_docs, reason = "only the other crates of vipars use this one")]

pub mod calibration;
pub mod catalogue;
pub mod comparison;
pub mod inspection;
pub mod monitor;
pub mod page;
pub mod regions;
pub mod sensitivity;
pub mod supervision;
pub mod sweep;
pub mod tuning;
pub mod verification;
pub mod words;
