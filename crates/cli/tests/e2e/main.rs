//! Tests of the real binary, as its users run it.

mod access;
mod api;
mod commands;
mod errors;
mod harness;
mod keys;
mod metrics;
mod outside;
mod serving;
mod signing;
