//! Pickles of protocols 2 to 5, read as data. Nothing in them is run.
//!
//! candle's reader knows only protocol 2, and copies an object when it is first named, so a
//! dictionary that is mentioned twice comes out empty the second time.

use std::collections::HashMap;

/// The index of an object among all those of its pickle. Objects may be shared, or hold themselves.
pub(super) type Id = usize;

/// One object.
#[derive(Debug)]
pub(super) enum Node {
    /// Anything that weights are not made of, such as a float or a set.
    Other,
    /// An integer that is not negative.
    Size(usize),
    Text(String),
    /// The name of a class or a function, without its module.
    Global(String),
    /// A list or a tuple.
    Items(Vec<Id>),
    /// Keys and values in turn.
    Dict(Vec<Id>),
    Call {
        function: Id,
        arguments: Id,
    },
    /// A reference to data outside the pickle.
    Persistent(Id),
}

/// The state of the unpickling machine. The opcodes are those of Python's `pickletools`.
#[derive(Default)]
struct Machine {
    nodes: Vec<Node>,
    stack: Vec<Id>,
    /// The heights of the stack at its marks.
    marks: Vec<usize>,
    memo: HashMap<usize, Id>,
}

/// Takes one pickle from the front of `bytes`, and gives its objects and the outermost one.
pub(super) fn parse(bytes: &mut &[u8]) -> Option<(Vec<Node>, Id)> {
    let mut machine = Machine::default();
    loop {
        match *bytes.split_off_first()? {
            b'.' => return Some((machine.nodes, machine.stack.pop()?)),
            opcode => machine.step(opcode, bytes)?,
        }
    }
}

impl Machine {
    fn step(&mut self, opcode: u8, bytes: &mut &[u8]) -> Option<()> {
        match opcode {
            // PROTO, FRAME
            0x80 => _ = number(bytes, 1)?,
            0x95 => _ = number(bytes, 8)?,
            b'(' => self.marks.push(self.stack.len()),
            // BUILD sets attributes, such as the `_metadata` of a state dictionary.
            b'0' | b'b' => _ = self.stack.pop()?,
            // POP_MARK, ADDITEMS
            b'1' | 0x90 => _ = self.marked()?,
            b'q' => self.remember(number(bytes, 1)?)?,
            b'r' => self.remember(number(bytes, 4)?)?,
            0x94 => self.remember(self.memo.len())?,
            b'h' => self.stack.push(*self.memo.get(&number(bytes, 1)?)?),
            b'j' => self.stack.push(*self.memo.get(&number(bytes, 4)?)?),
            // APPEND, SETITEM, APPENDS, SETITEMS
            b'a' | b's' | b'e' | b'u' => {
                let added = match opcode {
                    b'a' => self.top(1)?,
                    b's' => self.top(2)?,
                    _ => self.marked()?,
                };
                if let Node::Items(all) | Node::Dict(all) = &mut self.nodes[*self.stack.last()?] {
                    all.extend(added);
                }
            }
            _ => {
                let node = self.object(opcode, bytes)?;
                self.stack.push(self.nodes.len());
                self.nodes.push(node);
            }
        }
        Some(())
    }

    /// What an `opcode` that makes an object makes.
    fn object(&mut self, opcode: u8, bytes: &mut &[u8]) -> Option<Node> {
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Some(match opcode {
            // NONE, NEWTRUE, NEWFALSE, EMPTY_SET, FROZENSET, BINFLOAT
            b'N' | 0x88 | 0x89 | 0x8f => Node::Other,
            0x91 => self.marked().map(|_| Node::Other)?,
            b'G' => bytes.split_off(..8).map(|_| Node::Other)?,
            b'K' => Node::Size(number(bytes, 1)?),
            b'M' => Node::Size(number(bytes, 2)?),
            b'J' => signed(bytes.split_off(..4)?),
            0x8a => signed(counted(bytes, 1)?),
            0x8b => signed(counted(bytes, 4)?),
            // Strings and bytes, by the width of their length.
            0x8c | b'U' => Node::Text(text(counted(bytes, 1)?)),
            b'X' | b'T' => Node::Text(text(counted(bytes, 4)?)),
            b'C' => counted(bytes, 1).map(|_| Node::Other)?,
            b'B' => counted(bytes, 4).map(|_| Node::Other)?,
            0x8d | 0x8e | 0x96 => counted(bytes, 8).map(|_| Node::Other)?,
            b')' | b']' => Node::Items(Vec::new()),
            // TUPLE1 to TUPLE3
            0x85..=0x87 => Node::Items(self.top(usize::from(opcode - 0x84))?),
            b't' => Node::Items(self.marked()?),
            b'}' => Node::Dict(Vec::new()),
            b'c' => Node::Global(text(line(bytes).and(line(bytes))?)),
            // STACK_GLOBAL
            0x93 => {
                let name = self.top(2)?[1];
                match &self.nodes[name] {
                    Node::Text(name) => Node::Global(name.clone()),
                    _ => return None,
                }
            }
            // REDUCE, NEWOBJ, NEWOBJ_EX
            b'R' | 0x81 | 0x92 => {
                let parts = self.top(if opcode == 0x92 { 3 } else { 2 })?;
                match &self.nodes[parts[0]] {
                    Node::Global(name) if name == "OrderedDict" || name == "defaultdict" => {
                        Node::Dict(Vec::new())
                    }
                    _ => Node::Call {
                        function: parts[0],
                        arguments: parts[1],
                    },
                }
            }
            b'Q' => Node::Persistent(self.stack.pop()?),
            _ => return None,
        })
    }

    fn remember(&mut self, key: usize) -> Option<()> {
        self.memo.insert(key, *self.stack.last()?);
        Some(())
    }

    /// Pops the top `count` objects.
    fn top(&mut self, count: usize) -> Option<Vec<Id>> {
        Some(self.stack.split_off(self.stack.len().checked_sub(count)?))
    }

    /// Pops the objects above the latest mark, and that mark.
    fn marked(&mut self) -> Option<Vec<Id>> {
        let height = self.marks.pop()?;
        self.top(self.stack.len().checked_sub(height)?)
    }
}

/// Takes a little-endian number of `width` bytes.
pub(super) fn number(bytes: &mut &[u8], width: usize) -> Option<usize> {
    let mut digits = bytes.split_off(..width)?.iter().rev();
    digits.try_fold(0_usize, |sum, &digit| {
        Some(sum.checked_mul(256)? + usize::from(digit))
    })
}

/// Takes a length of `width` bytes, and then that many bytes.
fn counted<'a>(bytes: &mut &'a [u8], width: usize) -> Option<&'a [u8]> {
    let length = number(bytes, width)?;
    bytes.split_off(..length)
}

fn line<'a>(bytes: &mut &'a [u8]) -> Option<&'a [u8]> {
    let length = bytes.iter().position(|&byte| byte == b'\n')?;
    Some(&bytes.split_off(..=length)?[..length])
}

/// An integer in two's complement.
fn signed(mut digits: &[u8]) -> Node {
    let negative = digits.last().is_some_and(|&last| last >= 0x80);
    let width = digits.len();
    (number(&mut digits, width).filter(|_| !negative)).map_or(Node::Other, Node::Size)
}
