//! The library through its tables of functions, as a C program calls it.
#![allow(clippy::undocumented_unsafe_blocks, reason = "every call here is a C call")]
#![allow(unsafe_op_in_unsafe_fn, non_snake_case)]

mod client;
mod recordings;
mod rules;
