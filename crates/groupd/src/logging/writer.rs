//! Standard error, where audit lines wait for a [`flush`], so that those of many reviews take one write.

use std::io::{self, Write, stderr};

use groupd_admission::AUDIT_TARGET;
use parking_lot::Mutex;
use tracing::Metadata;
use tracing_subscriber::fmt::MakeWriter;

/// Lines on their way to standard error.
static WAITING: Mutex<Vec<u8>> = Mutex::new(Vec::new());

#[derive(Default)]
pub(super) struct Stderr {
    waits: bool,
}

impl MakeWriter<'_> for Stderr {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self::default()
    }

    fn make_writer_for(&self, event: &Metadata<'_>) -> Self {
        Self { waits: event.target() == AUDIT_TARGET }
    }
}

impl Write for Stderr {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        WAITING.lock().extend_from_slice(line);
        if !self.waits {
            flush();
        }
        Ok(line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        flush();
        Ok(())
    }
}

/// Returns once every line that was logged before the call has been written.
pub(crate) fn flush() {
    let mut waiting = WAITING.lock();
    // A log that cannot be written must not stop the daemon.
    let _ = stderr().write_all(&waiting);
    waiting.clear();
    waiting.shrink_to(64 * 1024);
}
