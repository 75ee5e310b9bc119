//! Upsampling and insertion, and every analysis of truncations in a filter of trait objects.

use std::f32::consts::TAU;

use ndarray::{Array2, Array3, Axis, s};
use whorls_core::{
    Analysis, Assimilator, Error, Filter, Forecaster, Instrument, Operator, Persistence, Sampling,
    States, Truncation,
};
use whorls_kalman::ensemble::{
    PaperAnalysis, PaperSettings, SharedEnsemble, SpectralAnalysis, Tuning,
};
use whorls_kalman::{
    FreeRunAnalysis, Insertion, InsertionAnalysis, Upsampling, UpsamplingAnalysis,
};
use whorls_ranks::Ranks;
use whorls_spectral::{Grid, Seed};

use crate::{Outcome, assert_refused, noise, rmse};

const COARSE: [usize; 2] = [8, 12];

fn fine() -> Grid {
    Grid::new(24, 48).unwrap()
}

#[test]
fn upsampling_puts_block_means_at_the_centres_of_their_blocks() -> Outcome {
    let grids = [fine(), fine().resized(8, 12)?];
    let wave = |(y, x)| (TAU * (y as f32 / 24.0 + x as f32 / 24.0)).cos();
    let field = Array2::from_shape_fn((24, 48), wave);
    for operator in [
        Operator::Truncate,
        Operator::Block,
        Operator::Point,
        Operator::Qg,
    ] {
        let observed = operator.on(fine(), COARSE)?.apply(field.view())?;
        let lifted = Upsampling::of(operator, fine(), COARSE)?.assimilate(observed.view())?;
        let damping = operator.response(grids, fine().mode(1, 2)).norm() as f32;
        assert!(
            rmse(lifted.mean.view(), (&field * damping).view()) < 1e-6,
            "{operator:?}"
        );
    }
    Ok(())
}

#[test]
fn upsampling_keeps_the_latest_value_of_each_channel() -> Outcome {
    let analysis = UpsamplingAnalysis::new(Operator::Qg, 3, fine(), COARSE)?;
    let prior = analysis.prior();
    let mut filter = Filter::new(Persistence, analysis, prior);
    let one = Instrument::new(Operator::Qg.on(fine(), COARSE)?, 0.0);
    let mut two = one.clone();
    two.channels = 1..3;

    let stacked = Array2::from_shape_fn((16, 12), |(y, _)| if y < 8 { 2.0 } else { 3.0 });
    filter.cycle(0, &[two.reading(stacked)])?;
    // Values that are repeated over their blocks, with a gap that the others fill.
    let mut repeated = Array2::ones((24, 48));
    repeated.slice_mut(s![..6, ..]).fill(f32::NAN);
    let states = filter.cycle(1, &[one.reading(repeated)])?.states;
    let expected = Array3::from_shape_fn((3, 24, 48), |(channel, _, _)| channel as f32 + 1.0);
    assert!((states - expected).iter().all(|error| error.abs() < 1e-5));
    assert_refused(
        filter.cycle(2, &[two.reading(Array2::ones((15, 12)))]),
        "15×12",
    );
    Ok(())
}

type Boxed = Filter<Box<dyn Forecaster>, Box<dyn Analysis>>;

/// The filters that start from their first observation.
fn filters() -> Outcome<[Boxed; 4]> {
    fn boxed<A: Analysis + 'static>(analysis: A, prior: fn(&A) -> States) -> Boxed {
        let prior = prior(&analysis);
        let forecaster = SharedEnsemble::new(Persistence, Ranks::default());
        Filter::new(Box::new(forecaster), Box::new(analysis), prior)
    }
    let sampling = Sampling::new(5, Seed::new(1));
    let paper = PaperAnalysis::new(fine(), COARSE, PaperSettings::learned(), sampling)?;
    let spectral = SpectralAnalysis::new(fine(), COARSE, Tuning::TURBULENCE, sampling)?;
    Ok([
        boxed(
            FreeRunAnalysis::new(fine(), COARSE)?,
            FreeRunAnalysis::prior,
        ),
        boxed(
            InsertionAnalysis::new(fine(), COARSE)?,
            InsertionAnalysis::prior,
        ),
        boxed(paper, PaperAnalysis::prior),
        boxed(spectral, SpectralAnalysis::prior),
    ])
}

#[test]
fn neither_the_clock_nor_the_form_of_a_missing_frame_matters() -> Outcome {
    let instrument = Instrument::new(Truncation::new(fine(), COARSE)?, 0.0);
    let frame = |seed| [instrument.reading(noise(COARSE, seed))];
    let all_nan = [instrument.reading(Array2::from_elem(COARSE, f32::NAN))];
    for (mut early, mut late) in filters()?.into_iter().zip(filters()?) {
        assert_refused(late.cycle(-7, &[]), "frame 0");
        assert_eq!(early.cycle(0, &frame(1))?, late.cycle(-1, &frame(1))?);
        assert_eq!(early.cycle(1, &[])?, late.cycle(0, &all_nan)?);
        assert_eq!(early.cycle(4, &frame(2))?, late.cycle(3, &frame(2))?);
        late.states = late.states.select(Axis(1), &[0, 0]);
        assert_refused(late.cycle(4, &frame(3)), "the ensemble has the shape");
    }
    Ok(())
}

#[test]
fn other_grids_and_gaps_in_an_insertion_are_refused() -> Outcome {
    assert_refused(Upsampling::new(fine(), [25, 12]), "coarser");
    assert_refused(
        Upsampling::new(fine(), COARSE)?.assimilate(noise((12, 8), 1).view()),
        "swapped",
    );
    let mut insertion = Insertion::new(Persistence, fine(), COARSE)?;
    let mut observation = noise(COARSE, 1);
    insertion.assimilate(observation.view())?;
    observation[[2, 3]] = f32::NAN;
    let refusal = insertion.assimilate(observation.view());
    assert!(matches!(refusal, Err(Error::Gappy { frame: 1 })));
    Ok(())
}
