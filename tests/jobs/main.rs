//! The binary as a user runs it, and the shipped models.

mod bad_input;
mod classical;
mod commands;
mod config;
mod damage;
mod figures;
mod formats;
mod guided;
mod interrupt;
mod lag;
mod methods;
mod metrics;
mod observed;
mod offsets;
mod own_data;
mod own_parts;
mod released;
mod shipped;
mod support;
mod tutorial;
