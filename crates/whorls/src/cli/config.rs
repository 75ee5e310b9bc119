//! `--config FILE`, which supplies the options of any subcommand.
//!
//! Each key becomes a `--key=value` argument, so the file is checked as a command line is.

use std::ffi::OsString;
use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use clap::error::ErrorKind;
use clap::parser::ValueSource;
use clap::{Arg, ArgAction, ArgMatches, Command, CommandFactory, FromArgMatches, value_parser};
use toml::{Table, Value};

const CONFIG: &str = "config";

/// The options that name files to write.
const OUTPUTS: [&str; 3] = ["out", "spread", "save_state"];

const MAX_BYTES: u64 = 1 << 20;

/// The whole command, with this option in each subcommand.
pub fn command() -> Command {
    let option = Arg::new(CONFIG)
        .long(CONFIG)
        .value_name("FILE")
        .value_parser(value_parser!(PathBuf))
        .help_heading("Configuration")
        .help("A TOML file of options, under their long names. The command line overrides it");
    let mut command =
        super::Command::command().mut_subcommands(|subcommand| subcommand.arg(option.clone()));
    command.build();
    command
}

/// Parses a command line, with the file's options where it does not give them itself. It returns
/// the line with those written out too.
pub fn parse(mut arguments: Vec<OsString>) -> super::Result<(super::Command, Vec<OsString>)> {
    let command = command();
    // Required options may be in the file, so what is missing is no error yet.
    let typed = command
        .clone()
        .ignore_errors(true)
        .try_get_matches_from(&arguments);
    if let Some((name, typed)) = typed.as_ref().ok().and_then(ArgMatches::subcommand)
        && let Ok(Some(path)) = typed.try_get_one::<PathBuf>(CONFIG)
        && let Some(subcommand) = command.find_subcommand(name)
    {
        let options = read(path).and_then(|table| as_arguments(table, subcommand, Some(typed)));
        let options = options.map_err(|reason| format!("{}: {reason}", path.display()))?;
        arguments.splice(2..2, options.into_iter().map(OsString::from));
    }
    let matches = command.try_get_matches_from(&arguments)?;
    if let Some((_, options)) = matches.subcommand() {
        let path = |id| options.try_get_one::<PathBuf>(id).ok().flatten();
        let mut pairs = OUTPUTS
            .into_iter()
            .filter_map(|id| path(CONFIG).zip(path(id)));
        pairs.try_for_each(|(config, output)| crate::files::check_distinct(config, output))?;
    }
    Ok((super::Command::from_arg_matches(&matches)?, arguments))
}

/// The options that a key may stand for, under their long names.
pub fn keys(command: &Command) -> impl Iterator<Item = (&str, &Arg)> {
    let named = command
        .get_arguments()
        .filter_map(|arg| Some((arg.get_long()?, arg)));
    named.filter(|(long, _)| ![CONFIG, "help"].contains(long))
}

/// What is wrong, on one line and without the advice that suits only a shell.
pub fn reason(error: &clap::Error) -> String {
    let message = error.to_string();
    let reason = message.trim_start_matches("error: ").split("\n\n").next();
    let words: Vec<_> = reason.unwrap_or_default().split_whitespace().collect();
    words.join(" ")
}

/// The keys as arguments, less those that a `typed` option replaces or conflicts with.
pub fn as_arguments(
    table: Table,
    command: &Command,
    typed: Option<&ArgMatches>,
) -> Result<Vec<String>, String> {
    let source = |arg: &Arg| typed?.value_source(arg.get_id().as_str());
    let is_typed = |arg: &Arg| source(arg) == Some(ValueSource::CommandLine);
    let excludes = |a: &Arg, b: &Arg| command.get_arg_conflicts_with(a).contains(&b);
    let mut options = Vec::new();
    for (key, value) in table {
        let long = key.replace('_', "-");
        let (_, arg) = keys(command)
            .find(|(known, _)| *known == long)
            .ok_or_else(|| {
                let keys: Vec<_> = keys(command).map(|(long, _)| long).collect();
                format!(
                    "unknown key {key:?}; {} takes {}",
                    command.get_name(),
                    keys.join(", ")
                )
            })?;
        let words =
            words(arg, &long, &value).map_err(|reason| format!("the key {key:?} {reason}"))?;
        let alone = command
            .clone()
            .no_binary_name(true)
            .try_get_matches_from(&words);
        if let Err(error) = alone
            && matches!(
                error.kind(),
                ErrorKind::InvalidValue | ErrorKind::ValueValidation
            )
        {
            return Err(format!("the key {key:?} has an {}", reason(&error)));
        }
        let mut typed = command.get_arguments().filter(|other| is_typed(other));
        if !typed.any(|other| other == arg || excludes(arg, other) || excludes(other, arg)) {
            options.extend(words);
        }
    }
    Ok(options)
}

fn read(path: &Path) -> Result<Table, String> {
    let text = File::open(path).and_then(|file| io::read_to_string(file.take(MAX_BYTES + 1)));
    let text = text.map_err(|error| error.to_string())?;
    if text.len() as u64 > MAX_BYTES {
        return Err(format!(
            "is over {MAX_BYTES} bytes, the limit for a configuration"
        ));
    }
    text.parse().map_err(|error: toml::de::Error| {
        let before = &text.as_bytes()[..error.span().map_or(0, |span| span.start).min(text.len())];
        let line = 1 + before.iter().filter(|&&byte| byte == b'\n').count();
        format!("line {line} is not TOML: {}", error.message())
    })
}

/// The arguments that give an option this value. A list stands for values between commas.
fn words(arg: &Arg, long: &str, value: &Value) -> Result<Vec<String>, &'static str> {
    let text = |value: &Value| match value {
        Value::String(text) => Ok(text.clone()),
        Value::Integer(number) => Ok(number.to_string()),
        Value::Float(number) => Ok(number.to_string()),
        Value::Boolean(flag) => Ok(flag.to_string()),
        _ => Err("must be text, a number or a list of those"),
    };
    let texts = match value {
        Value::Boolean(set) if !arg.get_action().takes_values() => {
            return Ok(set.then(|| format!("--{long}")).into_iter().collect());
        }
        _ if !arg.get_action().takes_values() => return Err("must be true or false"),
        Value::Array(values) => values.iter().map(text).collect::<Result<Vec<_>, _>>()?,
        value => vec![text(value)?],
    };
    Ok(match arg.get_action() {
        ArgAction::Append => texts
            .iter()
            .map(|text| format!("--{long}={text}"))
            .collect(),
        _ => vec![format!("--{long}={}", texts.join(","))],
    })
}
