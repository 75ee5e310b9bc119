use whorls::assimilate::{Insertion, Upsampling};
use whorls::eval::{FrameScore, Scoreboard, Ssim};
use whorls::ndarray::Axis;
use whorls::pde::{Kraichnan, Solver};
use whorls::spectral::Draw;
use whorls::{Assimilator, Cascade, ObservationOperator, Result, Seed, Truncation};

use crate::support::TRUTH;

/// The bits that an `f32` keeps after its leading one.
const EXACT: u32 = f32::MANTISSA_DIGITS - 1;

/// The score of `filter` on observations that keep `bits` bits after their leading one.
fn mean_rmse(mut filter: impl Assimilator, bits: u32) -> Result<f64> {
    let (mut operator, mut board) = (
        Truncation::new(Kraichnan::default().grid, [32, 32])?,
        Scoreboard::default(),
    );
    let dropped = EXACT - bits;
    let round = |x: f32| f32::from_bits((x.to_bits() + (1 << dropped >> 1)) >> dropped << dropped);
    for (time, truth) in TRUTH.index_axis(Axis(0), 0).outer_iter().enumerate() {
        let estimate = filter.assimilate(operator.apply(truth)?.mapv(round).view())?;
        board.add(
            0,
            time,
            FrameScore::new(estimate.mean.view(), truth, &Ssim::default())?,
        )?;
    }
    Ok(board.scores()?.rmse_mean)
}

#[test]
fn the_kraichnan_model_beats_both_baselines_on_unseen_frames() -> Result<()> {
    let flow = Kraichnan::default();
    let cascade = mean_rmse(Cascade::new(&whorls::load_model("kraichnan")?)?, EXACT)?;
    let insertion = mean_rmse(
        Insertion::new(Solver::new(flow)?, flow.grid, [32, 32])?,
        EXACT,
    )?;
    let upsampling = mean_rmse(Upsampling::new(flow.grid, [32, 32])?, EXACT)?;
    assert!(
        cascade < 0.6 * insertion && cascade < 0.2 * upsampling,
        "{cascade} against {insertion} and {upsampling}"
    );
    Ok(())
}

#[test]
fn the_kraichnan_model_has_the_papers_levels_and_fits_in_four_megabytes() -> Result<()> {
    let levels = whorls::load_model("kraichnan")?.config().levels()?;
    assert_eq!(
        levels.iter().map(|grid| grid.nx()).collect::<Vec<_>>(),
        [32, 64, 128, 256]
    );
    assert!(include_bytes!("../../crates/whorls/models/kraichnan.safetensors").len() <= 4_000_000);
    Ok(())
}

#[test]
fn observations_in_half_precision_score_as_exact_ones_do() -> Result<()> {
    let model = whorls::load_model("kraichnan")?;
    let (half, exact) = (
        mean_rmse(Cascade::new(&model)?, 10)?,
        mean_rmse(Cascade::new(&model)?, EXACT)?,
    );
    assert!(half < 1.05 * exact, "{half} against {exact}");
    Ok(())
}

#[test]
fn noise_that_the_model_is_not_told_of_leaves_it_ahead_of_insertion() -> Result<()> {
    let (flow, mut stream) = (Kraichnan::default(), Seed::new(1).stream(Draw::Test));
    let mut operator = Truncation::new(flow.grid, [32, 32])?;
    let mut cascade = Cascade::new(&whorls::load_model("kraichnan")?)?;
    let mut insertion = Insertion::new(Solver::new(flow)?, flow.grid, [32, 32])?;
    let mut squares = [0.0; 2];
    for truth in TRUTH.index_axis(Axis(0), 0).outer_iter() {
        // A hundredth of the flow's deviation.
        let noisy = operator
            .apply(truth)?
            .mapv(|y| y + 0.02 * stream.normal() as f32);
        let estimates = [
            cascade.assimilate(noisy.view())?,
            insertion.assimilate(noisy.view())?,
        ];
        squares = estimates.map(|estimate| (estimate.mean - truth).pow2().sum());
    }
    assert!(
        squares[0] < 0.5 * squares[1],
        "{squares:?} in the last frame"
    );
    Ok(())
}
