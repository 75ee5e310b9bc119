//! Scoring one file against another.

use std::iter;

use rayon::prelude::*;
use whorls_io::{FieldReader, FrameIndex, Mask};

use crate::diagnostics::{Examiner, FrameDiagnostics};
use crate::fields::Files;
use crate::summary::Summary;
use crate::survey::Survey;
use crate::{EvalError, FrameScore, Report, Result, Ssim};

/// Frames that are scored in parallel, then summed in order.
const BATCH: usize = 256;

/// Consecutive frames that one thread takes. It also reads the frame before them.
const RUN: usize = 16;

/// The settings of [`evaluate`].
#[derive(Debug, Clone, Copy, Default)]
pub struct EvaluateOptions<'a> {
    /// The structural similarity. By default each channel is taken about the truth's mean, with
    /// the truth's standard deviation as the data range, so that units and offset do not matter.
    pub ssim: Option<Ssim>,
    /// The first frame of each trajectory to score, counted from the first time that both files
    /// have. The default of 0 includes the cold start.
    pub first_frame: usize,
    /// The standard deviation that the estimate claims at each point, to score as spread over skill.
    pub spread: Option<&'a FieldReader>,
    /// The points to score. It must have been opened with the truth as its reference.
    pub mask: Option<&'a Mask>,
    /// How many of the estimate's last frames are a forecast, to be scored by lead time too.
    pub forecast: usize,
}

/// Scores a file of estimates against a file of the truth.
///
/// The two are matched by their variables, coordinates, times and units, as a
/// [`Correspondence`](whorls_io::Correspondence) does. Axes without coordinates must agree in
/// length, except that one more leading axis on the estimate makes it an ensemble. If the files are
/// opened [with gaps](FieldReader::with_gaps), points at which either is NaN are left out. On a
/// grid of latitudes, each point counts by its area.
///
/// Each thread holds two frames of each member at a time. The result does not depend on the number
/// of threads.
pub fn evaluate(
    estimate: &FieldReader,
    truth: &FieldReader,
    options: EvaluateOptions,
) -> Result<Report> {
    let layout = truth.layout();
    let mut files = Files::new(estimate, truth, options)?;
    let grid = files.cells.grid()?;
    let surveys = (0..layout.channel_count()).map(|channel| Survey::new(&mut files, channel));
    let surveys = surveys.collect::<Result<Vec<_>>>()?;
    let files = &files;

    let score = |index: FrameIndex,
                 examiner: &mut Examiner|
     -> Result<Option<(FrameScore, FrameDiagnostics)>> {
        let before = index
            .time
            .checked_sub(1)
            .map(|time| FrameIndex { time, ..index });
        match before.filter(|&before| files.has(before)) {
            None => examiner.previous = None,
            Some(before) if examiner.previous.is_none() => {
                examiner.previous = Some(files.read(before)?)
            }
            Some(_) => {}
        }
        let fields = files.read(index)?;
        let ssim = match options.ssim {
            Some(ssim) => ssim.about(-files.origin(index.channel)),
            None => surveys[index.channel].climate.ssim(),
        };
        let score = fields.score(&ssim, &files.areas)?;
        Ok(score.zip(Some(examiner.examine(fields, &files.areas)?)))
    };

    let mut channels: Vec<_> = surveys.iter().map(|_| Summary::default()).collect();
    let mut whole = Summary::default();
    for batch in files.batches(BATCH) {
        let runs = batch.par_chunks(RUN).flat_map_iter(|run| {
            let mut examiners: Vec<_> = surveys
                .iter()
                .map(|_| Examiner::new(&files.cells, grid))
                .collect();
            run.iter().map(move |&index| {
                let examiners = examiners.iter_mut().enumerate();
                let scores = examiners
                    .map(|(channel, examiner)| score(FrameIndex { channel, ..index }, examiner));
                scores.collect::<Result<Vec<_>>>()
            })
        });
        for (&index, frame) in batch.iter().zip(runs.collect::<Vec<_>>()) {
            let mut scores = Vec::new();
            for (summary, scored) in channels.iter_mut().zip(frame?) {
                if let Some((score, diagnostics)) = scored {
                    summary.add(files, index, score.clone())?;
                    summary.tally.add(index.time, &diagnostics);
                    whole.tally.add(index.time, &diagnostics);
                    // The channels differ in their data ranges.
                    scores.push(FrameScore {
                        data_range: None,
                        ..score
                    });
                }
            }
            if let Some(together) = scores.into_iter().reduce(FrameScore::pool) {
                whole.add(files, index, together)?;
            }
        }
    }

    if options.forecast > 0 && whole.leads.is_empty() {
        return Err(EvalError::Empty(
            "frames of the forecast that the truth has",
        ));
    }
    let reports = iter::zip(channels, &surveys).enumerate();
    let reports =
        reports.map(|(channel, (summary, survey))| summary.of_channel(files, channel, survey));
    let mut reports = reports.collect::<Result<Vec<_>>>()?;
    match reports.len() {
        1 => Ok(reports.remove(0)),
        _ => whole.of_all(files, reports),
    }
}
