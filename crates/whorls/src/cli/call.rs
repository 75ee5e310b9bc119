//! A subcommand as a function call, with the names, the defaults and the checks of its options.

use std::ffi::OsString;
use std::path::PathBuf;

use serde_json::{Map, Value};

use super::{Command, Console, Context, Result, config};
use crate::files::{OwnParts, Stream};

/// Options that are unknown, invalid, missing or in conflict.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct UsageError(String);

/// A subcommand with its arguments. Its paths may be those of [`Mount`](crate::io::memory::Mount)s.
#[derive(Debug, Clone, Default)]
pub struct Call {
    /// Such as `assimilate`.
    pub subcommand: String,
    /// Its positional arguments.
    pub inputs: Vec<PathBuf>,
    /// Its options, under their long names and with their values as in a `--config` file.
    pub options: Map<String, Value>,
    /// What `train` and `assimilate` take in place of the built-in parts.
    pub own: OwnParts,
}

impl Call {
    /// Runs it in this process alone.
    pub fn run(self, console: &dyn Console) -> Result {
        let (command, arguments) = self.parse()?;
        command.run(&Context::new(console, &arguments, self.own))
    }

    /// The filter that this call of `assimilate` would run. Its input and its output are not opened.
    pub fn stream(self) -> Result<Stream> {
        match self.parse()? {
            (Command::Assimilate(args), _) => args.stream(self.own),
            _ => Err("only assimilate has a filter".into()),
        }
    }

    fn parse(&self) -> Result<(Command, Vec<OsString>)> {
        let options = serde_json::from_value(self.options.clone().into())?;
        let options = config::as_arguments(options, &subcommand(&self.subcommand)?, None);
        let words = ["whorls".into(), self.subcommand.clone()]
            .into_iter()
            .chain(options.map_err(UsageError)?)
            .chain(["--".into()]);
        let inputs = self.inputs.iter().map(OsString::from);
        let parsed = config::parse(words.map(OsString::from).chain(inputs).collect());
        parsed.map_err(|error| match error.downcast_ref() {
            Some(usage) => UsageError(config::reason(usage)).into(),
            None => error,
        })
    }
}

/// The long name of each option of a subcommand, and its help with the choices and the default.
pub fn options_of(name: &str) -> Result<Vec<(String, String)>> {
    let subcommand = subcommand(name)?;
    let describe = |(long, arg): (&str, &clap::Arg)| {
        let mut help = arg.get_help().map(ToString::to_string).unwrap_or_default();
        if arg.get_action().takes_values() {
            let choices = arg.get_possible_values();
            let choices: Vec<_> = choices.iter().map(|value| value.get_name()).collect();
            if !choices.is_empty() {
                help += &format!(" [one of: {}]", choices.join(", "));
            }
            if let [default] = arg.get_default_values() {
                help += &format!(" [default: {}]", default.display());
            }
        }
        (long.to_owned(), help)
    };
    Ok(config::keys(&subcommand).map(describe).collect())
}

fn subcommand(name: &str) -> Result<clap::Command> {
    let found = config::command().find_subcommand(name).cloned();
    Ok(found.ok_or_else(|| UsageError(format!("there is no subcommand {name:?}")))?)
}
