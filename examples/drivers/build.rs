//! Gives the linker each board's memory map, and the script of its runtime crate.

fn main() {
    let memory = format!("{}/memory", env!("CARGO_MANIFEST_DIR"));
    println!("cargo::rerun-if-changed=memory");
    for (program, arguments) in [
        ("bcm2835", &["-Timage.ld", "-Tmemory.x", "--entry=boot"][..]),
        ("smmu", &["-Timage.ld", "-Tmemory.x"]),
        ("pl081", &["-Tlink.x"]),
    ] {
        println!("cargo::rustc-link-arg-bin={program}=-L{memory}/{program}");
        arguments
            .iter()
            .for_each(|argument| println!("cargo::rustc-link-arg-bin={program}={argument}"));
    }
}
