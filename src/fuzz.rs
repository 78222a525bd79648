//! A mutation fuzzer for the tests named `fuzz_*`. It is seeded, and quick unless `FUZZ_SECONDS` is set.
//!
//! It sees no coverage. A mutant that the parser takes is mutated further, which leads it away from the seeds.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};

use rand::rngs::StdRng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};

const QUICK_RUNS: u64 = 300;
const MAX_KEPT: usize = 2000;
const MAX_BYTES: usize = 64 << 10;
const SLOW: Duration = Duration::from_secs(10);
const TOKENS: [&str; 48] = [
    "",
    "0",
    "1",
    "-1",
    "255",
    "65535",
    "4294967295",
    "18446744073709551615",
    "1e999",
    "null",
    "true",
    "[]",
    "{}",
    "\"\"",
    "\"",
    "'",
    "\\",
    "\\u0000",
    "\\ud800",
    "\n",
    "\r\n",
    "\0",
    "\t",
    " ",
    "é",
    "\u{202e}",
    "\u{feff}",
    "😀",
    "@",
    "/",
    "..",
    "/../",
    "%",
    "%2f",
    "%2e%2e",
    "#",
    "?",
    ":",
    "::",
    "(",
    ")",
    "[",
    "{",
    "&a",
    "*a",
    "<script>",
    "##[",
    "node_modules/",
];

/// `check` panics on a fault, and says whether the parser took the input. It must take each seed.
pub fn run(seeds: impl IntoIterator<Item = impl Into<Vec<u8>>>, mut check: impl FnMut(&[u8]) -> bool) {
    let time = std::env::var("FUZZ_SECONDS").ok().map(|text| Duration::from_secs(text.parse().unwrap()));
    let mut rng = StdRng::seed_from_u64(time.map_or(0, |_| rand::random()));
    let seeds: Vec<Vec<u8>> = seeds.into_iter().map(Into::into).collect();
    seeds.iter().for_each(|seed| assert!(check(seed), "a seed is refused: {}", seed.escape_ascii()));
    let (mut kept, mut runs, mut taken, began) = (seeds.clone(), 0, 0u64, Instant::now());
    while time.map_or(runs < QUICK_RUNS, |time| began.elapsed() < time) {
        let mut input = if rng.random_ratio(1, 4) { &seeds } else { &kept }.choose(&mut rng).unwrap().clone();
        for _ in 0..[1, 1, 2, 6][rng.random_range(0..4)] {
            mutate(&mut input, seeds.choose(&mut rng).unwrap(), &mut rng);
        }
        let start = Instant::now();
        let result = catch_unwind(AssertUnwindSafe(|| check(&input)));
        assert!(result.is_ok() && (time.is_none() || start.elapsed() < SLOW), "the input: {}", input.escape_ascii());
        if matches!(result, Ok(true)) {
            kept.push(input);
            taken += 1;
        }
        if kept.len() > MAX_KEPT {
            kept.swap_remove(rng.random_range(0..MAX_KEPT));
        }
        runs += 1;
    }
    println!("{runs} inputs, of which {taken} were taken");
}

/// Replaces a word or a few bytes. Whole words keep a text well formed, so that the change reaches the later stages.
fn mutate(input: &mut Vec<u8>, other: &[u8], rng: &mut StdRng) {
    let by_words = rng.random_ratio(2, 3);
    let mut span = |bytes: &[u8]| {
        let (at, is_edge) = (rng.random_range(0..=bytes.len()), |byte: &u8| !byte.is_ascii_alphanumeric());
        match by_words {
            true => {
                let end = bytes[at..].iter().position(is_edge).map_or(bytes.len(), |length| at + length);
                bytes[..at].iter().rposition(is_edge).map_or(0, |edge| edge + 1)..end
            }
            false => at..bytes.len().min(at + [0, 1, 8, 200][rng.random_range(0..4)]),
        }
    };
    let (place, piece) = (span(input), span(other));
    let token = TOKENS.choose(rng).unwrap();
    let new = match rng.random_range(0..10) {
        0 => vec![rng.random()],
        1 => token.repeat(rng.random_range(2..400)).into_bytes(),
        2 => input[place.clone()].repeat(rng.random_range(2..40)),
        3..6 => other[piece].to_vec(),
        _ => token.as_bytes().to_vec(),
    };
    input.splice(place, new);
    input.truncate(MAX_BYTES);
}
