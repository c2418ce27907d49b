//! A command line checked against the program's help, since Google's programs ignore unknown flags.

use std::fmt::Display;

use crate::fault::Fault;

#[derive(Default)]
pub struct Flags<'a> {
    help: &'a str,
    pub args: Vec<String>,
    /// Flags that the cell needs and the help does not list.
    missing: Vec<&'static str>,
    /// The help lists no flag for the cache that the launch wants.
    pub lacks_cache: bool,
    /// The file to which the program will write its result.
    pub result: Option<String>,
}

impl<'a> Flags<'a> {
    pub fn new(help: &'a str) -> Self {
        Self {
            help,
            ..Self::default()
        }
    }

    fn lists(&self, flag: &str) -> bool {
        let in_name = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        let mut words = self.help.split(|letter| !in_name(letter));
        words.any(|word| word == flag)
    }

    /// A flag without a value.
    pub fn switch(&mut self, flag: &'static str) {
        self.push(flag, flag.to_owned());
    }

    /// A flag without which something else would be measured.
    pub fn need(&mut self, flag: &'static str, value: impl Display) {
        self.push(flag, format!("{flag}={value}"));
    }

    /// As [`Self::need`], where the cell sets a value.
    pub fn need_some(&mut self, flag: &'static str, value: Option<impl Display>) {
        if let Some(value) = value {
            self.need(flag, value);
        }
    }

    /// A flag that older builds lack. Returns whether this one has it.
    pub fn offer(&mut self, flag: &'static str, value: impl Display) -> bool {
        let listed = self.lists(flag);
        self.need_some(flag, listed.then_some(value));
        listed
    }

    /// As [`Self::offer`], for a flag without which every start is cold.
    pub fn offer_cache(&mut self, flag: &'static str, value: impl Display) {
        self.lacks_cache |= !self.offer(flag, value);
    }

    /// As [`Self::offer`], for the flag that names the result file.
    pub fn offer_result(&mut self, flag: &'static str, path: String) {
        self.result = self.offer(flag, &path).then_some(path);
    }

    fn push(&mut self, flag: &'static str, arg: String) {
        if self.lists(flag) {
            self.args.push(arg)
        } else {
            self.missing.push(flag)
        }
    }

    /// Fails if the program `name` lacks a flag that the cell needs.
    pub fn check(&self, name: &str) -> Result<(), Fault> {
        if self.missing.is_empty() {
            return Ok(());
        }
        if self.args.iter().any(|arg| arg.starts_with("--")) {
            let missing = self.missing.join(", ");
            return Err(Fault::Unusable(format!(
                "this {name} does not list {missing} in its help, and it ignores unknown flags; use a newer build"
            )));
        }
        // If it lists none of the flags, what it printed is not its help.
        let last_line = self.help.lines().rfind(|line| !line.trim().is_empty());
        let said = last_line.unwrap_or("it printed nothing");
        Err(Fault::Unusable(format!(
            "{name} does not start on this device ({said}); give a build for it, with its `libraries`, under [programs.{name}] in the device's profile"
        )))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_flag_is_listed_only_under_its_whole_name() {
        let mut flags = Flags::new("  --benchmark_prefill_tokens (a count);\n\t--graph=\tstring");
        flags.need("--graph", "a b");
        flags.need("--benchmark", true);
        assert!(!flags.offer("--cache_dir", "x"));
        assert_eq!(flags.args, ["--graph=a b"]);
        assert_eq!(flags.missing, ["--benchmark"]);
    }
}
