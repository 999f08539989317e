//! The entry point for libFuzzer.

#![no_main]

lattisign_fuzz::entry_point!(Certificates);
