//! Tests of the terms against their definitions, and of discovery against known flows.

mod discovery;
mod driven;
mod dynamics;
