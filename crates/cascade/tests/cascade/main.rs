//! The cascade, its training and its files, on a small non-square flow.

mod diagnosis;
mod domains;
mod driven;
mod files;
mod filter;
mod flows;

mod paper;
mod smoother;
mod snapshot;
mod support;
mod training;
