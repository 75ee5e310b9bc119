//! Least squares with a price on each coefficient that is not zero.

use nalgebra::{DMatrix, DVector};

/// The cost `θᵀ A θ − 2 bᵀ θ + price · |{θⱼ ≠ 0}|`.
pub(crate) struct Regression {
    /// `A`.
    pub normal: DMatrix<f64>,
    /// `b`.
    pub right: DVector<f64>,
    pub price: f64,
}

/// The best coefficients for some of the terms.
struct Subset {
    terms: Vec<usize>,
    theta: DVector<f64>,
    cost: f64,
}

impl Regression {
    /// The cheapest `θ` that stepwise regression finds among those that are `admissible`.
    ///
    /// It sets out from the terms of `start`. It also sets out from all terms, since those that nearly
    /// cancel, as in a stiff equation, are of no use one at a time.
    pub fn sparsest(
        &self,
        start: &DVector<f64>,
        admissible: impl Fn(&DVector<f64>) -> bool,
    ) -> DVector<f64> {
        let all = || 0..self.right.len();
        let pruned = self.descend(all().collect(), &[None], &|_| true);
        let starts = [all().filter(|&term| start[term] != 0.0).collect()].into_iter();
        let additions: Vec<_> = all().map(Some).chain([None]).collect();
        let ends = (starts.chain(pruned.map(|subset| subset.terms)))
            .filter_map(|terms| self.descend(terms, &additions, &admissible));
        let best = ends.min_by(|a, b| a.cost.total_cmp(&b.cost));
        best.map_or_else(|| start.clone(), |subset| subset.theta)
    }

    fn solve(&self, terms: Vec<usize>) -> Option<Subset> {
        let matrix = self.normal.select_rows(&terms).select_columns(&terms);
        let right = self.right.select_rows(&terms);
        let (solution, mut theta) = (
            matrix.cholesky()?.solve(&right),
            DVector::zeros(self.right.len()),
        );
        (terms.iter().zip(&solution)).for_each(|(&term, &value)| theta[term] = value);
        let cost = self.price * terms.len() as f64 - right.dot(&solution);
        Some(Subset { terms, theta, cost })
    }

    /// Drops at most one term and makes one of the `additions`, for as long as that lowers the cost.
    fn descend(
        &self,
        mut terms: Vec<usize>,
        additions: &[Option<usize>],
        admissible: &dyn Fn(&DVector<f64>) -> bool,
    ) -> Option<Subset> {
        let mut best: Option<Subset> = None;
        loop {
            let dropped = terms.iter().map(Some).chain([None]);
            let neighbours = dropped.flat_map(|dropped| {
                let (terms, is_new) = (&terms, |added: &&Option<usize>| {
                    added.is_none_or(|term| !terms.contains(&term))
                });
                additions.iter().filter(is_new).map(move |added| {
                    let kept = terms.iter().filter(|&term| Some(term) != dropped);
                    kept.chain(added).copied().collect()
                })
            });
            let subsets = neighbours.filter_map(|terms| self.solve(terms));
            let next = subsets
                .filter(|subset| admissible(&subset.theta))
                .min_by(|a, b| a.cost.total_cmp(&b.cost));
            // The margin keeps rounding from going round in circles.
            let to_beat = best
                .as_ref()
                .map_or(f64::INFINITY, |best| best.cost - 1e-3 * self.price);
            match next.filter(|next| next.cost < to_beat) {
                Some(next) => terms.clone_from(&best.insert(next).terms),
                None => return best,
            }
        }
    }
}
