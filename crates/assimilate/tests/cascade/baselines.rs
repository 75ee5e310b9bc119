use ndarray::{Array2, Axis};
use whorls_assimilate::{
    AssimilateError, Assimilator, Insertion, ObservationOperator, Result, Truncation, Upsampling,
};
use whorls_pde::Solver;

use crate::support::{OBSERVED, flow, observe, score, unseen};

#[test]
fn truncation_matches_its_adjoint() -> Result<()> {
    let mut operator = Truncation::new(flow().grid, OBSERVED)?;
    let (x, y) = (
        unseen(0).index_axis_move(Axis(0), 0),
        &observe(unseen(0))[3],
    );
    let (left, right) = (
        (operator.apply(x)? * y).sum(),
        (operator.adjoint(y.view())? * x).sum(),
    );
    assert!((left / right - 1.0).abs() < 1e-5, "{left} and {right}");
    Ok(())
}

#[test]
fn inserting_observed_modes_into_the_solver_beats_upsampling() -> Result<()> {
    let upsampling = score(Upsampling::new(flow().grid, OBSERVED)?, unseen(0));
    let insertion = score(
        Insertion::new(Solver::new(flow())?, flow().grid, OBSERVED)?,
        unseen(0),
    );
    assert!(
        insertion < 0.6 * upsampling,
        "{insertion} against {upsampling}"
    );
    Ok(())
}

#[test]
fn grids_that_are_not_coarser_are_refused() -> Result<()> {
    for shape in [[48, 64], [47, 63], [49, 16], [12, 65]] {
        assert!(matches!(
            Truncation::new(flow().grid, shape),
            Err(whorls_core::Error::Setting { .. })
        ));
    }
    let transposed = Array2::zeros((16, 12));
    let refusal = Upsampling::new(flow().grid, OBSERVED)?.assimilate(transposed.view());
    assert!(matches!(
        refusal,
        Err(AssimilateError::WrongGrid {
            found: [16, 12],
            expected: OBSERVED
        })
    ));
    Ok(())
}
