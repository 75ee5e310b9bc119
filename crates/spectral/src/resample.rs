use ndarray::{Array2, ArrayView2};

use crate::{Complex, Grid, Real, Result, SpectralError, plan::Plan};

/// Moves fields between two grids on one domain, keeping the amplitudes of the modes they share.
///
/// Restriction drops the other modes and lifting pads with zeros; one axis may shrink while the
/// other grows. An even grid cannot tell `+n/2` from `−n/2`, so lifting splits that mode equally
/// and restriction sums the pair. Lifting and then restricting is the identity.
#[derive(Debug)]
pub struct Resampler<T> {
    from: Plan<T>,
    to: Plan<T>,
}

impl<T: Real> Resampler<T> {
    /// Plans the move from one grid to another with the same lengths.
    pub fn new(from: Grid, to: Grid) -> Result<Self> {
        if from.lengths() != to.lengths() {
            return Err(SpectralError::DifferentDomains {
                from: from.lengths(),
                to: to.lengths(),
            });
        }
        Ok(Self {
            from: Plan::new(from),
            to: Plan::new(to),
        })
    }

    /// A `[y, x]` field of the `from` grid, on the `to` grid.
    pub fn apply(&mut self, field: ArrayView2<T>) -> Result<Array2<T>> {
        self.from.analyse(field)?;
        transfer(&self.from, &mut self.to, self.from.grid(), 1.0);
        self.to.synthesise()
    }

    /// The transpose of [`apply`](Self::apply) as a matrix on grid values: `to` grid in, `from` grid out.
    pub fn adjoint(&mut self, field: ArrayView2<T>) -> Result<Array2<T>> {
        let (from, to) = (self.from.grid(), self.to.grid());
        self.to.analyse(field)?;
        transfer(
            &self.to,
            &mut self.from,
            from,
            to.points() as f64 / from.points() as f64,
        );
        self.from.synthesise()
    }

    /// `field`, of the `from` grid, with every mode that both grids [resolve](Grid::resolves)
    /// replaced by that of `observed`, of the `to` grid.
    pub fn insert_modes(
        &mut self,
        field: ArrayView2<T>,
        observed: ArrayView2<T>,
    ) -> Result<Array2<T>> {
        let (from, to) = (self.from.grid(), self.to.grid());
        self.from.analyse(field)?;
        self.to.analyse(observed)?;
        for (mode, &amplitude) in to.modes().zip(&self.to.spectrum) {
            if from.resolves(mode) && to.resolves(mode) {
                self.from.spectrum[from.index_of(mode)] = amplitude;
            }
        }
        self.from.synthesise()
    }
}

/// Overwrites `target` with `scale` times the shared modes, halving those at the Nyquist limit of `split`.
fn transfer<T: Real>(source: &Plan<T>, target: &mut Plan<T>, split: Grid, scale: f64) {
    let (from, to) = (source.grid(), target.grid());
    let max_y = (from.ny().min(to.ny()) / 2) as i64;
    let max_x = from.nx().min(to.nx()) / 2;
    let share = |m: usize, n: usize| if 2 * m == n { 0.5 } else { 1.0 };

    target.spectrum.fill(Complex::default());
    for my in -max_y..=max_y {
        let start = from.mode(my, 0);
        let source_row = &source.spectrum[from.index_of(start)..][..=max_x];
        let target_row = &mut target.spectrum[to.index_of(start)..][..=max_x];
        let row_weight = scale * share(my.unsigned_abs() as usize, split.ny());
        for (mx, (sum, &amplitude)) in target_row.iter_mut().zip(source_row).enumerate() {
            // The target's Nyquist column also receives −mx, which is not stored. The inverse
            // transform takes that column's Hermitian part, so doubling +mx supplies it.
            let weight = row_weight * share(mx, split.nx()) / share(mx, to.nx());
            *sum += amplitude * T::of(weight);
        }
    }
}
