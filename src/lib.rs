//! Probabilistic verification of behaviour-based robot missions.
