//! The cascade, its training and its files, on a small non-square flow.

mod course;
mod diagnosis;
mod files;
mod filter;
mod flows;
mod observation;
mod paper;
mod snapshot;
mod support;
mod training;
