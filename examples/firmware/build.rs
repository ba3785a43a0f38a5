//! Gives the linker the board's memory map, and the script of its runtime crate.

use std::{env, fs};

fn main() {
    let (arch, out) = (env::var("CARGO_CFG_TARGET_ARCH").unwrap(), env::var("OUT_DIR").unwrap());
    let scripts: &[&str] = match arch.as_str() {
        "arm" => &["link.x"],
        "riscv32" => &["memory.x", "link.x"],
        "aarch64" => &["image.ld", "memory.x"],
        _ => panic!("no board has the architecture {arch}: pass a --target of .cargo/config.toml"),
    };
    fs::copy(format!("memory/{arch}.x"), format!("{out}/memory.x")).unwrap();
    println!("cargo::rerun-if-changed=memory");
    println!("cargo::rustc-link-search={out}");
    scripts.iter().for_each(|script| println!("cargo::rustc-link-arg=-T{script}"));
}
