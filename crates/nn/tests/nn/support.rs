use whorls_nn::Parameters;
use whorls_nn::candle::{Device, Result, Tensor, Var};
use whorls_spectral::{Draw, Seed};

pub fn random(shape: &[usize], seed: u64) -> Tensor {
    let mut stream = Seed::new(seed).stream(Draw::Test);
    let values = (0..shape.iter().product()).map(|_| stream.normal() as f32);
    Tensor::from_vec(values.collect(), shape, &Device::Cpu).unwrap()
}

pub fn values(x: &Tensor) -> Vec<f64> {
    whorls_nn::values::<f32>(x)
        .unwrap()
        .into_iter()
        .map(f64::from)
        .collect()
}

pub fn dot(a: &Tensor, b: &Tensor) -> f64 {
    values(a).iter().zip(values(b)).map(|(a, b)| a * b).sum()
}

/// Asserts that `‖found − expected‖ ≤ tolerance · ‖expected‖`.
#[track_caller]
pub fn assert_close(found: &Tensor, expected: &Tensor, tolerance: f64) {
    assert_eq!(found.dims(), expected.dims());
    let error = (found - expected).unwrap();
    let relative = (dot(&error, &error) / dot(expected, expected)).sqrt();
    assert!(relative <= tolerance, "relative error {relative:e}");
}

/// Compares the gradient of each input with central differences along random directions.
#[track_caller]
pub fn check_gradients(inputs: &[Tensor], function: impl Fn(&[Tensor]) -> Result<Tensor>) {
    const STEP: f64 = 5e-3;
    let variables: Vec<_> = inputs
        .iter()
        .map(|x| Var::from_tensor(x).unwrap().into_inner())
        .collect();
    let output = function(&variables).unwrap();
    let weights = random(output.dims(), 1000);
    let gradients = (&output * &weights)
        .unwrap()
        .sum_all()
        .unwrap()
        .backward()
        .unwrap();
    for (index, variable) in variables.iter().enumerate() {
        let gradient = gradients.get(variable).expect("every input has a gradient");
        for seed in 2000..2003 {
            let direction = random(variable.dims(), seed);
            let at = |step: f64| {
                let mut moved = inputs.to_vec();
                moved[index] = (&inputs[index] + (&direction * step).unwrap()).unwrap();
                dot(&function(&moved).unwrap(), &weights)
            };
            let difference = (at(STEP) - at(-STEP)) / (2.0 * STEP);
            // A random direction sees about the gradient's norm. Truncation (STEP²) and rounding
            // (1e-7 / STEP) are both near 1e-4 of that.
            let error =
                (dot(gradient, &direction) - difference).abs() / dot(gradient, gradient).sqrt();
            assert!(error < 2e-3, "input {index}: error {error:e}");
        }
    }
}

/// Asserts that each parameter's gradient is not zero, and that the whole matches a central
/// difference along itself.
pub fn check_parameters(
    parameters: &Parameters,
    loss: impl Fn() -> whorls_nn::Result<Tensor>,
) -> whorls_nn::Result<()> {
    let (start, gradient) = (parameters.flatten()?, parameters.gradient(&loss()?)?);
    for (name, part) in parameters.name(&gradient)? {
        assert!(part.iter().any(|&g| g != 0.0), "{name} has no gradient");
    }
    let norm = dot(&gradient, &gradient).sqrt();
    let at = |step: f64| -> whorls_nn::Result<f64> {
        parameters.assign(&(&start + (&gradient * (step / norm))?)?)?;
        Ok(values(&loss()?)[0])
    };
    let slope = (at(2e-3)? - at(-2e-3)?) / 4e-3;
    assert!(
        (slope / norm - 1.0).abs() < 5e-3,
        "slope {slope}, gradient {norm}"
    );
    Ok(())
}
