//! The grid and the substeps that an equation needs.

use whorls_nn::Semilinear;
use whorls_nn::candle::Device;
use whorls_spectral::Grid;

use crate::insertion::{Insertion, State};
use crate::{Equation, Result};

/// The grid points that two cores take over a substep in a second. It turns a budget into an amount of
/// work, so that results do not depend on the clock.
pub(crate) const POINTS_A_SECOND: f64 = 5e7;
/// The factor on the states, and the number of frames, that the substeps must be stable for.
const STABILITY_MARGIN: f32 = 1.3;
const FREE_FRAMES: usize = 4;
/// A grid resolves a flow that has less than this part of its variance in the last tenth of the
/// wavenumbers that are kept.
const UNRESOLVED: f64 = 2e-6;

/// Ever finer grids over `fine`, from one with about so many `points` along its longer axis. Each has
/// a third or a half more than the last, and all transform quickly.
pub(crate) fn ladder(fine: Grid, points: usize) -> impl Iterator<Item = Result<Grid>> {
    let sides = || (2..).flat_map(|octave| [2 << octave, 3 << octave]);
    let longer = fine.ny().max(fine.nx());
    sides()
        .skip_while(move |&side| side < points)
        .map(move |side| {
            let [ny, nx] = fine.shape().map(|n| match n {
                1 => 1,
                _ => sides().find(|own| own * longer >= side * n).unwrap_or(side),
            });
            Ok(fine.resized(ny, nx)?)
        })
}

pub(crate) fn variance(state: &State) -> f64 {
    state.iter().map(|x| f64::from(x.norm_sqr())).sum()
}

impl Equation {
    /// The work of one forecast, in points that are taken over a substep. The smallest grids are bound by
    /// the cost of starting each operation.
    pub fn work_a_frame(&self) -> f64 {
        (self.substeps * (self.grid.points() + 1024) * self.origins.len().pow(2)) as f64
    }

    /// Takes half as many again.
    pub(crate) fn add_substeps(&mut self) {
        self.substeps = Semilinear::MAX_SUBSTEPS.min((3 * self.substeps).div_ceil(2));
    }

    /// Whether its grid holds all the scales of these `states`.
    pub(crate) fn resolves(&self, states: &[State]) -> bool {
        let outer: Vec<_> = self
            .grid
            .modes()
            .map(|mode| self.depth(mode) > 0.9)
            .collect();
        let amplitudes = states.iter().flatten().zip(outer.iter().cycle());
        let last: f64 = amplitudes
            .map(|(x, &outer)| f64::from(outer) * f64::from(x.norm_sqr()))
            .sum();
        last <= UNRESOLVED * states.iter().map(variance).sum::<f64>()
    }

    /// Takes the fewest substeps with which a forecast from `states` errs by less than `tolerance` of
    /// their size.
    ///
    /// One frame does not show an instability, so this runs freely for several, and from states that are
    /// stronger than those, since a long run meets stronger ones.
    pub(crate) fn settle_substeps(
        &mut self,
        insertion: &Insertion,
        states: &[State],
        tolerance: f64,
    ) -> Result<()> {
        let free = |substeps: usize, state: &State| -> Result<State> {
            let equation = Self {
                substeps,
                ..self.clone()
            };
            let dynamics = equation.dynamics(&insertion.record.units, &Device::Cpu)?;
            let start = state.iter().map(|x| x * STABILITY_MARGIN).collect();
            (0..FREE_FRAMES).try_fold(start, |x, _| insertion.forecast(&dynamics, &x))
        };
        // An equation that blows up by itself does so with any number, so the search is short.
        let most = (2 * self.substeps + 8).min(Semilinear::MAX_SUBSTEPS / 2);
        let mut substeps = self.substeps.div_ceil(2).min(most);
        for state in states {
            while substeps < most {
                let (own, finer) =
                    rayon::join(|| free(substeps, state), || free(2 * substeps, state));
                let gap = own?.iter().zip(finer?).map(|(a, b)| a - b).collect();
                if variance(&gap) < (FREE_FRAMES as f64 * tolerance).powi(2) * variance(state) {
                    break;
                }
                substeps += substeps.div_ceil(3);
            }
        }
        self.substeps = substeps;
        Ok(())
    }
}
