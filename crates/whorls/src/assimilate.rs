//! What a filter is made of, under one name: the traits of [`core`](crate::core), the classical
//! filters of [`kalman`](crate::kalman), and the learned one of [`cascade`](crate::cascade).

pub use whorls_cascade::{
    Assessment, Calibration, Cascade, LearnedForecaster, Model, ModelConfig, Networks, OnMisfit,
    Preset, Recipe, Record, Scales, Snapshot, Training, train,
};
pub use whorls_core::{
    Assimilator, Cause, Differentiable, Domain, Error, Errors, Estimate, Filter, Footprints,
    Forecaster, Gaps, Instrument, Lag, Masks, Misfit, Nonlinearity, ObservationOperator,
    Observations, ObservingSystem, Operator, Result, Sampling, Sensing, Sensor, Smoother, States,
    Time, Truncation,
};
pub use whorls_kalman::{FreeRun, Insertion, Upsampling, ensemble, variational};
pub use whorls_nn::{Checkpoint, Frames, Report};
