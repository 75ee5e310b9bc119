//! Ensemble Kalman filters.
