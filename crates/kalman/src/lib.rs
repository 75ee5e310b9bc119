//! Linear analyses: optimal interpolation, insertion and the ensemble Kalman filters.
