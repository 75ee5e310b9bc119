//! The samplers, on data whose denoiser is known exactly.

mod flow;
