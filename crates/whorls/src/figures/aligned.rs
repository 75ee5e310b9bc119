//! One channel of a file, on the grid and in the units of a reference.

use ndarray::Array2;

use crate::Result;
use crate::eval::Pairing;
use crate::io::{Conversion, Correspondence, FieldReader, FrameIndex, IoError, Layout};

pub(super) struct Aligned<'a> {
    file: &'a FieldReader,
    /// The file's axes, as the reference explains them.
    layout: Layout,
    correspondence: Correspondence,
    /// To the reference's units, less any offset.
    conversion: Conversion,
}

impl<'a> Aligned<'a> {
    /// The values are read less an `offset`. Without one they are differences, as a spread's are.
    pub fn new(
        file: &'a FieldReader,
        reference: &FieldReader,
        channel: usize,
        offset: Option<f64>,
    ) -> Result<Self> {
        let (mut layout, wanted) = (file.layout(), reference.layout());
        // Where axes are only counted, one more than the reference has holds members.
        if !file.axes_are_known() && wanted.members.is_none() {
            let members = Pairing::find(file, reference)?.ensemble_size();
            let explained = Layout { members, ..wanted };
            let size = |layout: Layout| layout.shape().iter().product::<usize>();
            if size(explained) == size(layout) {
                layout = Layout {
                    ny: layout.ny,
                    nx: layout.nx,
                    ..explained
                };
            }
        }
        let correspondence = Correspondence::new(
            (file.description(), layout),
            (reference.description(), wanted),
        );
        let correspondence = correspondence.map_err(|error| error.in_file(file.path()))?;
        let mut conversion = correspondence.conversion(channel);
        conversion.offset = offset.map_or(0.0, |offset| conversion.offset - offset);
        Ok(Self {
            file,
            layout,
            correspondence,
            conversion,
        })
    }

    /// The file's own index of a field of the reference, if it has that field.
    pub fn index(&self, index: FrameIndex) -> Option<FrameIndex> {
        self.correspondence.index(index)
    }

    pub fn layout(&self) -> Layout {
        self.layout
    }

    /// The mean of the members, and the sample standard deviation of two or more. Both are NaN
    /// where the file does not reach.
    pub fn read(
        &self,
        index: FrameIndex,
        shape: [usize; 2],
    ) -> Result<(Array2<f32>, Option<Array2<f32>>)> {
        let count = self.layout.member_count();
        let mut mean = Array2::<f64>::zeros(shape);
        let mut scatter = Array2::<f64>::zeros(shape);
        for member in 0..count {
            let field = match self.index(FrameIndex { member, ..index }) {
                Some(own) => {
                    let position = self.layout.position(own);
                    let position =
                        position.map_err(|cause| IoError::new(self.file.path(), cause))?;
                    let field = self.file.read_wide(self.file.layout().index(position))?;
                    self.correspondence.arrange(field, f64::NAN)
                }
                None => Array2::from_elem(shape, f64::NAN),
            };
            // Welford's update.
            ndarray::azip!((mean in &mut mean, scatter in &mut scatter, &value in &field) {
                let step = self.conversion.apply(value) - *mean;
                *mean += step / (member + 1) as f64;
                *scatter += step * step * member as f64 / (member + 1) as f64;
            });
        }
        let deviation = |scatter: f64| (scatter / (count - 1) as f64).sqrt() as f32;
        Ok((
            mean.mapv(|mean| mean as f32),
            (count > 1).then(|| scatter.mapv(deviation)),
        ))
    }
}
