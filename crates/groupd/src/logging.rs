//! The daemon's log, on standard error.

use std::io::{self, IsTerminal, Write, stderr};

use anyhow::Context;
use groupd_admission::AUDIT_TARGET;
use parking_lot::Mutex;
use tracing::Metadata;
use tracing_subscriber::{
    filter::Targets,
    fmt::{self, MakeWriter},
    layer::SubscriberExt,
    registry,
};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Debug, clap::Args)]
#[group(id = "logging")]
pub(crate) struct Args {
    /// How log lines are written
    #[arg(long, env = "GROUPD_LOG_FORMAT", value_enum, default_value = "text")]
    log_format: Format,
    /// What is logged: a level, perhaps with others by target, as in "warn,groupd::audit=info"
    #[arg(long, env = "GROUPD_LOG", default_value = "info", value_name = "FILTER")]
    log: String,
}

/// Starts the log. Records of the `log` crate are left out on purpose: client libraries write wire data there.
pub(crate) fn start(args: &Args) -> anyhow::Result<()> {
    let hint = "use error, warn, info, debug or trace, or TARGET=LEVEL";
    // A bare word that is no level would be read as a target, and silence everything else.
    let is_directive =
        |part: &str| part.contains('=') || part.parse::<tracing::level_filters::LevelFilter>().is_ok();
    let filter = args.log.parse::<Targets>().ok().filter(|_| args.log.split(',').all(is_directive));
    let filtered =
        registry().with(filter.with_context(|| format!("--log: {:?} is not a filter; {hint}", args.log))?);
    let lines = fmt::layer().with_writer(Stderr { waits: false }).log_internal_errors(false);
    match args.log_format {
        Format::Text => {
            let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            tracing::subscriber::set_global_default(filtered.with(lines.with_ansi(colour)))
        }
        Format::Json => {
            tracing::subscriber::set_global_default(filtered.with(lines.json().flatten_event(true)))
        }
    }?;
    Ok(())
}

/// Lines on their way to standard error.
static WAITING: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Standard error, where audit lines wait for a [`flush`], so that those of many reviews take one write.
struct Stderr {
    waits: bool,
}

impl MakeWriter<'_> for Stderr {
    type Writer = Self;

    fn make_writer(&self) -> Self {
        Self { waits: false }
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
