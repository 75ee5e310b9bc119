use whorls_diffusion::{CosineSchedule, Ddim};

use crate::{Gaussian, noise, values};

const DATA: Gaussian = Gaussian {
    mean: 1.0,
    deviation: 0.5,
};

fn ddim(steps: usize, eta: f64, clamp: f64) -> Ddim {
    Ddim::new(&CosineSchedule::new(1000).unwrap(), steps, eta, clamp).unwrap()
}

#[test]
fn the_schedule_follows_the_cosine_until_beta_is_capped() {
    let schedule = CosineSchedule::new(1000).unwrap();
    let alpha_bar = |tau: usize| schedule.levels()[tau].signal.powi(2);
    let curve = |t: f64| {
        (std::f64::consts::FRAC_PI_2 * (t + 0.008) / 1.008)
            .cos()
            .powi(2)
    };
    assert!((alpha_bar(499) - curve(0.5) / curve(0.0)).abs() < 1e-12);
    assert!((alpha_bar(999) / alpha_bar(998) - 0.001).abs() < 1e-12);
    for (tau, &level) in schedule.levels().iter().enumerate() {
        assert_eq!(schedule.timestep(level), tau);
    }
}

#[test]
fn steps_fall_from_the_last_timestep() {
    assert_eq!(ddim(1, 0.0, 5.0).timesteps(), [999]);
    for steps in [13, 1000] {
        let sampler = ddim(steps, 0.0, 5.0);
        let list = sampler.timesteps();
        assert_eq!((list.len(), list[0], list[steps - 1]), (steps, 999, 0));
        assert!(list.windows(2).all(|pair| pair[0] > pair[1]));
    }
    let schedule = CosineSchedule::new(1000).unwrap();
    for (steps, eta, clamp) in [(0, 0., 1.), (1001, 0., 1.), (5, 1.1, 1.), (5, 0., f64::NAN)] {
        assert!(Ddim::new(&schedule, steps, eta, clamp).is_err());
    }
}

#[test]
fn each_step_lands_on_the_next_level_of_its_list() {
    // For a point mass the samples must end on the point, and only consistent levels get there.
    let point = Gaussian {
        deviation: 0.0,
        ..DATA
    };
    let (schedule, sampler) = (CosineSchedule::new(1000).unwrap(), ddim(13, 0.0, 5.0));
    let table = sampler
        .coefficients(candle_core::DType::F64, &candle_core::Device::Cpu)
        .unwrap();
    for (row, &next) in crate::values(&table)
        .chunks(5)
        .zip(&sampler.timesteps()[1..])
    {
        assert_eq!(row[2], schedule.levels()[next].signal);
    }
    let samples = sampler.sample(&point, &mut noise(0..2, &[3])).unwrap();
    assert!(values(&samples).iter().all(|x| (x - 1.0).abs() < 1e-9));
}

#[test]
fn samples_have_the_moments_of_the_data() {
    for eta in [0.0, 1.0] {
        let sampler = ddim(500, eta, f64::INFINITY);
        let x = values(&sampler.sample(&DATA, &mut noise(0..4, &[2500])).unwrap());
        let mean = x.iter().sum::<f64>() / 1e4;
        let variance = x.iter().map(|x| (x - mean).powi(2)).sum::<f64>() / 1e4;
        // Four standard errors of 10,000 draws.
        assert!((mean - 1.0).abs() < 0.02, "η {eta}: mean {mean}");
        assert!(
            (variance - 0.25).abs() < 0.015,
            "η {eta}: variance {variance}"
        );
    }
}

#[test]
fn the_clamp_bounds_the_sample() {
    let samples = ddim(13, 1.0, 1.2)
        .sample(&DATA, &mut noise(0..4, &[50]))
        .unwrap();
    assert_eq!(values(&samples).into_iter().fold(0.0, f64::max), 1.2);
}

#[test]
fn a_member_is_the_same_alone_and_among_sixteen() {
    let sample = |members| {
        ddim(13, 1.0, 5.0)
            .sample(&DATA, &mut noise(members, &[2, 3]))
            .unwrap()
    };
    assert_eq!(
        values(&sample(5..6)),
        values(&sample(0..16).get(5).unwrap())
    );
}
