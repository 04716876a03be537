//! A recursive-descent parser for PTX.

use super::lexer::{Token, tokens};
use super::{Function, Instruction, Module, Operand, Space, Statement, Type, Variable};
use crate::error::{Error, Result, Status};
use crate::settings::version;

pub fn parse(text: &str) -> Result<Module<'_>> {
    Parser::new(text).module()
}

struct Parser<'a> {
    tokens: Vec<Token<'a>>,
    position: usize,
}

impl<'a> Parser<'a> {
    fn new(text: &'a str) -> Self {
        Self { tokens: tokens(text), position: 0 }
    }

    fn module(&mut self) -> Result<Module<'a>> {
        self.expect(".version")?;
        let mut module = Module { version: self.convert("a version", version)?, ..Module::default() };
        self.expect(".target")?;
        module.target = self.list(Self::next)?[0];
        self.expect(".address_size")?;
        self.expect("64")?;
        while self.position < self.tokens.len() {
            match self.peek() {
                ".visible" | ".extern" | ".weak" | ".common" => self.position += 1,
                ".file" | ".pragma" => self.skip_line(),
                ".section" => while self.next()? != "}" {},
                ".entry" | ".func" => module.functions.extend(self.function()?),
                _ => {
                    module.variables.push(self.variable()?);
                    self.expect(";")?;
                }
            }
        }
        Ok(module)
    }

    /// Returns nothing for a declaration with no body.
    fn function(&mut self) -> Result<Option<Function<'a>>> {
        let mut function = Function {
            is_kernel: self.next()? == ".entry",
            results: self.parameters()?,
            name: self.next()?,
            parameters: self.parameters()?,
            ..Function::default()
        };
        while self.peek().starts_with('.') {
            match self.next()? {
                ".noreturn" => {}
                ".pragma" => drop(self.pragma()?),
                name => {
                    let numbers = self.list(|parser| Ok(parser.integer()? as u32))?;
                    function.tuning.push((name, numbers));
                }
            }
        }
        if self.eat(";") {
            return Ok(None);
        }
        function.body = self.scope()?;
        Ok(Some(function))
    }

    fn parameters(&mut self) -> Result<Vec<Variable<'a>>> {
        if self.eat("(") { self.list_until(")", Self::variable) } else { Ok(Vec::new()) }
    }

    fn variable(&mut self) -> Result<Variable<'a>> {
        let space = self.convert("a declaration", |word| Space::named(word.strip_prefix('.')?))?;
        if self.eat(".attribute") {
            self.operand()?;
        }
        let alignment = if self.eat(".align") { self.integer()? as usize } else { 1 };
        let element = self.type_directive()?;
        // What follows `.ptr` describes the memory pointed to.
        if self.eat(".ptr") {
            while self.peek().starts_with(|first: char| first == '.' || first.is_ascii_digit()) {
                self.position += 1;
            }
        }
        let name = self.next()?;
        let mut size = element.bytes();
        while self.eat("[") {
            size *= self.list_until("]", Self::integer)?.first().map_or(0, |&length| length as usize);
        }
        let initialiser = match self.eat("=").then(|| self.operand()).transpose()? {
            Some(Operand::List(values)) => values,
            value => Vec::from_iter(value),
        };
        Ok(Variable {
            name,
            space,
            element,
            alignment: alignment.max(element.bytes()).max(1),
            size: size.max(initialiser.len() * element.bytes()),
            initialiser,
        })
    }

    fn type_directive(&mut self) -> Result<Type> {
        self.convert("a type", |word| Type::named(word.strip_prefix('.')?))
    }

    fn scope(&mut self) -> Result<Vec<Statement<'a>>> {
        self.expect("{")?;
        let mut statements = Vec::new();
        while !self.eat("}") {
            match self.peek() {
                ";" => self.position += 1,
                "{" => statements.push(Statement::Scope(self.scope()?)),
                ".loc" => self.skip_line(),
                ".pragma" => statements.extend(self.pragma()?),
                ".reg" => statements.extend(self.registers()?),
                word if word.starts_with('.') => statements.push(Statement::Variable(self.variable()?)),
                _ => statements.push(self.label_or_instruction()?),
            }
        }
        Ok(statements)
    }

    fn pragma(&mut self) -> Result<Option<Statement<'a>>> {
        self.eat(".pragma");
        let texts = self.list_until(";", Self::next)?;
        let mask = texts.iter().find_map(|text| text.trim_matches('"').strip_prefix("used_bytes_mask "));
        let mask = mask.and_then(|mask| Parser::new(mask).integer().ok());
        Ok(mask.map(|mask| Statement::UsedBytes(mask as u32)))
    }

    fn registers(&mut self) -> Result<Vec<Statement<'a>>> {
        self.expect(".reg")?;
        let ty = self.type_directive()?;
        self.list_until(";", |parser| {
            let name = parser.next()?;
            let count = if parser.eat("<") { parser.list_until(">", Self::integer)?.pop() } else { None };
            Ok(Statement::Registers(name, count, ty))
        })
    }

    fn label_or_instruction(&mut self) -> Result<Statement<'a>> {
        let line = self.line();
        let mut guard = None;
        if self.eat("@") {
            let negated = self.eat("!");
            guard = Some((self.next()?, negated));
        }
        let word = self.next()?;
        if !self.eat(":") {
            let operands = self.list_until(";", Self::operand)?;
            Ok(Statement::Instruction(Instruction { line, guard, opcode: word, operands }))
        } else if self.eat(".branchtargets") {
            Ok(Statement::BranchTargets(word, self.list_until(";", Self::next)?))
        } else if self.peek() == ".callprototype" {
            Err(self.error("a direct call, as function pointers are not simulated"))
        } else {
            Ok(Statement::Label(word))
        }
    }

    fn operand(&mut self) -> Result<Operand<'a>> {
        if self.peek().starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            return self.literal();
        }
        Ok(match self.next()? {
            "{" => Operand::List(self.list_until("}", Self::operand)?),
            "(" => Operand::List(self.list_until(")", Self::operand)?),
            "!" => Operand::Negated(self.next()?),
            "[" => {
                let address = self.operand()?;
                self.expect("]")?;
                Operand::Address(Box::new(address))
            }
            // Global and constant addresses are generic as they stand.
            "generic" if self.eat("(") => {
                let name = self.next()?;
                self.expect(")")?;
                Operand::Name(name, self.offset()?)
            }
            name if self.eat("|") => Operand::List(vec![Operand::Name(name, 0), self.operand()?]),
            name => Operand::Name(name, self.offset()?),
        })
    }

    fn offset(&mut self) -> Result<i64> {
        if self.eat("+") || self.peek() == "-" { Ok(self.integer()? as i64) } else { Ok(0) }
    }

    fn integer(&mut self) -> Result<u64> {
        match self.literal()? {
            Operand::Bits(value) => Ok(value),
            _ => Err(self.error("an integer")),
        }
    }

    fn literal(&mut self) -> Result<Operand<'a>> {
        let negative = self.eat("-");
        self.convert("a number", |word| {
            let digits = |digits: &str, radix| u64::from_str_radix(digits.trim_end_matches('U'), radix).ok();
            let integer = |value: u64| Operand::Bits(if negative { value.wrapping_neg() } else { value });
            let double = |value: f64| Operand::Double(if negative { -value } else { value });
            Some(match word.split_at_checked(2) {
                Some(("0f" | "0F", rest)) => Operand::Bits(digits(rest, 16)? ^ u64::from(negative) << 31),
                Some(("0d" | "0D", rest)) => double(f64::from_bits(digits(rest, 16)?)),
                Some(("0x" | "0X", rest)) => integer(digits(rest, 16)?),
                Some(("0b" | "0B", rest)) => integer(digits(rest, 2)?),
                _ if word.contains('.') => double(word.parse().ok()?),
                _ => integer(digits(word, if word.starts_with('0') { 8 } else { 10 })?),
            })
        })
    }

    /// One or more items with commas between them.
    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let mut items = vec![item(self)?];
        while self.eat(",") {
            items.push(item(self)?);
        }
        Ok(items)
    }

    fn list_until<T>(&mut self, end: &str, item: impl Fn(&mut Self) -> Result<T>) -> Result<Vec<T>> {
        let items = if self.peek() == end { Vec::new() } else { self.list(item)? };
        self.expect(end)?;
        Ok(items)
    }

    fn peek(&self) -> &'a str {
        self.tokens.get(self.position).map_or("", |token| token.text)
    }

    fn line(&self) -> u32 {
        self.tokens.get(self.position).or(self.tokens.last()).map_or(1, |token| token.line)
    }

    fn next(&mut self) -> Result<&'a str> {
        self.convert("more text", |word| (!word.is_empty()).then_some(word))
    }

    fn convert<T>(&mut self, expected: &str, convert: impl Fn(&'a str) -> Option<T>) -> Result<T> {
        let value = convert(self.peek()).ok_or_else(|| self.error(expected))?;
        self.position += 1;
        Ok(value)
    }

    fn eat(&mut self, text: &str) -> bool {
        let found = self.peek() == text;
        self.position += usize::from(found);
        found
    }

    fn expect(&mut self, text: &str) -> Result {
        if self.eat(text) { Ok(()) } else { Err(self.error(&format!("`{text}`"))) }
    }

    fn skip_line(&mut self) {
        let line = self.line();
        self.position += self.tokens[self.position..].iter().take_while(|token| token.line == line).count();
    }

    fn error(&self, expected: &str) -> Error {
        let (line, found) = (self.line(), self.peek());
        Status::INVALID_PTX.because(format!("PTX line {line}: expected {expected}, found `{found}`"))
    }
}
