//! The binary as a user runs it, and the shipped models.

mod bad_input;
mod commands;
mod config;
mod damage;
mod formats;
mod guided;
mod methods;
mod metrics;
mod own_data;
mod own_parts;
mod released;
mod shipped;
mod support;
mod tutorial;
