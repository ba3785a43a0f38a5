//! Decisions drawn from a string of bytes, which is random in tests and evolved by the fuzzer.

use std::ops::RangeInclusive;

use arbitrary::Unstructured;

/// Once the bytes run out, every choice is the first or the lowest.
pub struct Choices<'a>(Unstructured<'a>);

impl<'a> Choices<'a> {
    pub fn new(bytes: &'a [u8]) -> Self {
        Self(Unstructured::new(bytes))
    }

    pub fn is_spent(&self) -> bool {
        self.0.is_empty()
    }

    pub fn within(&mut self, range: RangeInclusive<u32>) -> u32 {
        self.0.int_in_range(range).unwrap()
    }

    pub fn index(&mut self, len: usize) -> usize {
        self.0.choose_index(len).unwrap()
    }

    pub fn pick<T: Clone>(&mut self, options: &[T]) -> T {
        options[self.index(options.len())].clone()
    }

    pub fn one_in(&mut self, times: u32) -> bool {
        self.within(1..=times) == times
    }

    /// Noise that costs the fuzzer only a byte.
    pub fn data(&mut self, len: usize) -> Vec<u8> {
        let mut data = vec![0; len];
        fastrand::Rng::with_seed(self.within(0..=255).into()).fill(&mut data);
        data
    }
}
