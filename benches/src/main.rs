//! Times tilemem through its public API beside its peers, on one thread, and prints ratios.
//!
//! `compare [-v] [GROUP...]` runs the groups that are named, or all. `-v` shows every cell.
//! `docs/performance.md` has the method.

mod baked;
mod calls;
mod com;
mod copies;
mod growth;
mod mappings;
mod peers;
mod race;
mod rig;
mod streamer;
mod threads;

use race::Report;

type Group = fn(&mut Report);

const GROUPS: [(&str, Group); 19] = [
    ("hot", copies::hot_tiles),
    ("tiles", copies::many_tiles),
    ("images", copies::images),
    ("boxes", copies::boxes),
    ("textures", copies::between_textures),
    ("patterns", copies::other_patterns),
    ("matrix", copies::matrix),
    ("layouts", copies::layouts),
    ("peers", copies::layout_peers),
    ("awkward", copies::awkward),
    ("mappings", mappings::page_tables),
    ("map", calls::map),
    ("owned", calls::owned_device),
    ("com", com::overhead),
    ("scaling", calls::scaling),
    ("threads", threads::threads),
    ("growth", growth::growth),
    ("streamer", streamer::requests),
    ("baked", baked::compressed_tiles),
];

fn main() {
    let (flags, chosen): (Vec<_>, Vec<_>) = std::env::args().skip(1).partition(|word| word == "-v");
    let names = GROUPS.map(|group| group.0);
    if let Some(unknown) = chosen.iter().find(|&name| !names.contains(&name.as_str())) {
        eprintln!("no group is called {unknown}; there are {names:?}");
        std::process::exit(2);
    }
    println!("kernel: {}", tilemem::swizzle::Kernel::best().name());
    let mut report = Report::new(!flags.is_empty());
    for (name, group) in GROUPS {
        if chosen.is_empty() || chosen.iter().any(|wanted| wanted == name) {
            group(&mut report);
        }
    }
    report.finish(chosen.is_empty());
}
