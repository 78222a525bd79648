//! What the benchmarks share.

/// The first number on the command line, or 9.
pub fn rounds() -> u32 {
    std::env::args().find_map(|argument| argument.parse().ok()).unwrap_or(9)
}

pub fn spread(mut values: Vec<f64>) -> String {
    values.sort_by(f64::total_cmp);
    match values[..] {
        [least, .., most] => {
            format!("median {:.3}, from {least:.3} to {most:.3}, of {}", values[values.len() / 2], values.len())
        }
        _ => format!("{values:.3?}"),
    }
}
