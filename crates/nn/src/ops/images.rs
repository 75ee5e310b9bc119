//! Feature maps as a convolution's window meets them: periodic, and perhaps spread out.

/// A batch of feature maps, each pixel of which stands for a block of `spread` pixels.
#[derive(Clone, Copy)]
pub(super) struct Images<'a> {
    /// `[batch, ⌈ny / spread[0]⌉, ⌈nx / spread[1]⌉, channels]`.
    pub data: &'a [f32],
    pub batch: usize,
    /// `[ny, nx]` after spreading.
    pub shape: [usize; 2],
    pub channels: usize,
    pub spread: [usize; 2],
    /// Whether a pixel fills only the first place of its block, and zeros the rest.
    pub sparse: bool,
}

impl<'a> Images<'a> {
    /// The stored index of place `index − back` along `axis`, or `None` for an inserted zero.
    #[inline(always)]
    pub fn locate(&self, axis: usize, index: usize, back: usize) -> Option<usize> {
        let (n, spread) = (self.shape[axis], self.spread[axis]);
        let index = match index.checked_sub(back) {
            Some(inside) if inside < n => inside,
            _ => (index + back * (n - 1)) % n,
        };
        match spread {
            1 => Some(index),
            _ => (!self.sparse || index % spread == 0).then_some(index / spread),
        }
    }

    /// The distance between stored neighbours along `axis`.
    pub fn step(&self, axis: usize) -> usize {
        [self.shape[1].div_ceil(self.spread[1]), 1][axis] * self.channels
    }

    /// The stored values of image `sample`.
    #[inline(always)]
    pub fn image(&self, sample: usize) -> &'a [f32] {
        let length = self.data.len() / self.batch;
        &self.data[sample * length..][..length]
    }

    /// Rows `first..first + rows` of image `sample`, after padding it periodically by `halo`.
    pub fn padded<'b>(
        &self,
        sample: usize,
        [first, rows]: [usize; 2],
        halo: [usize; 2],
        buffer: &'b mut Vec<f32>,
    ) -> &'b [f32]
    where
        'a: 'b,
    {
        let (nx, channels) = (self.shape[1], self.channels);
        if halo == [0, 0] && self.spread == [1, 1] {
            return &self.image(sample)[first * nx * channels..][..rows * nx * channels];
        }
        let width = nx + 2 * halo[1];
        buffer.clear();
        for j in first..first + rows {
            let Some(y) = self.locate(0, j, halo[0]) else {
                buffer.resize(buffer.len() + width * channels, 0.0);
                continue;
            };
            let (row, mut i) = (&self.image(sample)[y * self.step(0)..], 0);
            while i < width {
                let whole_row = i == halo[1] && self.spread[1] == 1;
                let pixels = if whole_row { nx } else { 1 };
                match self.locate(1, i, halo[1]) {
                    Some(x) => buffer.extend_from_slice(&row[x * channels..][..pixels * channels]),
                    None => buffer.resize(buffer.len() + channels, 0.0),
                }
                i += pixels;
            }
        }
        buffer
    }
}
