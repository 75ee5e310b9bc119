use ndarray::{Array2, Array4, array, s};
use whorls_core::Forecaster;
use whorls_nn::candle::Tensor;
use whorls_nn::candle_nn::{Conv2d, Conv2dConfig};
use whorls_nn::{Backend, ModuleForecaster};

type Result = std::result::Result<(), Box<dyn std::error::Error>>;

#[test]
fn a_layer_of_candle_nn_steps_all_members_and_channels() -> Result {
    // (u, v) ↦ (v + 1, 2u) at every point.
    let backend = Backend::cpu();
    let weight = backend
        .upload(array![0.0, 1.0, 2.0, 0.0].view())?
        .reshape((2, 2, 1, 1))?;
    let bias = backend.upload(array![1.0, 0.0].view())?;
    let layer = Conv2d::new(weight, Some(bias), Conv2dConfig::default());
    let start = Array4::from_shape_fn((3, 2, 4, 5), |(m, c, y, x)| {
        (40 * m + 20 * c + 5 * y + x) as f32
    });
    let mut states = start.clone();
    ModuleForecaster::new(layer, &backend).advance(&mut states, 7..9)?;
    let mut expected = 2.0 * start + 1.0;
    expected
        .slice_mut(s![.., 1, .., ..])
        .mapv_inplace(|v| v + 1.0);
    assert_eq!(states, expected);
    Ok(())
}

#[test]
fn a_closure_steps_one_field_and_must_keep_its_shape() -> Result {
    let field = Array2::from_shape_fn((2, 3), |(y, x)| (3 * y + x) as f32);
    let mut square = ModuleForecaster::new(|x: &Tensor| x.sqr(), &Backend::cpu());
    assert_eq!(square.forecast(field.view())?, field.pow2());
    let mut turn = ModuleForecaster::new(|x: &Tensor| x.t(), &Backend::cpu());
    let message = turn.forecast(field.view()).unwrap_err().to_string();
    assert!(message.contains("[1, 1, 3, 2]"), "{message}");
    Ok(())
}
