//! The monitor through its library interface.

mod arithmetic;
