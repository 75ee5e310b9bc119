//! The analysis in the space of the members.
//!
//! Each update is an `N × N` matrix of weights `T`: the new member `i` is `x̄ + Σⱼ Tᵢⱼ (xⱼ − x̄)`.
//! With `S` the observed anomalies and `d` the innovation, both over the noise's deviation, all of
//! them follow from `C = (N − 1) I + S Sᵀ`.

use nalgebra::{DMatrix, DVector, SymmetricEigen};
use ndarray::{Array2, Array3, ArrayView2, ArrayView3};
use whorls_spectral::Stream;

use super::members::{anomalies, mean};

/// Far more iterations of the QR algorithm, for each member, than finite input takes.
const ITERATIONS: usize = 100;

/// What the observations say about the members.
pub(super) struct Evidence {
    /// `S`, `[member, observation]`.
    anomalies: DMatrix<f64>,
    /// `d`.
    innovation: DVector<f64>,
    /// Whether each observation is there. A missing one has zeros in `S` and `d`.
    present: Vec<bool>,
}

impl Evidence {
    /// From each member's `predicted` observation, the true one with NaN where it is missing, and
    /// the standard deviation of its `noise`.
    pub fn new(
        predicted: ArrayView3<f32>,
        observation: ArrayView2<f32>,
        noise: ArrayView2<f32>,
    ) -> Self {
        let present: Vec<_> = observation.iter().map(|value| !value.is_nan()).collect();
        let scaled = |((&x, &noise), &present): ((&f32, &f32), &bool)| match present {
            true => f64::from(x) / f64::from(noise),
            false => 0.0,
        };
        let (spread, innovation) = (anomalies(predicted), &observation - mean(predicted));
        let rows = spread
            .outer_iter()
            .flat_map(|member| member.into_iter().zip(noise).zip(&present).map(scaled));
        let innovation = innovation.iter().zip(noise).zip(&present).map(scaled);
        Self {
            anomalies: DMatrix::from_row_iterator(predicted.dim().0, present.len(), rows),
            innovation: DVector::from_iterator(present.len(), innovation),
            present,
        }
    }

    pub fn members(&self) -> usize {
        self.anomalies.nrows()
    }

    /// The listed observations, each with its precision times a taper, or `None` if all are missing.
    pub fn tapered(&self, tapers: &[(usize, f64)]) -> Option<Self> {
        let tapers = tapers.iter().filter(|&&(index, _)| self.present[index]);
        let (indices, roots): (Vec<_>, Vec<_>) =
            tapers.map(|&(index, taper)| (index, taper.sqrt())).unzip();
        let mut anomalies = self.anomalies.select_columns(&indices);
        for (mut column, &root) in anomalies.column_iter_mut().zip(&roots) {
            column *= root;
        }
        (!indices.is_empty()).then(|| Self {
            anomalies,
            innovation: self
                .innovation
                .select_rows(&indices)
                .component_mul(&DVector::from_vec(roots)),
            present: vec![true; indices.len()],
        })
    }

    /// The ETKF: every row is `C⁻¹ S d`, plus its row of the symmetric root `√(N − 1) C^(−½)`.
    pub fn square_root(&self) -> DMatrix<f64> {
        let (vectors, values) = self.decompose();
        let projected = vectors.tr_mul(&(&self.anomalies * &self.innovation));
        let shift = (&vectors * projected.component_div(&values)).transpose();
        let roots = values.map(|value| ((self.members() - 1) as f64 / value).sqrt());
        let mut weights = &vectors * DMatrix::from_diagonal(&roots) * vectors.transpose();
        weights.row_iter_mut().for_each(|mut row| row += &shift);
        weights
    }

    /// The stochastic EnKF: member `i` moves by `C⁻¹ S (d + εᵢ − Sᵢ)`, for centred noise `ε`.
    pub fn perturbed(&self, stream: &mut Stream) -> DMatrix<f64> {
        let (count, observations) = self.anomalies.shape();
        let noise = DMatrix::from_fn(observations, count, |_, _| stream.normal());
        let offset = &self.innovation - noise.column_mean();
        let mut misfits = noise - self.anomalies.transpose();
        misfits
            .column_iter_mut()
            .for_each(|mut misfit| misfit += &offset);
        let (vectors, values) = self.decompose();
        let inverse =
            &vectors * DMatrix::from_diagonal(&values.map(f64::recip)) * vectors.transpose();
        DMatrix::identity(count, count) + (inverse * (&self.anomalies * misfits)).transpose()
    }

    /// The eigenvectors and eigenvalues of `C`. They are NaN if a member is not finite, which the
    /// filter then reports as divergence.
    fn decompose(&self) -> (DMatrix<f64>, DVector<f64>) {
        let count = self.members();
        let gram = &self.anomalies * self.anomalies.transpose();
        match SymmetricEigen::try_new(gram, f64::EPSILON, ITERATIONS * count) {
            Some(eigen) => (
                eigen.eigenvectors,
                eigen
                    .eigenvalues
                    .map(|value| value.abs() + (count - 1) as f64),
            ),
            None => (
                DMatrix::repeat(count, count, f64::NAN),
                DVector::repeat(count, f64::NAN),
            ),
        }
    }
}

/// The matrix that scales the anomalies of `count` members by `factor`, and keeps their mean.
pub(super) fn inflation(count: usize, factor: f64) -> DMatrix<f64> {
    DMatrix::from_diagonal_element(count, count, factor).add_scalar((1.0 - factor) / count as f64)
}

/// A uniformly random orthogonal matrix that keeps the mean of `count` members, and so their covariance.
pub(super) fn rotation(count: usize, stream: &mut Stream) -> DMatrix<f64> {
    // Two orthonormal bases that both start with the direction of the mean.
    let [from, to] = [(); 2].map(|()| {
        let draw = |_, column| if column == 0 { 1.0 } else { stream.normal() };
        let (q, r) = DMatrix::from_fn(count, count, draw).qr().unpack();
        q * DMatrix::from_diagonal(&r.diagonal().map(f64::signum))
    });
    to * from.transpose()
}

/// The members that `weights` make of `members`.
pub(super) fn recombine(weights: &DMatrix<f64>, members: ArrayView3<f32>) -> Array3<f32> {
    let (count, ny, nx) = members.dim();
    let weights = Array2::from_shape_fn((count, count), |at| weights[at] as f32);
    let spread = anomalies(members);
    let rows = spread
        .to_shape((count, ny * nx))
        .expect("the size is the same");
    let mixed = weights.dot(&rows);
    &mixed
        .to_shape((count, ny, nx))
        .expect("the size is the same")
        + &mean(members)
}
