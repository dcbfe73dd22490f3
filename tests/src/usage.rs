//! What a process uses, as Linux's `/proc` tells it.

use std::fs;

/// Its resident memory now, in MiB.
pub fn resident_mib(pid: u32) -> f64 {
    mib(pid, "VmRSS:")
}

/// The most resident memory that it has had, in MiB.
pub fn peak_mib(pid: u32) -> f64 {
    mib(pid, "VmHWM:")
}

fn mib(pid: u32, key: &str) -> f64 {
    let status = fs::read_to_string(format!("/proc/{pid}/status")).unwrap();
    let value = status.lines().find_map(|line| line.strip_prefix(key)).unwrap();
    value.trim_end_matches("kB").trim().parse::<f64>().unwrap() / 1024.0
}

/// How many files and sockets it has open.
pub fn open_files(pid: u32) -> usize {
    fs::read_dir(format!("/proc/{pid}/fd")).unwrap().count()
}
