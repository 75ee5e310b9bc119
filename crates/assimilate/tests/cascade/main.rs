//! The cascade, its training and its files, on a small non-square flow.

mod baselines;
mod files;
mod filter;
mod paper;
mod support;
mod training;
