//! Prints the figures of several rounds, and whether they meet their target.

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
    None,
}

/// The target is met if the median meets it.
pub fn print_row(title: &str, target: Target, ratios: impl IntoIterator<Item = f64>) {
    let ratios = Vec::from_iter(ratios);
    let median = median(ratios.iter().copied());
    let outcome = |is_met| if is_met { "met" } else { "MISSED" };
    let target = match target {
        Target::AtMost(most) => format!("target at most {most:?}: {}", outcome(median <= most)),
        Target::AtLeast(least) => format!("target at least {least:?}: {}", outcome(median >= least)),
        Target::None => "no target".to_owned(),
    };
    println!("{title}: {}; {target}", spread(ratios));
}

pub fn spread(values: impl IntoIterator<Item = f64>) -> String {
    let values = sorted(values);
    match values[..] {
        [least, .., most] => {
            format!("median {:.3}, from {least:.3} to {most:.3}, of {}", median(values.iter().copied()), values.len())
        }
        _ => format!("{values:.3?}"),
    }
}

/// Of two in the middle, it is the larger. Without values it is NaN, which meets no target.
pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    let values = sorted(values);
    values.get(values.len() / 2).copied().unwrap_or(f64::NAN)
}

fn sorted(values: impl IntoIterator<Item = f64>) -> Vec<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_by(f64::total_cmp);
    values
}
