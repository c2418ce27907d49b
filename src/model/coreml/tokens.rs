//! The words, strings and marks of a Core ML text program.

use crate::model::Problem;

const DEEPEST_NESTING: usize = 32;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Token<'a> {
    /// A name or a number.
    Word(&'a str),
    /// What stands between double quotes.
    Text(&'a str),
    Mark(char),
    #[default]
    End,
}

impl<'a> Token<'a> {
    pub fn content(self) -> Option<&'a str> {
        match self {
            Self::Word(content) | Self::Text(content) => Some(content),
            Self::Mark(_) | Self::End => None,
        }
    }
}

/// The text, with one token of it read ahead. The methods for the grammar are in `syntax`.
#[derive(Clone, Default)]
pub struct Parser<'a> {
    text: &'a str,
    ahead: Token<'a>,
    ahead_start: usize,
    ahead_end: usize,
    depth: usize,
}

impl<'a> Parser<'a> {
    pub fn new(text: &'a str) -> Self {
        let mut parser = Self {
            text,
            ..Self::default()
        };
        parser.next();
        parser
    }

    pub fn offset(&self) -> usize {
        self.ahead_start
    }

    pub fn peek(&self) -> Token<'a> {
        self.ahead
    }

    /// The token after the next.
    pub fn second(&self) -> Token<'a> {
        let mut later = self.clone();
        later.next();
        later.ahead
    }

    pub fn next(&mut self) -> Token<'a> {
        let mut rest = self.text[self.ahead_end..].trim_ascii_start();
        while rest.starts_with("//") {
            let after = rest.split_once(['\n', '\r']).map_or("", |(_, after)| after);
            rest = after.trim_ascii_start();
        }
        let (token, length) = first_token(rest);
        self.ahead_start = self.text.len() - rest.len();
        self.ahead_end = self.ahead_start + length;
        std::mem::replace(&mut self.ahead, token)
    }

    /// Takes `mark` if it comes next.
    pub fn take(&mut self, mark: char) -> bool {
        let found = self.ahead == Token::Mark(mark);
        if found {
            self.next();
        }
        found
    }

    pub fn mark(&mut self, mark: char) -> Result<(), Problem> {
        if self.take(mark) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{mark}`")))
        }
    }

    pub fn word(&mut self) -> Result<&'a str, Problem> {
        let Token::Word(word) = self.ahead else {
            return Err(self.expected("a name"));
        };
        self.next();
        Ok(word)
    }

    pub fn word_between(&mut self, open: char, close: char) -> Result<&'a str, Problem> {
        self.mark(open)?;
        let word = self.word()?;
        self.mark(close).map(|()| word)
    }

    pub fn keyword(&mut self, keyword: &str) -> Result<(), Problem> {
        if self.ahead != Token::Word(keyword) {
            return Err(self.expected(&format!("`{keyword}`")));
        }
        self.next();
        Ok(())
    }

    pub fn end(&self) -> Result<(), Problem> {
        match self.ahead {
            Token::End => Ok(()),
            _ => Err(self.expected("the end of the file")),
        }
    }

    /// Passes the rest of an open bracket, showing `see` what it holds.
    pub fn skip_to_close(&mut self, mut see: impl FnMut(Token<'a>)) -> Result<(), Problem> {
        let mut open = 1_usize;
        while open > 0 {
            match self.next() {
                Token::Mark('(' | '[' | '{' | '<') => open += 1,
                Token::Mark(')' | ']' | '}' | '>') => open -= 1,
                Token::End => return Err(self.expected("a closing bracket")),
                token => see(token),
            }
        }
        Ok(())
    }

    /// Items with commas between them, and the mark that ends them.
    pub fn list<T>(
        &mut self,
        end: char,
        mut item: impl FnMut(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let mut items = Vec::new();
        while !self.take(end) {
            items.push(item(self)?);
            if !self.take(',') {
                self.mark(end)?;
                break;
            }
        }
        Ok(items)
    }

    pub fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        if self.depth == DEEPEST_NESTING {
            return Err(self.expected("less nesting"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }

    pub fn expected(&self, wanted: &str) -> Problem {
        let what = match self.ahead {
            Token::End => "the file is truncated".to_owned(),
            _ => format!("{wanted} should come here"),
        };
        Problem::in_text(self.text, self.ahead_start, what)
    }
}

/// The token that starts `text`, and its length. An unclosed string ends the file.
fn first_token(text: &str) -> (Token<'_>, usize) {
    let is_mark = |byte: u8| b"()[]{}<>,;=".contains(&byte);
    match text.as_bytes() {
        [] => (Token::End, 0),
        [byte, ..] if is_mark(*byte) => (Token::Mark(char::from(*byte)), 1),
        [b'"', rest @ ..] => {
            let mut escaped = false;
            let close = rest.iter().position(|byte| {
                let closes = *byte == b'"' && !escaped;
                escaped = *byte == b'\\' && !escaped;
                closes
            });
            close.map_or((Token::End, text.len()), |length| {
                (Token::Text(&text[1..length + 1]), length + 2)
            })
        }
        bytes => {
            let ends = |byte: &u8| is_mark(*byte) || *byte == b'"' || byte.is_ascii_whitespace();
            let length = bytes.iter().position(ends).unwrap_or(bytes.len());
            (Token::Word(&text[..length]), length)
        }
    }
}
