use ndarray::{Array3, Axis};
use whorls_equation::Direction::{X, Y};
use whorls_equation::{Dealiasing, Equation, Linear, Result, Summand, Term, Unit};
use whorls_nn::ops::Fourier;
use whorls_nn::{Backend, download};
use whorls_pde::{Kraichnan, Run, Solver, simulate_array};
use whorls_spectral::{Device, Grid, Seed};

/// A function of x and y.
type Formula<'a> = &'a dyn Fn(f32, f32) -> f32;

pub fn equation(grid: Grid, origins: &[f64], terms: &[(usize, Term, f64)]) -> Equation {
    let summand = |&(channel, term, coefficient)| Summand {
        channel,
        term,
        coefficient,
    };
    Equation {
        summands: terms.iter().map(summand).collect(),
        driven: Vec::new(),
        origins: origins.to_vec(),
        keeps_mean: vec![false; origins.len()],
        grid,
        dealiasing: Dealiasing::TwoThirds,
        substeps: 4,
    }
}

/// `frame` one frame later, by way of these `units`.
pub fn forecast(equation: &Equation, units: &[Unit], frame: &Array3<f32>) -> Result<Array3<f32>> {
    let (backend, fourier) = (Backend::cpu(), Fourier::new(equation.grid));
    let convert = |mut frame: Array3<f32>, rule: fn(f32, f32, f32) -> f32| {
        for (mut field, unit) in frame.outer_iter_mut().zip(units) {
            field.mapv_inplace(|x| rule(x, unit.mean as f32, unit.deviation as f32));
        }
        frame
    };
    let scaled = convert(frame.clone(), |x, mean, deviation| (x - mean) / deviation);
    let spectra = fourier.forward(&backend.upload(scaled.view().insert_axis(Axis(0)))?)?;
    let next = equation
        .dynamics(units, backend.device())?
        .forecast(&spectra)?;
    let next = download(&fourier.inverse(&next)?)?
        .into_shape_with_order(frame.dim())
        .unwrap();
    Ok(convert(next, |x, mean, deviation| mean + deviation * x))
}

fn largest(difference: Array3<f32>) -> f32 {
    difference.fold(0.0, |most, x| most.max(x.abs()))
}

#[test]
fn every_term_has_the_tendency_of_its_formula() -> Result<()> {
    let grid = Grid::new(12, 16)?;
    let place = |index: usize, n: usize| std::f32::consts::TAU * index as f32 / n as f32;
    let at = |formula: &dyn Fn(usize, f32, f32) -> f32| {
        Array3::from_shape_fn((2, 12, 16), |(c, j, i)| {
            formula(c, place(i, 16), place(j, 12))
        })
    };
    // The departures from the origins, and their derivatives. `|k|²` is 5 and 2.
    let (u, du) = (
        |x: f32, y: f32| (2.0 * x + y).sin(),
        |x: f32, y: f32| (2.0 * x + y).cos(),
    );
    let (v, dv) = (
        |x: f32, y: f32| (x - y).cos(),
        |x: f32, y: f32| -(x - y).sin(),
    );
    let origins = [0.5, -1.0];
    let frame = at(&|c, x, y| origins[c] as f32 + [u(x, y), v(x, y)][c]);
    let cases: [(Term, Formula); 15] = [
        (Term::Linear(Linear::Isotropic(0), 0), &u),
        (Term::Linear(Linear::Isotropic(0), 1), &v),
        (Term::Linear(Linear::Isotropic(2), 1), &|x, y| 2.0 * v(x, y)),
        (Term::Linear(Linear::Axial, 0), &|x, y| 17.0 * u(x, y)),
        (Term::Linear(Linear::Derivative(Y, 0), 1), &|x, y| -dv(x, y)),
        (Term::Linear(Linear::Derivative(X, -2), 0), &|x, y| {
            0.4 * du(x, y)
        }),
        (Term::Jacobian(-2, 1), &|x, y| 1.5 * dv(x, y) * du(x, y)),
        (Term::Advection(1, X, 0), &|x, y| 2.0 * v(x, y) * du(x, y)),
        (Term::Advection(0, Y, 1), &|x, y| -u(x, y) * dv(x, y)),
        (Term::Slope, &|x, y| 5.0 * du(x, y).powi(2)),
        (Term::Square([0, 1]), &|x, y| u(x, y) * v(x, y)),
        (Term::Cube([0, 1, 1]), &|x, y| u(x, y) * v(x, y).powi(2)),
        (Term::Cosine([0, 0]), &|_, _| 1.0),
        (Term::Sine([3, 0]), &|_, y| (3.0 * y).sin()),
        (Term::Cosine([-1, 2]), &|x, y| (2.0 * x - y).cos()),
    ];
    // Neither the means nor the sizes are the equation's own.
    let units = [(0.2, 2.0), (-1.5, 0.5)].map(|(mean, deviation)| Unit { mean, deviation });
    for (term, formula) in cases {
        let [later, earlier] = [1e-3, -1e-3].map(|rate| {
            forecast(
                &equation(grid, &origins, &[(0, term, rate)]),
                &units,
                &frame,
            )
        });
        let expected = at(&|c, x, y| if c == 0 { formula(x, y) } else { 0.0 });
        // A centred difference of single-precision fields.
        let error = largest((later? - earlier?) / 2e-3 - expected);
        assert!(error < 5e-3, "{term:?}: {error}");
    }
    Ok(())
}

#[test]
fn the_vorticity_equation_forecasts_as_its_solver_does_in_any_unit_of_length() -> Result<()> {
    let flow = Kraichnan {
        grid: Grid::new(32, 48)?,
        viscosity: 5e-3,
        spin_up_steps: 400,
        ..Kraichnan::default()
    };
    let run = Run {
        trajectories: 1,
        frames: 1,
        seed: Seed::new(1),
        device: Device::Cpu,
    };
    let frame = simulate_array(flow, run).unwrap().remove_axis(Axis(0));
    let expected = Solver::new(flow)
        .unwrap()
        .advance(frame.index_axis(Axis(0), 0))
        .unwrap();
    let interval = flow.frame_interval();
    let terms = [
        (0, Term::Jacobian(-2, 0), interval),
        (
            0,
            Term::Linear(Linear::Isotropic(2), 0),
            -flow.viscosity * interval,
        ),
        (
            0,
            Term::Linear(Linear::Isotropic(0), 0),
            -flow.drag * interval,
        ),
    ];
    let own = equation(flow.grid, &[0.0], &terms);
    assert_eq!(
        own.to_string(),
        "∂u/∂t = −5.00e-2 J(∇⁻²u, u) + 2.50e-4 ∇²u − 2.50e-3 u"
    );
    for equation in [own.stretched(7.0)?, own] {
        let next = forecast(
            &equation,
            &[Unit {
                mean: 0.0,
                deviation: 2.0,
            }],
            &frame,
        )?;
        assert!(largest(next - &expected) < 1e-4);
    }
    Ok(())
}

#[test]
fn an_equation_that_names_a_channel_which_it_lacks_is_refused() -> Result<()> {
    let wrong = equation(Grid::new(8, 8)?, &[0.0], &[(0, Term::Square([0, 1]), 1.0)]);
    let message = wrong.check(1).unwrap_err().to_string();
    assert!(message.contains("a term's channel"), "{message}");
    Ok(())
}
