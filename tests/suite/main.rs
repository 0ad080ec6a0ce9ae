//! Tests of the command and the library as users meet them, in one binary because linking is slow.

mod browser;
mod calibrate;
mod cases;
mod commands;
mod compare;
mod criteria;
mod diff;
mod failures;
#[cfg(unix)]
mod firefox;
mod fmt;
mod inspect;
mod limits;
mod logs;
mod manual;
mod measures;
mod missionlab;
mod missionlab_files;
mod missionlab_nodes;
mod missionlab_runs;
mod models;
mod monitor;
mod nav2;
mod page;
mod rare;
mod regions;
mod released;
mod stopping;
mod supervise;
mod support;
mod sweep;
mod trees;
mod tune;
mod verdicts;
mod world;
mod worst;
