//! The examples to train on, and those held out.

use ndarray::{Array2, Array3, Array4, ArrayView2, ArrayView3, ArrayView4, Axis, s};
use rand::Rng;
use rand::seq::{IndexedRandom, SliceRandom};
use rayon::prelude::*;
use whorls_core::Error;
use whorls_nn::{Dataset, Split, Stretch};
use whorls_spectral::{Draw, Stream};

use super::SslRecipe;
use super::features::{prepare, tiled};
use crate::Result;
use crate::calibration::Moments;
use crate::distance::check_fields;
use crate::error::at_least;
use crate::evaluate::stack;

/// The side of the blocks that are hidden.
const BLOCK: usize = 8;
/// The most held-out examples of each flow.
const HELD_OUT: usize = 64;
/// The most grid points in a batch.
const BATCH_POINTS: usize = 1 << 23;

/// `field` moved periodically: the point at `shift` becomes the origin.
pub(crate) fn roll(field: ArrayView2<f32>, shift: [usize; 2]) -> Array2<f32> {
    let ((ny, nx), mut rolled) = (field.dim(), Array2::zeros(field.dim()));
    let halves = |n: usize, shift: usize| [(0..n - shift, shift..n), (n - shift..n, 0..shift)];
    for (to_y, from_y) in halves(ny, shift[0] % ny) {
        for (to_x, from_x) in halves(nx, shift[1] % nx) {
            rolled
                .slice_mut(s![to_y.clone(), to_x])
                .assign(&field.slice(s![from_y.clone(), from_x]));
        }
    }
    rolled
}

/// Held-out fields of one flow, each `[example, y, x]`.
pub(super) struct HeldOut {
    pub present: Array3<f32>,
    pub future: Array3<f32>,
    /// The present, rolled.
    pub moved: Array3<f32>,
}

/// The prepared frames of all flows.
pub(super) struct Examples {
    /// Each flow's runs of consecutive frames, `[time, y, x]`.
    training: Vec<Vec<Array3<f32>>>,
    pub held_out: Vec<HeldOut>,
    pub shape: [usize; 2],
    recipe: SslRecipe,
}

impl Examples {
    /// Standardises each of `flows` by its own training frames.
    pub fn new(flows: &[ArrayView4<f32>], recipe: &SslRecipe) -> Result<Self> {
        at_least("the number of flows", flows.len(), 1)?;
        let (_, _, ny, nx) = flows[0].dim();
        let mut examples = Self {
            training: Vec::new(),
            held_out: Vec::new(),
            shape: tiled([ny, nx]),
            recipe: *recipe,
        };
        let mut stream = recipe.seed.stream(Draw::Test);
        for flow in flows {
            let data = Dataset::new(flow.view())?.without_gaps()?;
            let frames = |run: &Stretch| flow.slice(s![run.trajectory, run.times.clone(), .., ..]);
            let Split {
                training,
                validation,
            } = data.split();
            let training: Vec<_> = training.iter().map(frames).collect();
            let validation: Vec<_> = validation.iter().map(frames).collect();
            check_fields(validation[0], [ny, nx])?;
            examples.add(training, &validation, &mut stream)?;
        }
        Ok(examples)
    }

    /// Adds a flow, given its runs `[time, y, x]`. Those for `validation` are of one length.
    fn add(
        &mut self,
        mut training: Vec<ArrayView3<f32>>,
        validation: &[ArrayView3<f32>],
        stream: &mut Stream,
    ) -> Result<()> {
        let Self { shape, recipe, .. } = *self;
        let most = BATCH_POINTS / (shape[0] * shape[1]);
        Error::check("the batch on this grid", recipe.batch, 2..=most)?;
        let length = validation[0].dim().0;
        at_least(
            "the number of held-out frames in a row",
            length,
            recipe.lead + 2,
        )?;
        training.retain(|run| run.dim().0 > recipe.lead);
        let moments = Moments::of(&training);
        let prepared = training.par_iter().map(|&run| prepare(run, moments));
        self.training.push(prepared.collect::<Result<_>>()?);

        let starts = length - recipe.lead;
        let count = HELD_OUT.min(validation.len() * starts);
        let frames = |lead: usize| {
            let places = (0..count).map(|i| i * validation.len() * starts / count);
            let frame = |i: usize| validation[i / starts].index_axis(Axis(0), i % starts + lead);
            let frames: Vec<_> = places.map(frame).collect();
            prepare(ndarray::stack(Axis(0), &frames)?.view(), moments)
        };
        let present = frames(0)?;
        let moved = present
            .outer_iter()
            .map(|field| roll(field, shift(shape, &recipe, stream)));
        self.held_out.push(HeldOut {
            future: frames(recipe.lead)?,
            moved: stack(&moved.collect::<Vec<_>>())?,
            present,
        });
        Ok(())
    }

    /// The fields that features are scaled by: of each flow the held-out ones, and where those are
    /// few, evenly spread training frames too.
    pub fn calibration(&self) -> Result<Array3<f32>> {
        let mut fields = Vec::new();
        for (held, runs) in self.held_out.iter().zip(&self.training) {
            let all: Vec<_> = runs.iter().flat_map(|run| run.outer_iter()).collect();
            let more = all.len().min(HELD_OUT - held.present.dim().0);
            fields.extend(held.present.outer_iter());
            fields.extend((0..more).map(|i| all[i * all.len() / more]));
        }
        Ok(ndarray::stack(Axis(0), &fields)?)
    }

    /// `count` runs of one flow, each with a time and their common roll. They share the time until
    /// every run that is long enough has been taken.
    fn draw(&self, count: usize, stream: &mut Stream) -> Vec<(&Array3<f32>, usize, [usize; 2])> {
        let flow = &self.training[stream.random_range(0..self.training.len())];
        let origin = shift(self.shape, &self.recipe, stream);
        let starts = |run: &Array3<f32>| run.dim().0 - self.recipe.lead;
        let most = flow.iter().map(starts).max().unwrap_or(1);
        let mut places = Vec::new();
        while places.len() < count {
            let time = stream.random_range(0..most);
            let long: Vec<_> = flow.iter().filter(|run| time < starts(run)).collect();
            let runs = long.choose_multiple(stream, count - places.len());
            places.extend(runs.map(|&run| (run, time, origin)));
        }
        places
    }

    /// The examples of `step`, as `[example, part, y, x]`. The parts are the present and the future
    /// under one roll, the moved present, and what is visible of the present and of the moved one.
    pub fn batch(&self, step: u64) -> Array4<f32> {
        let (recipe, [ny, nx]) = (&self.recipe, self.shape);
        let mut stream = recipe.seed.stream(Draw::Batch { step });
        let mut batch = Array4::zeros((recipe.batch, 5, ny, nx));
        let mut examples = Vec::new();
        let masked = recipe.batch - recipe.whole_examples();
        let mut places: Vec<_> = (0..masked)
            .flat_map(|_| self.draw(1, &mut stream))
            .collect();
        while places.len() < recipe.batch {
            places.extend(self.draw(recipe.group(), &mut stream));
        }
        for (index, (out, (run, time, origin))) in batch.outer_iter_mut().zip(places).enumerate() {
            let shifts = [origin, shift(self.shape, recipe, &mut stream)];
            let mut blocks = vec![1.0; ny * nx / (BLOCK * BLOCK)];
            if index < masked {
                blocks
                    .iter_mut()
                    .step_by(2)
                    .for_each(|visible| *visible = 0.0);
                blocks.shuffle(&mut stream);
            }
            examples.push((out, run, time, shifts, blocks));
        }
        examples
            .into_par_iter()
            .for_each(|(mut out, run, time, [origin, further], blocks)| {
                let [present, future] =
                    [time, time + recipe.lead].map(|t| roll(run.index_axis(Axis(0), t), origin));
                let visible = Array2::from_shape_fn((ny, nx), |(y, x)| {
                    blocks[y / BLOCK * (nx / BLOCK) + x / BLOCK]
                });
                let [moved, moved_visible] =
                    [&present, &visible].map(|field| roll(field.view(), further));
                for (mut out, part) in
                    out.outer_iter_mut()
                        .zip([present, future, moved, visible, moved_visible])
                {
                    out.assign(&part);
                }
            });
        batch
    }
}

fn shift(shape: [usize; 2], recipe: &SslRecipe, stream: &mut Stream) -> [usize; 2] {
    shape.map(|n| recipe.roll_step * stream.random_range(0..n / recipe.roll_step))
}
