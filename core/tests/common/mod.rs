//! What the test programs share.
#![allow(dead_code, reason = "each program uses a part")]

use serde_json::Value;

/// A JSON file of `testdata`.
pub fn load(path: &str) -> Value {
    let path = format!("{}/../testdata/{path}", env!("CARGO_MANIFEST_DIR"));
    serde_json::from_slice(&std::fs::read(&path).expect(&path)).expect(&path)
}

/// The cases of a file of vectors, of which there must be some.
pub fn cases(path: &str) -> Vec<Value> {
    let cases = load(path)["cases"].as_array().expect(path).clone();
    assert!(!cases.is_empty());
    cases
}

pub fn number<T: TryFrom<u64>>(value: &Value) -> T {
    value
        .as_u64()
        .and_then(|n| n.try_into().ok())
        .unwrap_or_else(|| panic!("{value} is no such number"))
}

pub fn numbers<const N: usize>(value: &Value) -> [u32; N] {
    std::array::from_fn(|index| number(&value[index]))
}

pub fn sha256(bytes: &[u8]) -> String {
    use sha2::Digest;
    format!("{:x}", sha2::Sha256::digest(bytes))
}

pub fn random_bytes(seed: u64, len: usize) -> Vec<u8> {
    let mut bytes = vec![0; len];
    fastrand::Rng::with_seed(seed).fill(&mut bytes);
    bytes
}
