//! The grammar of a Core ML text program.

use super::tokens::{Parser, Token};
use crate::model::{Dim, Problem, Tensor};

/// A whole `model.mil`.
pub struct Program<'a> {
    pub version: &'a str,
    /// The names and versions of the tools that built it, in turn.
    pub build_info: Vec<&'a str>,
    pub functions: Vec<Function<'a>>,
}

pub struct Function<'a> {
    pub name: &'a str,
    pub opset: &'a str,
    pub parameters: Vec<Variable<'a>>,
    pub body: Block<'a>,
}

pub struct Block<'a> {
    pub statements: Vec<Statement<'a>>,
    pub results: Vec<&'a str>,
}

/// `results = op(arguments)[attributes] blocks;`
pub struct Statement<'a> {
    pub offset: usize,
    pub results: Vec<Variable<'a>>,
    pub op: &'a str,
    /// Attributes too. A tuple gives one entry for each of its members.
    pub arguments: Vec<(&'a str, Argument<'a>)>,
    pub blocks: Vec<(Vec<Variable<'a>>, Block<'a>)>,
}

pub struct Variable<'a> {
    pub name: &'a str,
    pub kind: Type<'a>,
}

/// A tensor's type. A scalar has no shape, and a list or dictionary is its own element.
pub struct Type<'a> {
    pub element: &'a str,
    pub shape: Vec<Dim>,
    pub is_state: bool,
}

pub enum Argument<'a> {
    Name(&'a str),
    /// A literal, with the first word or string in it.
    Inline(Type<'a>, &'a str),
    /// A literal kept in a weights file, at an offset.
    Blob(Type<'a>, &'a str, u64),
}

pub fn parse(text: &str) -> Result<Program<'_>, Problem> {
    Parser::new(text).program()
}

impl<'a> Parser<'a> {
    fn program(&mut self) -> Result<Program<'a>, Problem> {
        self.keyword("program")?;
        let version = self.word_between('(', ')')?;
        let build_info = self.strings_in_attributes()?;
        self.mark('{')?;
        let mut functions = Vec::new();
        while !self.take('}') {
            functions.push(self.function()?);
        }
        self.end()?;
        Ok(Program {
            version,
            build_info,
            functions,
        })
    }

    fn function(&mut self) -> Result<Function<'a>, Problem> {
        self.keyword("func")?;
        let name = self.word()?;
        let opset = self.word_between('<', '>')?;
        self.mark('(')?;
        let parameters = self.list(')', Self::variable)?;
        self.strings_in_attributes()?;
        let body = self.block()?;
        self.take(';');
        Ok(Function {
            name,
            opset,
            parameters,
            body,
        })
    }

    fn block(&mut self) -> Result<Block<'a>, Problem> {
        self.mark('{')?;
        let mut statements = Vec::new();
        while !self.take('}') {
            statements.push(self.nested(Self::statement)?);
        }
        self.keyword("-")?;
        self.mark('>')?;
        self.mark('(')?;
        let results = self.list(')', Self::word)?;
        Ok(Block {
            statements,
            results,
        })
    }

    fn statement(&mut self) -> Result<Statement<'a>, Problem> {
        let offset = self.offset();
        let results = match self.second() {
            Token::Mark('(') => Vec::new(),
            _ => self.list('=', Self::variable)?,
        };
        let op = self.word()?;
        let mut arguments = Vec::new();
        self.mark('(')?;
        self.arguments(')', &mut arguments)?;
        if self.take('[') {
            self.arguments(']', &mut arguments)?;
        }
        let mut blocks = Vec::new();
        while !self.take(';') {
            self.take(',');
            if let (Token::Word(_), Token::Mark('(')) = (self.peek(), self.second()) {
                self.next();
            }
            if !self.take('(') {
                return Err(self.expected("`;`"));
            }
            blocks.push((self.list(')', Self::variable)?, self.block()?));
        }
        Ok(Statement {
            offset,
            results,
            op,
            arguments,
            blocks,
        })
    }

    fn arguments(
        &mut self,
        end: char,
        all: &mut Vec<(&'a str, Argument<'a>)>,
    ) -> Result<(), Problem> {
        self.list(end, |parser| {
            let name = parser.word()?;
            parser.mark('=')?;
            let values = if parser.take('(') {
                parser.list(')', Self::value)?
            } else {
                vec![parser.value()?]
            };
            all.extend(values.into_iter().map(|value| (name, value)));
            Ok(())
        })?;
        Ok(())
    }

    fn value(&mut self) -> Result<Argument<'a>, Problem> {
        if !matches!(self.second(), Token::Mark('(' | '<')) {
            return self.word().map(Argument::Name);
        }
        let kind = self.kind()?;
        self.mark('(')?;
        if self.peek() != Token::Word("BLOBFILE") {
            let mut first = None;
            self.skip_to_close(|token| first = first.or(token.content()))?;
            return Ok(Argument::Inline(kind, first.unwrap_or_default()));
        }
        self.next();
        self.mark('(')?;
        let mut place = Vec::new();
        self.nested(|parser| parser.arguments(')', &mut place))?;
        let literal = |wanted: &str| {
            place.iter().find_map(|(name, value)| match value {
                Argument::Inline(_, content) if *name == wanted => Some(*content),
                _ => None,
            })
        };
        let offset = literal("offset").and_then(|offset| offset.parse().ok());
        let (Some(path), Some(offset)) = (literal("path"), offset) else {
            return Err(self.expected("a weights file's path and offset"));
        };
        self.mark(')')?;
        Ok(Argument::Blob(kind, path, offset))
    }

    fn variable(&mut self) -> Result<Variable<'a>, Problem> {
        let kind = self.kind()?;
        let name = self.word()?;
        Ok(Variable { name, kind })
    }

    fn kind(&mut self) -> Result<Type<'a>, Problem> {
        let name = self.word()?;
        let mut kind = Type {
            element: name,
            shape: Vec::new(),
            is_state: false,
        };
        if !self.take('<') {
            return Ok(kind);
        }
        match name {
            "state" => {
                kind = self.nested(Self::kind)?;
                kind.is_state = true;
            }
            "tensor" | "tensor_buffer" => {
                kind.element = self.word()?;
                self.mark(',')?;
                if self.peek() == Token::Word("shape") {
                    self.next();
                    self.mark('=')?;
                }
                if self.take('[') {
                    kind.shape = self.list(']', |parser| parser.word().map(Dim::written))?;
                    if kind.shape.len() > Tensor::HIGHEST_RANK {
                        return Err(self.expected("a shorter shape"));
                    }
                } else {
                    kind.shape = Dim::unranked();
                }
            }
            _ => {}
        }
        self.skip_to_close(|_| ())?;
        Ok(kind)
    }

    /// Skips the attributes of a program or function, if it has any.
    fn strings_in_attributes(&mut self) -> Result<Vec<&'a str>, Problem> {
        let mut strings = Vec::new();
        if self.take('[') {
            self.skip_to_close(|token| {
                if let Token::Text(text) = token {
                    strings.push(text);
                }
            })?;
        }
        Ok(strings)
    }
}
