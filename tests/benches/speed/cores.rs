//! Keeping the server and its load on separate cores, and what the server takes of its own.

use std::time::Duration;

use nix::{
    sched::{CpuSet, sched_getaffinity, sched_setaffinity},
    time::clock_getcpuclockid,
    unistd::Pid,
};

const THIS_THREAD: Pid = Pid::from_raw(0);

#[derive(Clone, Copy)]
pub enum Core {
    Server,
    Load,
}

/// While it lives, this thread and every process that it starts run on one core. Such a process sees one core.
pub struct Pinned(CpuSet);

impl Core {
    pub fn pin(self) -> Pinned {
        let allowed = sched_getaffinity(THIS_THREAD).unwrap();
        let cores: Vec<usize> = (0..CpuSet::count()).filter(|core| allowed.is_set(*core).unwrap()).collect();
        assert!(cores.len() >= 2, "the benchmark needs two cores");
        let mut one = CpuSet::new();
        one.set(cores[self as usize]).unwrap();
        sched_setaffinity(THIS_THREAD, &one).unwrap();
        Pinned(allowed)
    }
}

impl Drop for Pinned {
    fn drop(&mut self) {
        sched_setaffinity(THIS_THREAD, &self.0).unwrap();
    }
}

/// Starts a server on the servers' core.
pub async fn pinned<T>(start: impl Future<Output = T>) -> T {
    let _pinned = Core::Server.pin();
    start.await
}

/// The CPU time of all threads of a process, in user and kernel mode.
pub fn cpu_time(pid: u32) -> Duration {
    clock_getcpuclockid(Pid::from_raw(pid as i32)).unwrap().now().unwrap().into()
}
