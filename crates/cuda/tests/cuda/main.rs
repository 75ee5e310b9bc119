//! These tests need an NVIDIA GPU. The solver is compared with the CPU's in `whorls-pde`.
#![cfg(feature = "cuda")]

mod base;
