//! The header of a `.npy` file: a magic string, a version, a length and a Python dictionary.
//!
//! A general parser of Python literals allocates what the length asks for and recurses on nested
//! brackets. This one takes only the three flat entries of a real array, from a bounded buffer.

use super::{Array, MAX_AXES, Storage, Strided, bytes};
use crate::Cause;
use crate::dtype::{Dtype, Kind};

const MAGIC: &[u8] = b"\x93NUMPY";

/// The most bytes before the data. NumPy writes 128 for an array of fields, and reads 10,000.
pub(super) const MAX_BYTES: usize = 1 << 16;

/// The array of a file of `length` bytes, given its first [`MAX_BYTES`].
///
/// `store` says where the array is, given its place within those bytes.
pub(super) fn array(
    name: String,
    start: &[u8],
    length: u64,
    store: impl FnOnce(Strided) -> Storage,
) -> Result<Array, Cause> {
    let Header {
        dtype,
        fortran_order,
        shape,
        data_offset,
    } = match Header::parse(start) {
        // Records have a nested header, and may lie in an archive beside the fields.
        Err(Cause::Dtype(records)) => {
            return Ok(Array::new(
                name,
                Vec::new(),
                Err(records),
                store(Strided::packed(0, &[], 1)),
            ));
        }
        parsed => parsed?,
    };
    let size = dtype.as_ref().map_or(1, |dtype| dtype.size);
    let (expected, found) = (data_offset.saturating_add(bytes(&shape, size)), length);
    if dtype.is_ok() && found > expected {
        return Err(Cause::TrailingBytes(found - expected));
    }
    let strided = match fortran_order {
        true => Strided::first_fastest(data_offset, &shape, size),
        false => Strided::packed(data_offset, &shape, size),
    };
    Ok(Array::new(name, shape, dtype, store(strided)))
}

/// Reads NumPy's notation: byte order, kind and size, as in `<f4`.
pub(crate) fn dtype(descr: &str) -> Result<Dtype, String> {
    let (big_endian, code) = match descr.split_at_checked(1) {
        Some(("<", code)) => (false, code),
        Some((">", code)) => (true, code),
        Some(("|" | "=", code)) => (cfg!(target_endian = "big"), code),
        _ => (cfg!(target_endian = "big"), descr),
    };
    let refusal = |content| format!("{content} (dtype {descr:.16})");
    let kind = match code.chars().next() {
        Some('f') => Some(Kind::Float),
        Some('i') => Some(Kind::Signed),
        Some('u') => Some(Kind::Unsigned),
        Some('b') => Some(Kind::Boolean),
        Some('c') => return Err(refusal("complex numbers")),
        Some('O') => return Err(refusal("Python objects")),
        Some('S' | 'U') => return Err(refusal("text")),
        Some('M' | 'm') => return Err(refusal("dates or durations")),
        _ => None,
    };
    kind.and_then(|kind| Dtype::new(kind, code[1..].parse().ok()?, big_endian))
        .ok_or_else(|| refusal("values of an unsupported type"))
}

struct Header {
    dtype: Result<Dtype, String>,
    fortran_order: bool,
    shape: Vec<usize>,
    /// Where the values start.
    data_offset: u64,
}

impl Header {
    /// Parses the first [`MAX_BYTES`] of a file, or all of a shorter one.
    fn parse(start: &[u8]) -> Result<Self, Cause> {
        let truncated = || Cause::Header("the file is truncated inside it".into());
        let (prefix, length) = match start.strip_prefix(MAGIC) {
            Some(&[1, 0, a, b, ..]) => (10, u32::from_le_bytes([a, b, 0, 0])),
            Some(&[2 | 3, 0, a, b, c, d, ..]) => (12, u32::from_le_bytes([a, b, c, d])),
            Some(&[major, minor, _, _, _, _, ..]) => {
                return Err(Cause::Header(format!(
                    "version {major}.{minor} is not 1.0, 2.0 or 3.0"
                )));
            }
            Some(_) => return Err(truncated()),
            None if !start.is_empty() && MAGIC.starts_with(start) => return Err(truncated()),
            None => return Err(Cause::Header("it does not start as one".into())),
        };
        let data_offset = prefix as u64 + u64::from(length);
        if data_offset > MAX_BYTES as u64 {
            return Err(Cause::Header(format!(
                "it claims {data_offset} bytes; the limit is {MAX_BYTES}"
            )));
        }
        let text = start
            .get(prefix..data_offset as usize)
            .ok_or_else(truncated)?;
        Cursor(&String::from_utf8_lossy(text)).dictionary(data_offset)
    }
}

/// The header of version 1.0 for little-endian floats of `size` bytes in C order, on two or more axes.
pub(crate) fn header(shape: &[usize], size: usize) -> Vec<u8> {
    let axes = shape
        .iter()
        .map(usize::to_string)
        .collect::<Vec<_>>()
        .join(", ");
    let text = format!("{{'descr': '<f{size}', 'fortran_order': False, 'shape': ({axes}), }}");
    // Spaces and a newline align the data to 64 bytes.
    let length = (10 + text.len() + 1).next_multiple_of(64) - 10;
    let padded = format!("{text:<width$}\n", width = length - 1);
    [
        MAGIC,
        &[1, 0],
        &(length as u16).to_le_bytes(),
        padded.as_bytes(),
    ]
    .concat()
}

/// The text that is still to be parsed.
struct Cursor<'a>(&'a str);

impl<'a> Cursor<'a> {
    fn dictionary(mut self, data_offset: u64) -> Result<Header, Cause> {
        let (mut dtype, mut fortran_order, mut shape) = (None, None, None);
        self.sequence("{", "}", |cursor| {
            let key = cursor.string()?;
            cursor.expect(":")?;
            match key {
                "descr" if cursor.eat("[") => {
                    return Err(Cause::Dtype("records (a structured dtype)".into()));
                }
                "descr" => dtype = Some(self::dtype(cursor.string()?)),
                "fortran_order" => fortran_order = Some(cursor.boolean()?),
                "shape" => shape = Some(cursor.shape()?),
                _ => return Err(Cause::Header(format!("unknown key '{key:.20}'"))),
            }
            Ok(())
        })?;
        if !self.0.trim().is_empty() {
            return Err(self.expected("its end"));
        }
        let missing = |key| Cause::Header(format!("'{key}' is missing"));
        Ok(Header {
            dtype: dtype.ok_or_else(|| missing("descr"))?,
            fortran_order: fortran_order.ok_or_else(|| missing("fortran_order"))?,
            shape: shape.ok_or_else(|| missing("shape"))?,
            data_offset,
        })
    }

    /// Items between brackets, separated by commas, of which the last is optional.
    fn sequence(
        &mut self,
        open: &str,
        close: &str,
        mut item: impl FnMut(&mut Self) -> Result<(), Cause>,
    ) -> Result<(), Cause> {
        self.expect(open)?;
        while !self.eat(close) {
            item(self)?;
            if !self.eat(",") {
                return self.expect(close);
            }
        }
        Ok(())
    }

    fn shape(&mut self) -> Result<Vec<usize>, Cause> {
        let mut shape = Vec::new();
        self.sequence("(", ")", |cursor| {
            if shape.len() == MAX_AXES {
                return Err(Cause::Header(format!("it has more than {MAX_AXES} axes")));
            }
            let text = cursor.0.trim_start();
            let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
            let length = text[..text.len() - rest.len()].parse();
            shape.push(length.map_err(|_| cursor.expected("the length of an axis"))?);
            // Python 2 wrote long integers as `256L`.
            cursor.0 = rest.strip_prefix('L').unwrap_or(rest);
            Ok(())
        })?;
        Ok(shape)
    }

    fn string(&mut self) -> Result<&'a str, Cause> {
        let quoted = |quote| self.0.trim_start().strip_prefix(quote)?.split_once(quote);
        let (string, rest) = quoted('\'')
            .or_else(|| quoted('"'))
            .ok_or_else(|| self.expected("a string"))?;
        self.0 = rest;
        Ok(string)
    }

    fn boolean(&mut self) -> Result<bool, Cause> {
        if self.eat("True") {
            Ok(true)
        } else {
            self.expect("False").map(|()| false)
        }
    }

    fn eat(&mut self, token: &str) -> bool {
        self.0
            .trim_start()
            .strip_prefix(token)
            .map(|rest| self.0 = rest)
            .is_some()
    }

    fn expect(&mut self, token: &str) -> Result<(), Cause> {
        if self.eat(token) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{token}`")))
        }
    }

    fn expected(&self, what: &str) -> Cause {
        Cause::Header(format!("expected {what} at `{:.24}`", self.0.trim()))
    }
}
