//! The grammar of a Core ML text program.

use super::tokens::{Token, Tokens};
use crate::model::{Dim, Problem, Tensor};

const DEEPEST_NESTING: usize = 32;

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
    pub arguments: Vec<(&'a str, Value<'a>)>,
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

pub enum Value<'a> {
    Name(&'a str),
    /// A literal, with the first word or string in it.
    Inline(Type<'a>, &'a str),
    /// A literal kept in a weights file, at an offset.
    Blob(Type<'a>, &'a str, u64),
}

pub fn parse(text: &str) -> Result<Program<'_>, Problem> {
    let mut parser = Parser {
        tokens: Tokens::new(text),
        depth: 0,
    };
    parser.program()
}

struct Parser<'a> {
    tokens: Tokens<'a>,
    depth: usize,
}

impl<'a> Parser<'a> {
    fn program(&mut self) -> Result<Program<'a>, Problem> {
        self.tokens.keyword("program")?;
        self.tokens.mark('(')?;
        let version = self.tokens.word()?;
        self.tokens.mark(')')?;
        let build_info = self.strings_in_attributes()?;
        self.tokens.mark('{')?;
        let mut functions = Vec::new();
        while !self.tokens.take('}') {
            functions.push(self.function()?);
        }
        self.tokens.end()?;
        Ok(Program {
            version,
            build_info,
            functions,
        })
    }

    fn function(&mut self) -> Result<Function<'a>, Problem> {
        self.tokens.keyword("func")?;
        let name = self.tokens.word()?;
        self.tokens.mark('<')?;
        let opset = self.tokens.word()?;
        self.tokens.mark('>')?;
        self.tokens.mark('(')?;
        let parameters = self.list(')', Self::variable)?;
        self.strings_in_attributes()?;
        let body = self.block()?;
        self.tokens.take(';');
        Ok(Function {
            name,
            opset,
            parameters,
            body,
        })
    }

    fn block(&mut self) -> Result<Block<'a>, Problem> {
        self.tokens.mark('{')?;
        let mut statements = Vec::new();
        while !self.tokens.take('}') {
            statements.push(self.nested(Self::statement)?);
        }
        self.tokens.keyword("-")?;
        self.tokens.mark('>')?;
        self.tokens.mark('(')?;
        let results = self.list(')', |parser| parser.tokens.word())?;
        Ok(Block {
            statements,
            results,
        })
    }

    fn statement(&mut self) -> Result<Statement<'a>, Problem> {
        let offset = self.tokens.offset();
        let has_results = self.tokens.second() != Token::Mark('(');
        let results = match has_results {
            true => self.list('=', Self::variable)?,
            false => Vec::new(),
        };
        let op = self.tokens.word()?;
        let mut arguments = Vec::new();
        self.tokens.mark('(')?;
        self.arguments(')', &mut arguments)?;
        if self.tokens.take('[') {
            self.arguments(']', &mut arguments)?;
        }
        let mut blocks = Vec::new();
        while !self.tokens.take(';') {
            self.tokens.take(',');
            if let (Token::Word(_), Token::Mark('(')) = (self.tokens.peek(), self.tokens.second()) {
                self.tokens.next();
            }
            if !self.tokens.take('(') {
                return Err(self.tokens.expected("`;`"));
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

    fn arguments(&mut self, end: char, all: &mut Vec<(&'a str, Value<'a>)>) -> Result<(), Problem> {
        self.list(end, |parser| {
            let name = parser.tokens.word()?;
            parser.tokens.mark('=')?;
            let values = match parser.tokens.take('(') {
                true => parser.list(')', Self::value)?,
                false => vec![parser.value()?],
            };
            all.extend(values.into_iter().map(|value| (name, value)));
            Ok(())
        })?;
        Ok(())
    }

    fn value(&mut self) -> Result<Value<'a>, Problem> {
        if !matches!(self.tokens.second(), Token::Mark('(' | '<')) {
            return self.tokens.word().map(Value::Name);
        }
        let kind = self.kind()?;
        self.tokens.mark('(')?;
        if self.tokens.peek() != Token::Word("BLOBFILE") {
            let mut first = None;
            self.tokens
                .skip_to_close(|token| first = first.or(token.content()))?;
            return Ok(Value::Inline(kind, first.unwrap_or_default()));
        }
        self.tokens.next();
        self.tokens.mark('(')?;
        let mut place = Vec::new();
        self.nested(|parser| parser.arguments(')', &mut place))?;
        let literal = |wanted: &str| {
            place.iter().find_map(|(name, value)| match value {
                Value::Inline(_, content) if *name == wanted => Some(*content),
                _ => None,
            })
        };
        let offset = literal("offset").and_then(|offset| offset.parse().ok());
        let (Some(path), Some(offset)) = (literal("path"), offset) else {
            return Err(self.tokens.expected("a weights file's path and offset"));
        };
        self.tokens.mark(')')?;
        Ok(Value::Blob(kind, path, offset))
    }

    fn variable(&mut self) -> Result<Variable<'a>, Problem> {
        let kind = self.kind()?;
        let name = self.tokens.word()?;
        Ok(Variable { name, kind })
    }

    fn kind(&mut self) -> Result<Type<'a>, Problem> {
        let name = self.tokens.word()?;
        let mut kind = Type {
            element: name,
            shape: Vec::new(),
            is_state: false,
        };
        if !self.tokens.take('<') {
            return Ok(kind);
        }
        match name {
            "state" => {
                kind = self.nested(Self::kind)?;
                kind.is_state = true;
            }
            "tensor" | "tensor_buffer" => {
                kind.element = self.tokens.word()?;
                self.tokens.mark(',')?;
                if self.tokens.peek() == Token::Word("shape") {
                    self.tokens.next();
                    self.tokens.mark('=')?;
                }
                if self.tokens.take('[') {
                    kind.shape = self.list(']', |parser| parser.tokens.word().map(Dim::written))?;
                    if kind.shape.len() > Tensor::HIGHEST_RANK {
                        return Err(self.tokens.expected("a shorter shape"));
                    }
                } else {
                    kind.shape.push(Dim::written("*"));
                }
            }
            _ => {}
        }
        self.tokens.skip_to_close(|_| ())?;
        Ok(kind)
    }

    /// Skips the attributes of a program or function, if it has any.
    fn strings_in_attributes(&mut self) -> Result<Vec<&'a str>, Problem> {
        let mut strings = Vec::new();
        if self.tokens.take('[') {
            self.tokens.skip_to_close(|token| {
                if let Token::Text(text) = token {
                    strings.push(text);
                }
            })?;
        }
        Ok(strings)
    }

    /// Items with commas between them, and the mark that ends them.
    fn list<T>(
        &mut self,
        end: char,
        mut item: impl FnMut(&mut Self) -> Result<T, Problem>,
    ) -> Result<Vec<T>, Problem> {
        let mut items = Vec::new();
        while !self.tokens.take(end) {
            items.push(item(self)?);
            if !self.tokens.take(',') {
                self.tokens.mark(end)?;
                break;
            }
        }
        Ok(items)
    }

    fn nested<T>(
        &mut self,
        parse: impl FnOnce(&mut Self) -> Result<T, Problem>,
    ) -> Result<T, Problem> {
        if self.depth == DEEPEST_NESTING {
            return Err(self.tokens.expected("less nesting"));
        }
        self.depth += 1;
        let parsed = parse(self);
        self.depth -= 1;
        parsed
    }
}
