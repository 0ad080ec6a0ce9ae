//! Results as text, JSON and HTML. It computes nothing, and hands strings to `cli`.

pub(crate) mod catalogue;
pub(crate) mod verification;
pub(crate) mod words;
