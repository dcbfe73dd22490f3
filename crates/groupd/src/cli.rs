//! The command line.

use std::path::PathBuf;

use clap::CommandFactory;
use tokio::runtime::{Builder, Runtime};

use crate::{
    commands::{
        Verdict, audit, cache, check, doctor, healthcheck, import, lint, output, queues, resolve, status,
        test, why,
    },
    serve,
};

const EXIT_STATUS: &str =
    "Exit status: 0 fine, 1 a lookup, check or test failed, 2 bad usage or configuration.";

/// Tells the Apache YuniKorn scheduler who a pod's user is and which groups they are in
#[derive(clap::Parser)]
#[command(version, max_term_width = 110, after_help = EXIT_STATUS)]
pub(crate) struct Cli {
    /// The configuration file
    #[arg(
        long,
        global = true,
        value_name = "FILE",
        env = "GROUPD_CONFIG",
        default_value = "/etc/groupd/groupd.toml"
    )]
    config: PathBuf,
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Run the daemon
    Serve(serve::Args),
    /// Look up a user's groups
    Resolve(resolve::Args),
    /// Tell where a user's pod would land, and who would be charged
    Queues(queues::Args),
    /// Tell why a pod is not running, or where it runs
    Why(why::Args),
    /// Find faults in YuniKorn's queues
    Lint(lint::Args),
    /// Find workloads without an owner, leavers and revoked groups
    Audit(audit::Args),
    /// List the configuration's problems, offline
    Check(check::Args),
    /// Try every provider, and tell how to mend each failure
    Doctor(doctor::Args),
    /// Run the configuration's tests against the real providers
    Test,
    /// Show the state and problems of every replica
    Status(status::Args),
    /// Make every replica forget cached answers
    #[command(subcommand)]
    Cache(cache::Command),
    /// Make a configuration from YuniKorn's settings
    Import(import::Args),
    /// Ask the local daemon whether it is ready
    Healthcheck(healthcheck::Args),
    /// Print the configuration's JSON Schema
    Schema,
    /// Print a shell's completion script
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

impl Cli {
    pub(crate) fn run(self) -> Verdict {
        let config = &self.config;
        match &self.command {
            Command::Serve(args) => finish(serve::runtime()?, serve::run(args, config)).map(|()| true),
            Command::Resolve(args) => wait(resolve::run(args, config)),
            Command::Queues(args) => wait(queues::run(args, config)),
            Command::Why(args) => wait(why::run(args, config)),
            Command::Audit(args) => wait(audit::run(args, config)),
            Command::Lint(args) => wait(lint::run(args, config)),
            Command::Check(args) => {
                // Nothing drives this runtime, so providers' background work, such as fetching keys, never starts.
                let runtime = Builder::new_current_thread().enable_all().build()?;
                let _inside = runtime.enter();
                check::run(args, config)
            }
            Command::Doctor(args) => wait(doctor::run(args, config)),
            Command::Test => wait(test::run(config)),
            Command::Status(args) => wait(status::run(args, config)),
            Command::Cache(command) => wait(cache::run(command, config)),
            Command::Import(args) => import::run(args).map(|()| true),
            Command::Healthcheck(args) => wait(healthcheck::run(args, config)),
            Command::Schema => {
                output::print(format!("{:#}\n", crate::config::schema()));
                Ok(true)
            }
            Command::Completions { shell } => {
                // The generator panics if it cannot write, as into a closed pipe.
                let mut script = Vec::new();
                clap_complete::generate(*shell, &mut Cli::command(), "groupd", &mut script);
                output::print(String::from_utf8(script)?);
                Ok(true)
            }
        }
    }
}

fn wait(command: impl Future<Output = Verdict>) -> Verdict {
    finish(Builder::new_current_thread().enable_all().build()?, command)
}

fn finish<T>(runtime: Runtime, command: impl Future<Output = T>) -> T {
    let verdict = runtime.block_on(command);
    // A name lookup that has timed out cannot be cancelled, and must not hold up the exit.
    runtime.shutdown_background();
    verdict
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_flags_of_all_commands_are_consistent() {
        Cli::command().debug_assert();
    }
}
