//! The daemon's log, on standard error.

mod writer;

use std::io::{IsTerminal, stderr};

use anyhow::Context;
use tracing_subscriber::{filter::Targets, fmt, layer::SubscriberExt, registry};

use self::writer::{Stderr, Writing};
pub(crate) use self::writer::{flush, lost, written};

#[derive(Debug, Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

#[derive(Debug, clap::Args)]
#[group(id = "logging")]
pub(crate) struct Args {
    /// The log's format
    #[arg(long, env = "GROUPD_LOG_FORMAT", value_enum, default_value = "text", value_name = "FORMAT")]
    log_format: Format,
    /// The log's level; "warn,groupd::audit=info" keeps only trouble and the audit log
    #[arg(long, env = "GROUPD_LOG", default_value = "info", value_name = "FILTER")]
    log: String,
}

/// Starts the log, whose last lines are written when the result is dropped. Records of the `log` crate are left out on purpose: client libraries write wire data there.
pub(crate) fn start(args: &Args) -> anyhow::Result<Writing> {
    let hint = "use error, warn, info, debug or trace, or TARGET=LEVEL";
    // A bare word that is no level would be read as a target, and silence everything else.
    let is_directive =
        |part: &str| part.contains('=') || part.parse::<tracing::level_filters::LevelFilter>().is_ok();
    let filter = args.log.parse::<Targets>().ok().filter(|_| args.log.split(',').all(is_directive));
    let filtered =
        registry().with(filter.with_context(|| format!("--log: {:?} is not a filter; {hint}", args.log))?);
    let lines = fmt::layer().with_writer(Stderr::default()).log_internal_errors(false);
    match args.log_format {
        Format::Text => {
            let colour = stderr().is_terminal() && std::env::var_os("NO_COLOR").is_none();
            tracing::subscriber::set_global_default(filtered.with(lines.with_ansi(colour)))
        }
        Format::Json => {
            tracing::subscriber::set_global_default(filtered.with(lines.json().flatten_event(true)))
        }
    }?;
    Ok(Writing::start()?)
}
