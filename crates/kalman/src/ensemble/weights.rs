//! The analysis in the space of the members.
//!
//! Each update is an `N × N` matrix of weights `T`: the new member `i` is `x̄ + Σⱼ Tᵢⱼ (xⱼ − x̄)`.
//! With `S` the observed anomalies and `d` the innovation, both over the noise's deviation, all of
//! them follow from `C = (N − 1) I + S Sᵀ`.

use std::f64::consts::FRAC_2_PI;

use nalgebra::{DMatrix, DMatrixView, DVector, DVectorView, SymmetricEigen};
use ndarray::{Array, Array2, Array3, Axis, RemoveAxis};
use whorls_core::{Error, Errors, Result};
use whorls_spectral::Stream;

use super::members::{anomalies, mean};

/// Far more iterations of the QR algorithm, for each member, than finite input takes.
const ITERATIONS: usize = 100;

/// The ensemble and the innovation in the space of the observations. A missing observation has
/// zeros in `S` and `d`.
pub(super) struct ObservationSpace {
    members: usize,
    /// `S`: the members of one observation, then those of the next.
    anomalies: Vec<f64>,
    /// `d`.
    innovation: Vec<f64>,
    present: Vec<bool>,
    /// `ε`, `[observation, member]`, if the observations are perturbed.
    noise: Option<DMatrix<f64>>,
}

impl ObservationSpace {
    /// Without observations.
    pub fn new(members: usize) -> Self {
        Self {
            members,
            anomalies: Vec::new(),
            innovation: Vec::new(),
            present: Vec::new(),
            noise: None,
        }
    }

    /// Adds observations, from what each member `predicted`, `[member, y, x]`, and the `innovation`
    /// of their mean, which is NaN where one is missing.
    pub fn push(
        &mut self,
        predicted: &Array3<f32>,
        innovation: &Array2<f32>,
        errors: &Errors,
    ) -> Result<()> {
        if let Errors::Each(errors) = errors {
            Error::check_shape("the errors", errors.shape(), innovation.shape())?;
        }
        let anomalies = anomalies(predicted);
        for ((index, &value), members) in innovation.indexed_iter().zip(anomalies.lanes(Axis(0))) {
            let present = !value.is_nan();
            let error = f64::from(errors.at(index));
            if present {
                Error::check_positive("the error of an observation for an ensemble filter", error)?;
            }
            let scaled = |&x: &f32| if present { f64::from(x) / error } else { 0.0 };
            self.anomalies.extend(members.iter().map(scaled));
            self.innovation.push(scaled(&value));
            self.present.push(present);
        }
        Ok(())
    }

    /// The indices of the observations that are not missing.
    pub fn present(&self) -> impl Iterator<Item = usize> {
        (0..self.present.len()).filter(|&index| self.present[index])
    }

    /// Whether all observations are missing.
    pub fn is_missing(&self) -> bool {
        self.present().next().is_none()
    }

    /// The listed observations, each with its precision times a taper.
    pub fn tapered(&self, tapers: &[(usize, f64)]) -> Self {
        let mut local = Self::new(self.members);
        for &(index, taper) in tapers {
            let root = taper.sqrt();
            let members = &self.anomalies[index * self.members..][..self.members];
            local.anomalies.extend(members.iter().map(|x| x * root));
            local.innovation.push(self.innovation[index] * root);
            local.present.push(self.present[index]);
        }
        let rows = tapers.iter().map(|(index, _)| index);
        local.noise = self.noise.as_ref().map(|noise| noise.select_rows(rows));
        local
    }

    /// Gives each member its own noise on every observation so far.
    pub fn perturb(&mut self, stream: &mut Stream) {
        let draw = |_, _| stream.normal();
        self.noise = Some(DMatrix::from_fn(self.innovation.len(), self.members, draw));
    }

    /// `T`: that of the EnKF if the observations are perturbed, and otherwise that of the ETKF.
    pub fn weights(&self) -> DMatrix<f64> {
        match &self.noise {
            Some(noise) => self.perturbed(noise),
            None => self.square_root(),
        }
    }

    /// The mean size of the innovations, over that expected if the truth were one more member. Each
    /// counts in its own deviation, and by its absolute value, so that no outlier decides.
    pub fn innovation_ratio(&self) -> f64 {
        let count = self.members as f64;
        let size = |index: usize| self.innovation[index].abs() / self.innovation_deviation(index);
        let mean = self.present().map(size).sum::<f64>() / self.present().count() as f64;
        // The mean of |z| is √(2/π), and a deviation from few members adds about 3 / 4N to it.
        mean / (FRAC_2_PI.sqrt() * (1.0 + 0.75 / count))
    }

    /// What is left of innovation `index` after an analysis of the observations in `tapers`, over its
    /// expected size before.
    pub fn residual(&self, index: usize, tapers: &[(usize, f64)]) -> f64 {
        let local = self.tapered(tapers);
        let count = self.members;
        let c = local.s() * local.s().transpose()
            + DMatrix::identity(count, count) * (count - 1) as f64;
        let explained = c.cholesky().map_or(0.0, |c| {
            self.s()
                .column(index)
                .dot(&c.solve(&(local.s() * local.d())))
        });
        (self.innovation[index] - explained) / self.innovation_deviation(index)
    }

    /// `√(1 + (1 + 1/N) σ²)`, for the members' variance `σ²` at observation `index`.
    fn innovation_deviation(&self, index: usize) -> f64 {
        let count = self.members as f64;
        let variance = self.s().column(index).norm_squared() / (count - 1.0);
        (1.0 + (1.0 + 1.0 / count) * variance).sqrt()
    }

    /// The ETKF: every row is `C⁻¹ S d`, plus its row of the symmetric root `√(N − 1) C^(−½)`
    /// (Hunt, Kostelich and Szunyogh 2007).
    fn square_root(&self) -> DMatrix<f64> {
        let (vectors, values) = self.decompose();
        let projected = vectors.tr_mul(&(self.s() * self.d()));
        let shift = (&vectors * projected.component_div(&values)).transpose();
        let roots = values.map(|value| ((self.members - 1) as f64 / value).sqrt());
        let mut weights = &vectors * DMatrix::from_diagonal(&roots) * vectors.transpose();
        weights.row_iter_mut().for_each(|mut row| row += &shift);
        weights
    }

    /// The stochastic EnKF: member `i` moves by `C⁻¹ S (d + εᵢ − Sᵢ)`, for centred noise `ε`
    /// (Burgers, van Leeuwen and Evensen 1998).
    fn perturbed(&self, noise: &DMatrix<f64>) -> DMatrix<f64> {
        let count = self.members;
        let offset = self.d() - noise.column_mean();
        let mut innovations = noise - self.s().transpose();
        innovations
            .column_iter_mut()
            .for_each(|mut innovation| innovation += &offset);
        let (vectors, values) = self.decompose();
        let inverse =
            &vectors * DMatrix::from_diagonal(&values.map(f64::recip)) * vectors.transpose();
        DMatrix::identity(count, count) + (inverse * (self.s() * innovations)).transpose()
    }

    /// `S`, `[member, observation]`.
    fn s(&self) -> DMatrixView<'_, f64> {
        DMatrixView::from_slice(&self.anomalies, self.members, self.innovation.len())
    }

    fn d(&self) -> DVectorView<'_, f64> {
        DVectorView::from_slice(&self.innovation, self.innovation.len())
    }

    /// The eigenvectors and eigenvalues of `C`. They are NaN if a member is not finite, which the
    /// filter then reports as divergence.
    fn decompose(&self) -> (DMatrix<f64>, DVector<f64>) {
        let count = self.members;
        let gram = self.s() * self.s().transpose();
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

/// A uniformly random orthogonal matrix that keeps the mean of `count` members, and so their
/// covariance (Sakov and Oke 2008).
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
pub(super) fn recombine<D: RemoveAxis>(
    weights: &DMatrix<f64>,
    members: &Array<f32, D>,
) -> Array<f32, D> {
    let count = members.len_of(Axis(0));
    let weights = Array2::from_shape_fn((count, count), |at| weights[at] as f32);
    let anomalies = anomalies(members);
    let rows = anomalies.to_shape((count, members.len() / count));
    let mixed = weights.dot(&rows.expect("the size is the same"));
    let mut mixed = mixed
        .into_shape_clone(members.raw_dim())
        .expect("the size is the same");
    mixed += &mean(members);
    mixed
}
