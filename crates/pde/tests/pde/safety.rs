use ndarray::{Array2, Array3, Axis};
use whorls_pde::{Batch, Forcing, Kraichnan, PdeError, Solver, simulate, simulate_array};
use whorls_spectral::Device;

use crate::{flow, noise, relative_error, run};

#[test]
fn a_step_past_the_advective_or_viscous_limit_takes_substeps() {
    for (viscosity, deviation) in [(0.02, 10.0), (1.0, 0.1)] {
        let long = Kraichnan {
            viscosity,
            dt: 0.5,
            steps_per_frame: 2,
            ..flow(32, 40)
        };
        let short = Kraichnan {
            dt: 0.001,
            steps_per_frame: 1000,
            ..long
        };
        let start = noise(long.grid, &[deviation]).remove_axis(Axis(0));
        let [found, expected] =
            [long, short].map(|flow| Solver::new(flow).unwrap().advance(start.view()).unwrap());
        // Substeps are as long as stability allows, so the fastest modes are only roughly right.
        let error = relative_error(&found, &expected);
        assert!(error < 0.02, "{error}");
    }
}

#[test]
fn a_hopeless_field_is_named() {
    let flow = flow(16, 20);
    // Too fast for the substeps, and large enough to overflow a transform.
    for deviation in [1e9, 5e37] {
        let fields = noise(flow.grid, &[1.0, 1.0, deviation]).mapv(|x| x as f32);
        let error = Batch::new(flow, fields.view(), Device::Cpu)
            .unwrap()
            .advance(2)
            .unwrap_err();
        assert!(
            matches!(
                error,
                PdeError::BlowUp {
                    trajectory: 2,
                    time: 0.0
                }
            ),
            "{error}"
        );
    }
}

#[test]
fn a_simulation_that_blows_up_gives_its_time_and_only_finite_frames() {
    for rms in [3e6, 1e20, 1e300] {
        let forcing = Forcing {
            rms,
            ..Forcing::default()
        };
        let flow = Kraichnan {
            forcing,
            spin_up_steps: 0,
            steps_per_frame: 1,
            dt: 0.01,
            ..flow(20, 18)
        };
        let result = simulate(flow, run(1, 1000), |_, _, field| {
            assert!(field.iter().all(|x| x.is_finite()));
            Ok(())
        });
        assert!(
            matches!(result, Err(PdeError::BlowUp { trajectory: 0, time }) if time < 10.0),
            "{result:?}"
        );
    }
}

#[test]
fn bad_settings_are_refused_by_name() {
    let good = flow(16, 16);
    let forced = |forcing| Kraichnan { forcing, ..good };
    for (bad, name) in [
        (
            Kraichnan {
                viscosity: -1.0,
                ..good
            },
            "viscosity",
        ),
        (
            Kraichnan {
                drag: f64::INFINITY,
                ..good
            },
            "drag",
        ),
        (
            Kraichnan {
                dt: f64::NAN,
                ..good
            },
            "dt",
        ),
        (
            Kraichnan {
                steps_per_frame: 0,
                ..good
            },
            "steps_per_frame",
        ),
        (
            forced(Forcing {
                rms: -1.0,
                ..good.forcing
            }),
            "rms",
        ),
        (
            forced(Forcing {
                correlation_time: 0.0,
                ..good.forcing
            }),
            "correlation_time",
        ),
        (flow(4, 4), "no mode"),
    ] {
        let message = simulate_array(bad, run(1, 1)).unwrap_err().to_string();
        assert!(message.contains(name), "{message}");
    }
    assert!(matches!(
        simulate_array(good, run(1 << 30, 1 << 30)),
        Err(PdeError::TooLarge(_))
    ));
}

#[test]
fn bad_fields_are_refused() {
    let flow = flow(16, 20);
    let mut solver = Solver::<f32>::new(flow).unwrap();
    assert!(matches!(
        solver.advance(Array2::zeros((20, 16)).view()),
        Err(PdeError::Spectral(_))
    ));
    let mut fields = Array3::<f32>::zeros((2, 16, 20));
    fields[[1, 3, 4]] = f32::NAN;
    assert!(matches!(
        solver.advance(fields.index_axis(Axis(0), 1)),
        Err(PdeError::NotFinite(0))
    ));
    assert!(matches!(
        Batch::new(flow, fields.view(), Device::Cpu),
        Err(PdeError::NotFinite(1))
    ));
    assert!(Batch::<f32>::new(flow, Array3::zeros((0, 16, 20)).view(), Device::Cpu).is_err());
}

#[test]
#[cfg(not(feature = "cuda"))]
fn a_build_without_cuda_does_not_fall_back() {
    let run = whorls_pde::Run {
        device: Device::Cuda,
        ..run(1, 1)
    };
    assert!(matches!(
        simulate_array(flow(16, 16), run),
        Err(PdeError::CudaNotBuilt)
    ));
}
