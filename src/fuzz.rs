//! Drives the tests named `fuzz_*`.
//!
//! As ordinary tests, they check their seeds and the inputs under `tests/fuzz` that once broke them. With the feature
//! `fuzzing`, as `.ci/fuzz` builds them, they go on under libFuzzer.

use std::path::Path;

/// `check` panics on a fault, and says whether the parser took the input. It must take each seed.
pub fn run(name: &str, seeds: impl IntoIterator<Item = impl Into<Vec<u8>>>, mut check: impl FnMut(&[u8]) -> bool) {
    let seeds: Vec<Vec<u8>> = seeds.into_iter().map(Into::into).collect();
    for seed in &seeds {
        assert!(check(seed), "a seed is refused: {}", seed.escape_ascii());
    }
    let kept = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fuzz").join(name);
    for file in kept.read_dir().into_iter().flatten() {
        let path = file.unwrap().path();
        println!("{}", path.display());
        check(&std::fs::read(path).unwrap());
    }
    #[cfg(feature = "fuzzing")]
    libfuzzer::run(&seeds, &mut check);
}

#[cfg(feature = "fuzzing")]
#[allow(unsafe_code)]
mod libfuzzer {
    use std::cell::Cell;
    use std::ffi::{CString, c_char, c_int};
    use std::path::PathBuf;

    type Check<'a> = dyn FnMut(&[u8]) -> bool + 'a;

    thread_local!(static CHECK: Cell<Option<*mut Check<'static>>> = const { Cell::new(None) });

    unsafe extern "C" {
        /// libFuzzer's entry point for programs that have a `main` of their own. It ends the process.
        fn LLVMFuzzerRunDriver(
            count: *mut c_int,
            arguments: *mut *mut *mut c_char,
            one: extern "C" fn(*const u8, usize) -> c_int,
        ) -> c_int;
    }

    /// A panic cannot leave this function, so it aborts, and libFuzzer saves the input.
    extern "C" fn check_one(bytes: *const u8, length: usize) -> c_int {
        // SAFETY: libFuzzer passes a live buffer of this length, on the thread on which `run` still holds the check.
        unsafe { (*CHECK.get().unwrap())(std::slice::from_raw_parts(bytes, length)) };
        0
    }

    /// Does nothing unless `FUZZ_CORPUS` names a folder. `FUZZ_FLAGS` are libFuzzer's.
    pub fn run(seeds: &[Vec<u8>], check: &mut Check) {
        let Some(corpus) = std::env::var_os("FUZZ_CORPUS").map(PathBuf::from) else { return };
        for (number, seed) in seeds.iter().enumerate() {
            std::fs::write(corpus.join(format!("seed-{number}")), seed).unwrap();
        }
        let flags = std::env::var("FUZZ_FLAGS").unwrap_or_default();
        let words = ["fuzz", corpus.to_str().unwrap()].into_iter().chain(flags.split_whitespace());
        let mut arguments: Vec<*mut c_char> = words.map(|word| CString::new(word).unwrap().into_raw()).collect();
        let (mut count, mut first) = (c_int::try_from(arguments.len()).unwrap(), arguments.as_mut_ptr());
        // SAFETY: the check and the arguments outlive the call, which is the only user of the pointer to the check.
        unsafe {
            CHECK.set(Some(std::mem::transmute::<*mut Check, *mut Check<'static>>(check)));
            LLVMFuzzerRunDriver(&raw mut count, &raw mut first, check_one);
        }
    }
}
