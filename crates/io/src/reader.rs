//! Reading a file one frame at a time.

use std::path::{Path, PathBuf};

use ndarray::{Array2, Array3, Array4};

use crate::error::about;
use crate::formats::Catalogue;
use crate::series::{Described, Series, require_numbers};
use crate::{Cause, Description, FrameIndex, IoError, Layout, Note, Result, Selection, select};

/// The most values that [`read_masks`] returns.
const MAX_MASK_VALUES: usize = 1 << 22;

/// An open file of fields, or a series of them. Threads may share it, and read frames in any order.
///
/// Frames come out as `f32` in C order and physical units. A missing value is NaN, which is an
/// error unless [`Self::with_gaps`] lets it through.
#[derive(Debug)]
pub struct FieldReader {
    series: Series,
    selection: Selection,
    gaps: bool,
    /// What is subtracted from each channel, once the caller has chosen.
    offsets: Option<Vec<f64>>,
}

impl FieldReader {
    /// Opens a file of one variable, whose axes have known names or the usual order.
    pub fn open(path: impl AsRef<Path>) -> Result<Self> {
        Self::open_with(path, &Selection::default())
    }

    /// Opens the selected variables of a file.
    ///
    /// Frames that are scattered or compressed are first gathered in the system's temporary folder.
    pub fn open_with(path: impl AsRef<Path>, selection: &Selection) -> Result<Self> {
        let path = path.as_ref();
        let parts = about(path, || {
            let catalogue = Catalogue::open(path)?;
            let arrays = select::variables(&catalogue, &selection.variables)?;
            require_numbers(&arrays)?;
            Described::open_all(path, &catalogue, &arrays, selection.axes.as_ref())
        })?;
        Ok(Self::new(Series::new(parts)?, selection))
    }

    /// Opens files on one grid as one series. Each holds some of the selected variables.
    ///
    /// - Files that follow each other in time are joined in time order, whatever their order here.
    /// - Files that start at one time, or have no times, are trajectories in this order. Shorter
    ///   ones are padded with NaN.
    /// - Different variables, or single levels of one, are channels.
    ///
    /// The reader holds at most one file open, however many there are.
    pub fn open_series(paths: &[PathBuf], selection: &Selection) -> Result<Self> {
        match paths {
            [] => Err(IoError::new("", Cause::NoFiles)),
            [path] => Self::open_with(path, selection),
            _ => Ok(Self::new(Series::of_files(paths, selection)?, selection)),
        }
    }

    /// Opens a [series](Self::open_series) [with gaps](Self::with_gaps). If no variable is selected,
    /// it takes all of the [fields](Self::variables).
    pub fn open_whole(paths: &[PathBuf], selection: &Selection) -> Result<Self> {
        let reader = match Self::open_series(paths, selection) {
            Err(error) if matches!(error.cause(), Cause::SeveralVariables(_)) => {
                let variables = Self::variables(&paths[0])?;
                Self::open_series(
                    paths,
                    &Selection {
                        variables,
                        ..selection.clone()
                    },
                )
            }
            reader => reader,
        };
        Ok(reader?.with_gaps())
    }

    /// The names of a file's fields, in the file's order: its largest array, and the others on the
    /// same dimensions. That leaves out masks, bounds and coordinates. A `.npy` file has no names.
    pub fn variables(path: impl AsRef<Path>) -> Result<Vec<String>> {
        let path = path.as_ref();
        let catalogue = about(path, || Catalogue::open(path))?;
        let names = select::distinct_names(&select::largest(&catalogue)).into_iter();
        Ok(names
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect())
    }

    fn new(series: Series, selection: &Selection) -> Self {
        Self {
            series,
            selection: selection.clone(),
            gaps: false,
            offsets: None,
        }
    }

    /// For each channel, what to subtract so that single precision keeps its variation.
    ///
    /// It is 0 unless the file has finer numbers, and they vary as little as 101325 ± 0.01 does.
    /// It is then a round number in the middle of the first frame's values.
    pub fn suggested_offsets(&self) -> Result<Vec<f64>> {
        self.series.offsets()
    }

    /// Subtracts an offset from each channel before rounding to single precision. Channels past
    /// the last offset have none. [`FieldWriter::create_with_offsets`](crate::FieldWriter::create_with_offsets)
    /// adds them back.
    #[must_use]
    pub fn with_offsets(mut self, offsets: Vec<f64>) -> Self {
        if offsets.iter().any(|&offset| offset != 0.0) {
            self.series.description.offsets.clone_from(&offsets);
        }
        Self {
            offsets: Some(offsets),
            ..self
        }
    }

    /// Subtracts the [suggested offsets](Self::suggested_offsets). The description records them, so
    /// an output that it describes gets them back.
    pub fn centred(self) -> Result<Self> {
        let offsets = self.suggested_offsets()?;
        Ok(self.with_offsets(offsets))
    }

    /// What the user should hear of the values that have been read, and of the first frame.
    ///
    /// A caller that has chosen [offsets](Self::with_offsets), even none, gets no note on them.
    pub fn notes(&self) -> Vec<Note> {
        let mut notes = self.series.notes();
        if self.offsets.is_none() {
            notes.extend(self.series.small_signal());
        }
        notes
    }

    /// Lets frames hold NaN, which marks a missing value.
    #[must_use]
    pub fn with_gaps(self) -> Self {
        Self { gaps: true, ..self }
    }

    /// Adds to the [description](Self::description), from which outputs are described, as
    /// [`Description::with_provenance`] does.
    #[must_use]
    pub fn with_provenance(mut self, key: &str, value: impl Into<String>) -> Self {
        self.series.description = self.series.description.with_provenance(key, value);
        self
    }

    /// What it was opened with.
    pub fn selection(&self) -> &Selection {
        &self.selection
    }

    /// The file's axes.
    pub fn layout(&self) -> Layout {
        self.series.layout
    }

    /// Whether the axes were named, by the file or the [`Selection`], and not just counted.
    pub fn axes_are_known(&self) -> bool {
        self.series.axes_are_known
    }

    /// What the file says beside its values.
    pub fn description(&self) -> &Description {
        &self.series.description
    }

    /// The path that was opened, or the first of a series.
    pub fn path(&self) -> &Path {
        self.series.path()
    }

    /// Reads one channel of a frame, shaped `[y, x]`. A value that is not finite as an `f32` is an
    /// error, unless it is a gap.
    pub fn read(&self, index: FrameIndex) -> Result<Array2<f32>> {
        let mut frame = Array2::zeros((self.series.layout.ny, self.series.layout.nx));
        self.fill(index, frame.as_slice_mut().expect("a new array"))?;
        Ok(frame)
    }

    /// Reads every channel of a frame, shaped `[channel, y, x]`, whatever `index.channel` is.
    pub fn read_channels(&self, index: FrameIndex) -> Result<Array3<f32>> {
        let layout = self.layout();
        let mut frame = Array3::zeros((layout.channel_count(), layout.ny, layout.nx));
        for (channel, mut field) in frame.outer_iter_mut().enumerate() {
            let values = field.as_slice_mut().expect("a new array");
            self.fill(FrameIndex { channel, ..index }, values)?;
        }
        Ok(frame)
    }

    /// Reads one channel of a frame in double precision, with no offset subtracted.
    pub fn read_wide(&self, index: FrameIndex) -> Result<Array2<f64>> {
        let Layout { ny, nx, .. } = self.layout();
        let values = self.series.read_wide(index, self.gaps)?;
        Ok(Array2::from_shape_vec((ny, nx), values).expect("one value a point"))
    }

    /// How many of the gaps of a field that has been read were undeclared fill values.
    pub fn count_fill_values(&self, index: FrameIndex) -> Result<usize> {
        self.series.count_fill_values(index)
    }

    fn fill(&self, index: FrameIndex, values: &mut [f32]) -> Result<()> {
        let offset = self.offsets.iter().flatten().nth(index.channel);
        self.series
            .fill(index, offset.copied().unwrap_or(0.0), values, self.gaps)
    }

    /// Reads a whole file of one channel and no members, as `[trajectory, time, y, x]`.
    pub fn read_all(&self) -> Result<Array4<f32>> {
        let layout = self.layout();
        let mut values = about(self.path(), || {
            if layout.member_count() * layout.channel_count() > 1 {
                return Err(Cause::Axes {
                    shape: layout.shape(),
                    expected: "one channel and no members",
                });
            }
            let mut values = Vec::new();
            let count = layout.field_count().saturating_mul(layout.frame_points());
            values
                .try_reserve_exact(count)
                .map_err(|_| Cause::OutOfMemory(layout))?;
            values.resize(count, 0.0);
            Ok(values)
        })?;
        for (index, frame) in layout
            .indices()
            .zip(values.chunks_mut(layout.frame_points()))
        {
            self.fill(index, frame)?;
        }
        let [_, trajectories, frames, _, ny, nx] = layout.counts();
        let shape = (trajectories, frames, ny, nx);
        Ok(Array4::from_shape_vec(shape, values).expect("one value a point"))
    }
}

/// Opens a file and [reads all of it](FieldReader::read_all).
pub fn read_fields(path: impl AsRef<Path>) -> Result<Array4<f32>> {
    FieldReader::open(path)?.read_all()
}

/// Reads masks as `[time, y, x]`: false where a boolean or a number is zero or missing.
///
/// An array of two axes is one mask. Of a larger one, this takes the first channel of the first
/// trajectory, and as many frames as fit in 2²² values. A mask that does not fit is refused.
pub fn read_masks(path: impl AsRef<Path>) -> Result<Array3<bool>> {
    let path = path.as_ref();
    let parts = about(path, || {
        let catalogue = Catalogue::open(path)?;
        let arrays = select::variables(&catalogue, &[])?;
        Described::open_all(path, &catalogue, &arrays, None)
    })?;
    let reader = FieldReader::new(Series::new(parts)?, &Selection::default()).with_gaps();
    let layout = reader.layout();
    let frames = layout.frames.min(MAX_MASK_VALUES / layout.frame_points());
    if frames == 0 {
        let (limit, unit) = (MAX_MASK_VALUES as u64, "points a mask");
        return Err(IoError::new(
            path,
            Cause::TooLarge {
                layout,
                limit,
                unit,
            },
        ));
    }
    let mut masks = Array3::default((frames, layout.ny, layout.nx));
    for (time, mut mask) in masks.outer_iter_mut().enumerate() {
        let values = reader.read(FrameIndex::new(0, time))?;
        mask.zip_mut_with(&values, |seen, value| *seen = value.abs() > 0.0);
    }
    Ok(masks)
}
