//! The commands, run as an administrator runs them.

mod configuration;
mod diagnosis;
mod pod;
mod queues;
mod remote;
mod resolve;
#[path = "../api/sample.rs"]
pub mod sample;
mod secrets;

use std::io::Write;

use groupd_tests::{Ran, Site};

/// Runs a command line, which is split at spaces, in the site's folder.
fn run(site: &Site, line: &str) -> Ran {
    Ran::of(site.command(&line.split(' ').collect::<Vec<_>>()).current_dir(site.path("")))
}

/// As [`run`], with `input` on standard input.
fn pipe(site: &Site, line: &str, input: &str) -> Ran {
    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(input.as_bytes()).unwrap();
    drop(writer);
    Ran::of(site.command(&line.split(' ').collect::<Vec<_>>()).current_dir(site.path("")).stdin(reader))
}

#[track_caller]
fn assert_holds(text: &str, parts: &[&str]) {
    for part in parts {
        assert!(text.contains(part), "{part:?} is not in:\n{text}");
    }
}

/// Asserts the exit status, and that the two outputs together hold each of `parts`.
#[track_caller]
fn assert_exit(ran: &Ran, code: i32, parts: &[&str]) {
    let output = format!("{}{}", ran.stdout, ran.stderr);
    assert_eq!(ran.code, code, "{output}");
    assert_holds(&output, parts);
}
