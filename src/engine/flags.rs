//! A command line checked against the program's help: Google's programs ignore what they do not know.

use std::fmt::Display;

pub struct Flags<'a> {
    help: &'a str,
    pub args: Vec<String>,
    /// Flags that the cell needs and the help does not list.
    pub missing: Vec<&'static str>,
    /// The help lists no flag for the cache that the launch wants.
    pub lacks_cache: bool,
}

impl<'a> Flags<'a> {
    pub fn new(help: &'a str) -> Self {
        Self {
            help,
            args: Vec::new(),
            missing: Vec::new(),
            lacks_cache: false,
        }
    }

    fn lists(&self, flag: &str) -> bool {
        let in_name = |letter: char| letter.is_ascii_alphanumeric() || "-_".contains(letter);
        self.help
            .split(|letter| !in_name(letter))
            .any(|word| word == flag)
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

    fn push(&mut self, flag: &'static str, arg: String) {
        if self.lists(flag) {
            self.args.push(arg)
        } else {
            self.missing.push(flag)
        }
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
        assert_eq!(
            (flags.args, flags.missing),
            (vec!["--graph=a b".to_owned()], vec!["--benchmark"])
        );
    }
}
