//! Guided diffusion for coarse and gappy fields.
