//! Several channels, several instruments, moving places and bounded axes.

use ndarray::{Array2, Array4, Axis, array, s};
use whorls_core::{
    Analysis as _, AtSea, Domain, Filter, Instrument, Observations, Persistence, Points, States,
};
use whorls_kalman::ensemble::{Analysis, EnsembleAnalysis, FilterConfig, gaspari_cohn};
use whorls_spectral::Seed;

use crate::{Identity, Outcome, assert_refused, noise};

fn analysis(domain: &Domain, analysis: Analysis) -> Outcome<EnsembleAnalysis> {
    let config = FilterConfig {
        analysis,
        inflation: 1.0,
        rotate: false,
        seed: Seed::new(1),
    };
    Ok(EnsembleAnalysis::new(domain, config)?)
}

fn local(half_width: f64, stride: usize) -> Analysis {
    Analysis::Local { half_width, stride }
}

fn stations(
    domain: &Domain,
    places: &[[f64; 2]],
    channel: usize,
    seed: u64,
) -> Outcome<Observations> {
    let instrument = Instrument::new(Points::new(domain, places)?, 0.7).on_channel(channel);
    Ok(instrument.reading(noise((1, places.len()), seed)))
}

fn largest(difference: States) -> f32 {
    difference.fold(0.0, |largest, x| x.abs().max(largest))
}

#[test]
fn each_point_gets_the_etkf_of_a_search_through_all_observations() -> Outcome {
    // Some places lie beyond the edges. The cells are twice as high as wide.
    let scatter = noise((40, 2), 1).mapv(f64::from);
    let places: Vec<_> = scatter
        .outer_iter()
        .map(|z| [4.0 + 4.0 * z[0], 8.0 + 8.0 * z[1]])
        .collect();
    let background = noise((5, 2, 9, 17), 2);
    for periodic in [[false, false], [false, true], [true, false], [true, true]] {
        let axes = [0, 1].map(|i| whorls_core::Axis {
            points: [9, 17][i],
            spacing: [2.0, 1.0][i],
            periodic: periodic[i],
        });
        let domain = Domain::new(axes)?;
        let observations = [
            stations(&domain, &places[..25], 0, 3)?,
            stations(&domain, &places[25..], 1, 4)?,
        ];
        let found =
            analysis(&domain, local(1.6, 1))?.update(background.clone(), 0, &observations)?;

        for (y, x) in ndarray::indices((9, 17)) {
            let tapered = observations.clone().map(|mut own| {
                let tapers = own.instrument.places().unwrap().mapv(|place| {
                    let dy = 2.0 * axes[0].separation(place[0], y as f64);
                    gaspari_cohn(dy.hypot(axes[1].separation(place[1], x as f64)) / 1.6)
                });
                let errors = tapers.mapv(|taper| (0.7 / taper.sqrt()).min(1e15) as f32);
                own.instrument.errors = whorls_core::Errors::Each(errors);
                own
            });
            let global =
                analysis(&domain, Analysis::Transform)?.update(background.clone(), 0, &tapered)?;
            let point = s![.., .., y..=y, x..=x];
            // Single-precision rounding.
            assert!(largest(&found.states.slice(point) - &global.states.slice(point)) < 1e-5);
        }
    }
    Ok(())
}

#[test]
fn a_bounded_axis_has_nodes_at_both_ends_and_nothing_crosses_its_edge() -> Outcome {
    let domain = Domain::bounded([1, 11])?;
    let background = noise((4, 1, 1, 1), 1) + States::zeros((4, 1, 1, 11));
    let observations = [stations(&domain, &[[0.0, 10.0]], 0, 2)?];
    let every = analysis(&domain, local(2.0, 1))?
        .update(background.clone(), 0, &observations)?
        .states;
    let strided = analysis(&domain, local(2.0, 5))?
        .update(background.clone(), 0, &observations)?
        .states;
    let at = |states: &States, x: usize| states.select(Axis(3), &[x]);
    assert!(largest(at(&every, 10) - at(&background, 10)) > 0.01);
    assert!(largest(at(&strided, 0) - at(&background, 0)) < 1e-6);
    // Every member is uniform, so the analysis is linear in the weights.
    assert!(largest(at(&strided, 10) - at(&every, 10)) < 1e-6);
    assert!(largest(at(&strided, 9) - 0.8 * at(&every, 10) - 0.2 * at(&every, 5)) < 1e-6);
    Ok(())
}

#[test]
fn a_moving_gauge_corrects_an_unobserved_channel_and_is_ignored_on_land() -> Outcome {
    let domain =
        Domain::bounded([1, 30])?.with_land(Array2::from_shape_fn((1, 30), |(_, x)| x > 26))?;
    // The second channel is twice the first, whose variance is 1.
    let prior = Array4::from_shape_fn((3, 2, 1, 30), |(i, c, _, _)| {
        (i as f32 - 1.0) * (c as f32 + 1.0)
    });
    let mut filter = Filter::new(Persistence, analysis(&domain, local(2.0, 1))?, prior);
    for (time, x, expected) in [(0, 3, 2.0), (1, 15, 2.0), (2, 28, 0.0)] {
        let gauge = AtSea::new(Points::new(&domain, &[[0.0, x as f64]])?, &domain)?;
        let update = filter.cycle(time, &[Instrument::new(gauge, 1.0).reading(array![[2.0]])])?;
        assert!((update.states.slice(s![.., 1, 0, x]).sum() / 3.0 - expected).abs() < 1e-5);
        let innovation = update.innovations[0][[0, 0]];
        assert!(if x > 26 {
            innovation.is_nan()
        } else {
            (innovation - 2.0).abs() < 1e-5
        });
    }
    Ok(())
}

#[test]
fn observations_that_do_not_suit_are_refused() -> Outcome {
    let domain = Domain::bounded([2, 3])?;
    let mut filter = Filter::new(
        Persistence,
        analysis(&domain, local(1.0, 1))?,
        noise((4, 1, 2, 3), 1),
    );
    for (error, shape, cause) in [
        (1.0, (2, 3), "places"),
        (0.0, (2, 3), "above 0"),
        (1.0, (3, 2), "swapped"),
    ] {
        let observations = [Instrument::new(Identity, error).reading(noise(shape, 2))];
        assert_refused(filter.cycle(0, &observations), cause);
    }
    filter.states = noise((4, 1, 3, 2), 1);
    assert_refused(filter.cycle(0, &[]), "a member has the shape");
    Ok(())
}
