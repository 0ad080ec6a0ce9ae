//! Results as text, JSON and HTML. It computes nothing, and hands strings to `cli`.
