use whorls_spectral::{Draw, Seed};

const SAMPLES: usize = 20_000;

fn normals(seed: u64, draw: Draw) -> Vec<f64> {
    let mut stream = Seed::new(seed).stream(draw);
    (0..SAMPLES).map(|_| stream.normal()).collect()
}

#[test]
fn streams_are_repeatable_standard_and_uncorrelated() {
    let sampler = |trajectory, cycle, member| Draw::SamplerNoise {
        trajectory,
        cycle,
        member,
    };
    let draws = [
        Draw::Test,
        Draw::InitialState { trajectory: 0 },
        Draw::Forcing { trajectory: 0 },
        Draw::Forcing { trajectory: 1 },
        Draw::Weights { tensor: 0 },
        Draw::Batch { step: 0 },
        sampler(1, 0, 0),
        sampler(0, 1, 0),
        sampler(0, 0, 1),
    ];
    let streams: Vec<_> = [0, 1]
        .iter()
        .flat_map(|&seed| draws.map(|draw| normals(seed, draw)))
        .collect();
    assert_eq!(streams[0], normals(0, Draw::Test));
    for (i, a) in streams.iter().enumerate() {
        for (j, b) in streams.iter().enumerate() {
            let moment = a.iter().zip(b).map(|(a, b)| a * b).sum::<f64>() / SAMPLES as f64;
            // Four standard errors of a variance, and nearly six of a covariance.
            assert!(
                (moment - f64::from(i == j)).abs() < 0.04,
                "streams {i} and {j}: {moment}"
            );
        }
    }
}
