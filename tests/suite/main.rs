//! Tests of the command and the library as users meet them, in one binary because linking is slow.

mod support;
