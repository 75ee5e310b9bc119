//! One curve of a line plot.

use std::f64::consts::TAU;

use ndarray::ArrayView1;

/// The colours of Okabe and Ito, which stay distinct under colour blindness, and a grey.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Colour {
    /// `#0072B2`.
    Blue,
    /// `#D55E00`.
    Vermilion,
    /// `#009E73`.
    Green,
    /// `#E69F00`.
    Orange,
    /// `#CC79A7`.
    Purple,
    /// `#56B4E9`.
    SkyBlue,
    /// `#000000`.
    Black,
    /// `#999999`.
    Grey,
}

impl Colour {
    /// The order in which series without a colour of their own are given one.
    pub(crate) const CYCLE: [Self; 8] = [
        Self::Blue,
        Self::Vermilion,
        Self::Green,
        Self::Orange,
        Self::Purple,
        Self::SkyBlue,
        Self::Black,
        Self::Grey,
    ];

    pub(crate) fn rgb(self) -> [u8; 3] {
        match self {
            Self::Blue => [0x00, 0x72, 0xb2],
            Self::Vermilion => [0xd5, 0x5e, 0x00],
            Self::Green => [0x00, 0x9e, 0x73],
            Self::Orange => [0xe6, 0x9f, 0x00],
            Self::Purple => [0xcc, 0x79, 0xa7],
            Self::SkyBlue => [0x56, 0xb4, 0xe9],
            Self::Black => [0x00; 3],
            Self::Grey => [0x99; 3],
        }
    }
}

/// A labelled curve.
///
/// A point that is not finite, or is not positive on a logarithmic axis, leaves a gap.
#[derive(Debug, Clone)]
pub struct Series {
    pub(crate) label: String,
    pub(crate) points: Vec<(f64, f64)>,
    pub(crate) band: Option<Vec<(f64, f64)>>,
    pub(crate) colour: Option<Colour>,
    pub(crate) is_dashed: bool,
    pub(crate) is_thick: bool,
    pub(crate) is_joined: bool,
}

impl Series {
    /// A solid line through `(x, y)` points. An empty label keeps it out of the legend.
    pub fn new(label: impl Into<String>, points: impl IntoIterator<Item = (f64, f64)>) -> Self {
        let points = points.into_iter().collect();
        Self {
            label: label.into(),
            points,
            band: None,
            colour: None,
            is_dashed: false,
            is_thick: false,
            is_joined: true,
        }
    }

    /// A one-dimensional field, on a domain from 0 to 2π.
    pub fn profile(label: impl Into<String>, field: ArrayView1<f32>) -> Self {
        let spacing = TAU / field.len() as f64;
        let points = field.iter().enumerate();
        Self::new(label, points.map(|(i, &u)| (i as f64 * spacing, u.into())))
    }

    /// Shaded steps of these heights, centred on 0, 1, 2, …, such as those of a rank histogram.
    pub fn histogram(label: impl Into<String>, heights: &[f64]) -> Self {
        let step =
            |(bin, &height): (usize, &f64)| [-0.5, 0.5].map(|side| (bin as f64 + side, height));
        let corners = heights.iter().enumerate().flat_map(step);
        Self::new(label, corners.clone()).band(corners.map(|(_, height)| (0.0, height)))
    }

    /// Shades the band between a `(lower, upper)` pair at each point.
    #[must_use]
    pub fn band(mut self, bounds: impl IntoIterator<Item = (f64, f64)>) -> Self {
        self.band = Some(bounds.into_iter().collect());
        self
    }

    /// Chooses the colour, so that a method can keep its own from figure to figure.
    #[must_use]
    pub fn colour(mut self, colour: Colour) -> Self {
        self.colour = Some(colour);
        self
    }

    /// Thickens the line, so that a reference shows beneath the curves that match it.
    #[must_use]
    pub fn thick(mut self) -> Self {
        self.is_thick = true;
        self
    }

    /// Draws a dot at each point, and no line.
    #[must_use]
    pub fn dots(mut self) -> Self {
        self.is_joined = false;
        self
    }

    /// Dashes the line.
    #[must_use]
    pub fn dashed(mut self) -> Self {
        self.is_dashed = true;
        self
    }
}
