//! The number types of stored arrays, and their conversion.

use half::f16;

/// What the bits of a number mean.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Kind {
    Float,
    Signed,
    Unsigned,
    /// Booleans make a mask, but no field.
    Boolean,
}

/// A real number type and its byte order.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) struct Dtype {
    pub(crate) kind: Kind,
    /// Bytes in one value: 1, 2, 4 or 8.
    pub(crate) size: usize,
    pub(crate) big_endian: bool,
}

impl Dtype {
    /// `None` for a size that cannot be decoded.
    pub(crate) fn new(kind: Kind, size: usize, big_endian: bool) -> Option<Self> {
        let is_known = matches!(size, 2 | 4 | 8) || (size == 1 && kind != Kind::Float);
        is_known.then_some(Self {
            kind,
            size,
            big_endian,
        })
    }

    /// The same type in this machine's byte order, in which libraries hand values over.
    pub(crate) fn native(self) -> Self {
        Self {
            big_endian: cfg!(target_endian = "big"),
            ..self
        }
    }

    pub(crate) fn is_single(self) -> bool {
        (self.kind, self.size) == (Kind::Float, 4)
    }

    /// The values in `bytes`.
    pub(crate) fn decode(self, bytes: &[u8]) -> Vec<f64> {
        macro_rules! widen {
            ($number:ty, $to_f64:expr) => {{
                let values = bytes.as_chunks().0.iter().copied();
                if self.big_endian {
                    values.map(<$number>::from_be_bytes).map($to_f64).collect()
                } else {
                    values.map(<$number>::from_le_bytes).map($to_f64).collect()
                }
            }};
        }
        match (self.kind, self.size) {
            (Kind::Float, 2) => widen!(f16, f16::to_f64),
            (Kind::Float, 4) => widen!(f32, f64::from),
            (Kind::Float, _) => widen!(f64, f64::from),
            (Kind::Signed, 1) => widen!(i8, f64::from),
            (Kind::Signed, 2) => widen!(i16, f64::from),
            (Kind::Signed, 4) => widen!(i32, f64::from),
            (Kind::Signed, _) => widen!(i64, |n| n as f64),
            (_, 1) => widen!(u8, f64::from),
            (_, 2) => widen!(u16, f64::from),
            (_, 4) => widen!(u32, f64::from),
            (_, _) => widen!(u64, |n| n as f64),
        }
    }
}
