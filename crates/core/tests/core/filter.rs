//! What the cycle promises to forecasters, to analyses and to its caller.

use std::ops::Range;

use ndarray::{Array2, ArrayView2, Axis, array};
use whorls_core::{
    Analysis, Assimilator, Domain, Error, Errors, Filter, Forecaster, Instrument, Observations,
    ObservingSystem, Persistence, Points, Result, States, Time, Update,
};
use whorls_spectral::{Draw, Seed};

use crate::{assert_refused, noise};

/// Adds one in each frame.
struct Counter;

impl Forecaster for Counter {
    fn forecast(&mut self, field: ArrayView2<f32>) -> Result<Array2<f32>> {
        Ok(&field + 1.0)
    }
}

/// A forecaster or an analysis that does this to the states.
struct Change(fn(&mut States) -> Result<()>);

impl Forecaster for Change {
    fn advance(&mut self, states: &mut States, _: Range<Time>) -> Result<()> {
        self.0(states)
    }
}

impl Analysis for Change {
    fn update(&mut self, mut states: States, _: Time, _: &[Observations]) -> Result<Update> {
        self.0(&mut states)?;
        Ok(states.into())
    }
}

const KEEP: Change = Change(|_| Ok(()));

fn prior() -> States {
    noise((3, 2, 2, 4), 1).round()
}

fn gauges(error: f32) -> Instrument {
    let domain = Domain::bounded([2, 4]).unwrap();
    Instrument::new(
        Points::new(&domain, &[[0.0, 1.0], [1.0, 3.0]]).unwrap(),
        error,
    )
}

#[test]
fn the_first_cycle_analyses_the_prior_and_later_ones_forecast_over_their_span() -> Result<()> {
    let double = Change(|states| {
        *states *= 2.0;
        Ok(())
    });
    let mut filter = Filter::new(vec![Counter, Counter], double, prior());
    assert_eq!(filter.cycle(-2, &[])?.states, prior() * 2.0);
    assert_eq!(filter.cycle(1, &[])?.states, (prior() * 2.0 + 3.0) * 2.0);
    assert_eq!((filter.next_time(), filter.cycles), (2, 2));
    assert_refused(filter.cycle(1, &[]), "after 1");
    Ok(())
}

#[test]
fn a_failed_cycle_names_its_cause_and_changes_nothing() -> Result<()> {
    let fail: fn(&mut States) -> Result<()> = |states| {
        states.fill(7.0);
        Err(Error::other("out of fuel"))
    };
    let transpose: fn(&mut States) -> Result<()> = |states| {
        states.swap_axes(2, 3);
        Ok(())
    };
    let overflow: fn(&mut States) -> Result<()> = |states| {
        states[[2, 1, 1, 3]] = f32::INFINITY;
        Ok(())
    };
    for (fault, cause) in [
        (fail, "out of fuel"),
        (transpose, "has the shape [3, 2, 4, 2]"),
        (overflow, "trajectory 5 at frame 1"),
    ] {
        for [forecaster, analysis] in [[Change(fault), KEEP], [KEEP, Change(fault)]] {
            let mut filter = Filter::new(forecaster, KEEP, prior());
            filter.trajectory = 5;
            filter.cycle(0, &[])?;
            filter.analysis = analysis;
            assert_refused(filter.cycle(1, &[]), cause);
            assert_eq!(
                (filter.states, filter.time, filter.cycles),
                (prior(), Some(0), 1)
            );
        }
    }
    Ok(())
}

#[test]
fn bad_observations_never_reach_the_analysis() {
    let mut filter = Filter::new(Persistence, Change(|_| panic!("analysed")), prior());
    let each = |errors| gauges(0.0).with_errors(Errors::Each(errors));
    for (instrument, value, cause) in [
        (gauges(1.0), f32::INFINITY, "not finite"),
        (gauges(-1.0), 0.0, "error is -1"),
        (each(array![[1.0, f32::NAN]]), 0.0, "error is NaN"),
        (each(array![[1.0]]), 0.0, "the errors"),
        (gauges(1.0).on_channel(2), 0.0, "channels is 3"),
        (gauges(1.0).on_channel(usize::MAX), 0.0, "channels"),
    ] {
        assert_refused(
            filter.cycle(0, &[instrument.reading(array![[0.0, value]])]),
            cause,
        );
    }
}

#[test]
fn a_forecaster_that_implements_nothing_is_told_so() {
    struct Idle;
    impl Forecaster for Idle {}
    assert_refused(Idle.advance(&mut prior(), 0..1), "Forecaster::forecast");
    assert_refused(
        Vec::<Idle>::new().advance(&mut prior(), 0..1),
        "forecasters is 0",
    );
}

#[test]
fn an_instrumented_filter_gives_the_mean_the_members_and_their_spread() -> Result<()> {
    let prior = prior().select(Axis(1), &[1]);
    let members = prior.index_axis(Axis(1), 0).to_owned() + 1.0;
    let mut filter = Filter::new(Counter, KEEP, prior).observed_by(gauges(1.0), [1, 2]);
    filter.assimilate(array![[0.0, 1.0]].view())?;
    assert_refused(filter.assimilate(array![[0.0], [1.0]].view()), "swapped");
    let estimate = filter.assimilate(array![[f32::NAN, f32::NAN]].view())?;
    assert!(members.outer_iter().eq(&estimate.members));
    crate::assert_close(&estimate.mean, &members.mean_axis(Axis(0)).unwrap());
    crate::assert_close(&estimate.spread().unwrap(), &members.std_axis(Axis(0), 1.0));
    Ok(())
}

#[test]
fn an_observing_system_repeats_the_gaps_and_errors_of_its_examples_and_not_their_values()
-> Result<()> {
    let truth = noise((2, 2, 4), 1);
    let example = gauges(0.5).on_channel(1).reading(array![[f32::NAN, 99.0]]);
    let system = vec![vec![example], vec![]];
    let mut stream = Seed::new(1).stream(Draw::Test);
    let mut squares = 0.0;
    for time in 0..4000 {
        let observations = system.observe(truth.view(), time, &mut stream)?;
        assert_eq!(observations.len() as u64, 1 - time % 2);
        for own in observations {
            assert_eq!(own.count(), 1);
            squares += own.innovation(truth.view())?[[0, 1]].powi(2);
        }
    }
    // 2,000 draws give the deviation to 1.6%.
    assert!(((squares / 2000.0).sqrt() / 0.5 - 1.0).abs() < 0.06);
    Ok(())
}
