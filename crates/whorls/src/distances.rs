//! Distances between fields, scores of ensembles, and benchmarks of both.
//!
//! This is the crate `whorls-distances`. Start from [`Metric`] and [`Distance`].

pub use whorls_distances::*;
