//! MTL progression, RCC-8 constraint reasoning and chronicles. It sees atoms as indices and time as integers, and
//! knows nothing of robots or files.

pub(crate) mod automaton;
