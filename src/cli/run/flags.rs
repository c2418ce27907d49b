//! The flags that this process was started with.

use clap::CommandFactory;
use clap::parser::ValueSource;

use crate::cli::Cli;
use crate::lab::Flag;

/// The long flags that the user typed, with one entry for each value.
pub fn typed() -> Vec<Flag> {
    let mut cli = Cli::command();
    let matches = cli.get_matches_mut();
    let Some((name, matches)) = matches.subcommand() else {
        return Vec::new();
    };
    let command = cli.find_subcommand(name).into_iter();
    let mut flags = Vec::new();
    for argument in command.flat_map(clap::Command::get_arguments) {
        let id = argument.get_id().as_str();
        let is_typed = matches.value_source(id) == Some(ValueSource::CommandLine);
        if is_typed && let Some(long) = argument.get_long() {
            for value in matches.get_raw(id).into_iter().flatten() {
                let value = value.to_string_lossy().into_owned();
                let takes_value = argument.get_action().takes_values();
                flags.push((long.to_owned(), takes_value.then_some(value)));
            }
        }
    }
    flags
}
