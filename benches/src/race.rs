//! Interleaved timing, and the table of ratios.

use std::time::{Duration, Instant};

/// Long enough for the clock, and short enough that contenders meet the same conditions.
const SAMPLE: Duration = Duration::from_micros(1500);

/// Gives each contender turns in rotation, and returns its median nanoseconds for a call.
pub fn race<const N: usize>(mut contenders: [&mut dyn FnMut(); N]) -> [f64; N] {
    let time = |contender: &mut dyn FnMut(), calls: u32| {
        let start = Instant::now();
        (0..calls).for_each(|_| contender());
        start.elapsed()
    };
    let calls = contenders.each_mut().map(|contender| {
        std::iter::successors(Some(1), |calls| Some(calls * 2))
            .find(|&calls| time(*contender, calls) > SAMPLE)
            .unwrap()
    });
    let rounds = if calls.contains(&1) { 3 } else { 11 };
    let mut samples = [const { Vec::new() }; N];
    for _ in 0..rounds {
        for at in 0..N {
            // Untimed, so that nobody pays for what the one before left in the cache.
            contenders[at]();
            samples[at]
                .push(time(contenders[at], calls[at]).as_nanos() as f64 / f64::from(calls[at]));
        }
    }
    samples.map(|mut samples| {
        samples.sort_by(f64::total_cmp);
        samples[rounds / 2]
    })
}

pub fn geometric_mean(values: impl IntoIterator<Item = f64>) -> f64 {
    let logarithms: Vec<_> = values.into_iter().map(f64::ln).collect();
    (logarithms.iter().sum::<f64>() / logarithms.len() as f64).exp()
}

/// One measurement of tilemem and of something to hold it to, in nanoseconds.
#[derive(Clone)]
pub struct Cell {
    pub name: String,
    /// Bytes moved, or 0 if the time itself is the figure.
    pub bytes: u64,
    pub ours: f64,
    pub theirs: Option<f64>,
}

impl Cell {
    pub fn timed(ours: f64, theirs: Option<f64>) -> Self {
        Self { name: String::new(), bytes: 0, ours, theirs }
    }

    fn figure(&self, nanoseconds: f64) -> f64 {
        if self.bytes == 0 { nanoseconds } else { self.bytes as f64 / nanoseconds }
    }
}

pub struct Report {
    is_verbose: bool,
    rows: Vec<serde_json::Value>,
    /// Every cell of the rows in which gmmlib is the peer.
    pub against_gmmlib: Vec<Cell>,
}

impl Report {
    pub fn new(is_verbose: bool) -> Self {
        Self { is_verbose, rows: Vec::new(), against_gmmlib: Vec::new() }
    }

    /// Prints the geometric mean of some cells, and how many times faster than `peer` it is.
    pub fn row(&mut self, name: &str, peer: &str, target: Option<f64>, cells: &[Cell]) {
        let ratio = |cell: &Cell| Some(cell.theirs? / cell.ours);
        let Some(ratios) = cells.iter().map(ratio).collect::<Option<Vec<_>>>() else {
            return println!("{name:<52} skipped: {peer} is missing");
        };
        let unit = if cells[0].bytes == 0 { "ns" } else { "GB/s" };
        let figure = geometric_mean(cells.iter().map(|cell| cell.figure(cell.ours)));
        let (mean, worst) =
            (geometric_mean(ratios.clone()), ratios.iter().copied().fold(f64::MAX, f64::min));
        let verdict = target.map_or(String::new(), |target| {
            format!("target {target}x {}", if mean >= target { "met" } else { "MISSED" })
        });
        println!(
            "{name:<52} {figure:>8.2} {unit:<4} {mean:>6.2}x {peer:<14} worst {worst:>5.2}x  {verdict}"
        );
        for (cell, ratio) in cells.iter().zip(ratios).filter(|_| self.is_verbose && cells.len() > 1)
        {
            println!(
                "    {:<48} {:>8.2} {unit:<4} {ratio:>6.2}x",
                cell.name,
                cell.figure(cell.ours)
            );
        }
        self.rows.push(serde_json::json!({
            "name": name, "figure": figure, "unit": unit, "peer": peer, "ratio": mean, "worst": worst, "target": target,
        }));
    }

    /// A row over cells that other rows have shown.
    pub fn summary(&mut self, name: &str, peer: &str, target: f64, cells: &[Cell]) {
        let was_verbose = std::mem::take(&mut self.is_verbose);
        self.row(name, peer, Some(target), cells);
        self.is_verbose = was_verbose;
    }

    /// Saves the rows beside the program, for `chart.py`.
    pub fn finish(mut self, is_complete: bool) {
        let cells = std::mem::take(&mut self.against_gmmlib);
        if is_complete {
            self.summary("All standard swizzle rows", "gmmlib", 2.0, &cells);
        }
        let path = std::env::current_exe().unwrap().with_extension("json");
        std::fs::write(path, serde_json::to_string(&self.rows).unwrap()).unwrap();
    }
}
