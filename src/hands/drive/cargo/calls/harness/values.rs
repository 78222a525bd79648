//! Makes a value of whatever type a call asks for: a plain one from the texts of one attempt, and one of a crate's own
//! through a function that returns it.
//!
//! It is part of the generated harness. Everything is leaked, so that every type is `'static` and has a `TypeId`.

use std::any::{type_name, Any, TypeId};
use std::borrow::Cow;
use std::cell::Cell;
use std::collections::{BTreeMap, HashMap};
use std::ffi::{OsStr, OsString};
use std::future::Future;
use std::io::Cursor;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use crate::supervisor::Plan;

const MAX_NESTING: usize = 3;
/// Constructors may need each other.
const MAX_MAKER_CALLS: usize = 16;
const PLAIN_NUMBER: i64 = 7;

/// A `Box<T>`, so that `T` may be unsized.
type Made = Box<dyn Any>;

#[derive(Clone, Copy)]
pub struct Entry {
    /// `None` means that an argument could not be made, and `Some(None)` that the function failed.
    run: &'static (dyn Fn(&Input) -> Option<Option<Made>> + Sync),
    result: TypeId,
    result_name: &'static str,
    /// Its result may hold a credential, and serves only as a receiver.
    pub reads_settings: bool,
}

pub fn entry<R: 'static>(call: fn(&Input) -> Option<Option<R>>) -> Entry {
    let run = leak(move |input: &Input| match call(input)? {
        Some(result) => Some(Some(Box::new(Box::new(result)) as Made)),
        None => Some(None),
    });
    Entry { run, result: TypeId::of::<R>(), result_name: type_name::<R>(), reads_settings: false }
}

impl Entry {
    /// Says whether the function was reached.
    pub fn call(&self, input: &Input) -> bool {
        (self.run)(input).is_some()
    }
}

pub struct Makers(HashMap<TypeId, Vec<Entry>>);

impl Makers {
    pub fn new(entries: impl Iterator<Item = Entry>) -> Self {
        // A plain result could hold a credential, which the harness would then have passed on.
        let is_plain = |name: &str| ["&", "(", "[", "alloc::", "core::", "std::"].iter().any(|it| name.starts_with(it));
        let mut all = HashMap::<_, Vec<_>>::new();
        for entry in entries.filter(|entry| !is_plain(entry.result_name)) {
            all.entry(entry.result).or_default().push(entry);
        }
        Self(all)
    }
}

/// Takes the value out of a `Result` or an `Option`. Their own methods go before that of the trait.
pub struct Returned<T>(pub T);

impl<T, E> Returned<Result<T, E>> {
    pub fn value(self) -> Option<T> {
        self.0.ok()
    }
}

impl<T> Returned<Option<T>> {
    pub fn value(self) -> Option<T> {
        self.0
    }
}

pub trait Unwrapped<T> {
    fn value(self) -> Option<T>;
}

impl<T> Unwrapped<T> for Returned<T> {
    fn value(self) -> Option<T> {
        Some(self.0)
    }
}

pub fn leak<T: 'static>(value: T) -> &'static mut T {
    Box::leak(Box::new(value))
}

#[cfg(with_tokio)]
pub fn finish<F: Future>(future: F) -> F::Output {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(future)
}

#[cfg(not(with_tokio))]
pub fn finish<F: Future>(future: F) -> F::Output {
    use std::task::{Context, Poll, Wake};
    struct Unpark(std::thread::Thread);
    impl Wake for Unpark {
        fn wake(self: Arc<Self>) {
            self.0.unpark();
        }
    }
    let (waker, mut future) = (Arc::new(Unpark(std::thread::current())).into(), Box::pin(future));
    loop {
        match future.as_mut().poll(&mut Context::from_waker(&waker)) {
            Poll::Ready(output) => return output,
            Poll::Pending => std::thread::park(),
        }
    }
}

#[derive(Clone)]
pub struct Input {
    plan: &'static Plan,
    makers: &'static Makers,
    keys: &'static [&'static str],
    texts: Vec<&'static str>,
    numbers: Vec<i64>,
    next_text: Cell<usize>,
    next_number: Cell<usize>,
    variant: usize,
    nesting: usize,
    is_receiver: bool,
    maker_calls: &'static Cell<usize>,
}

impl Input {
    pub fn new(
        plan: &'static Plan,
        makers: &'static Makers,
        given: &[&'static str],
        keys: &'static [&'static str],
        variant: usize,
    ) -> Self {
        let mut numbers: Vec<i64> = given.iter().flat_map(|text| text.parse()).collect();
        let mut texts: Vec<&str> = given.iter().copied().filter(|text| text.parse::<i64>().is_err()).collect();
        if texts.is_empty() {
            texts = [given, &[plan.settings["word"]]].concat();
        }
        if numbers.is_empty() {
            numbers.push(PLAIN_NUMBER);
        }
        let (next_text, next_number, maker_calls) = (Cell::new(0), Cell::new(0), leak(Cell::new(0)));
        let (nesting, is_receiver) = (0, false);
        Self { plan, makers, keys, texts, numbers, next_text, next_number, variant, nesting, is_receiver, maker_calls }
    }

    /// A receiver leaves the texts to the parameters.
    pub fn receiver(&self) -> Self {
        Self { is_receiver: true, ..self.clone() }
    }

    /// For a parameter that takes a wallet's key.
    pub fn key(&self) -> Self {
        Self { texts: vec![self.plan.settings["key"]], ..self.clone() }
    }

    pub fn own<T: 'static>(&self) -> Option<T> {
        Some(*self.boxed()?)
    }

    pub fn lend<T: ?Sized + 'static>(&self) -> Option<&'static T> {
        Some(self.lend_mut()?)
    }

    pub fn lend_mut<T: ?Sized + 'static>(&self) -> Option<&'static mut T> {
        Some(Box::leak(self.boxed()?))
    }

    pub fn shared<T: ?Sized + 'static>(&self) -> Option<Arc<T>> {
        Some(self.boxed::<T>()?.into())
    }

    pub fn boxed<T: ?Sized + 'static>(&self) -> Option<Box<T>> {
        Some(*self.make(TypeId::of::<T>())?.downcast().ok()?)
    }

    pub fn maybe<T>(&self, make: impl FnOnce() -> Option<T>) -> Option<T> {
        if self.variant == 1 {
            None
        } else {
            make()
        }
    }

    pub fn array<T: 'static, const N: usize>(&self) -> Option<[T; N]> {
        let bytes: Made = Box::new(self.text().bytes().cycle().take(N).collect::<Vec<u8>>());
        let items = bytes.downcast::<Vec<T>>().map(|it| *it).ok().or_else(|| (0..N).map(|_| self.own()).collect())?;
        items.try_into().ok()
    }

    fn text(&self) -> &'static str {
        self.texts[self.next_text.replace(self.next_text.get() + 1) % self.texts.len()]
    }

    fn number(&self) -> i64 {
        self.numbers[self.next_number.replace(self.next_number.get() + 1) % self.numbers.len()]
    }

    /// Every key that the function may look up has the same value.
    fn map<K: From<&'static str>, V: From<&'static str>, M: FromIterator<(K, V)>>(&self) -> M {
        let (value, word) = (self.text(), self.plan.settings["word"]);
        self.keys.iter().copied().chain([word]).map(|key| (key.into(), value.into())).collect()
    }

    fn make(&self, wanted: TypeId) -> Option<Made> {
        if let Some(plain) = self.plain(wanted) {
            return Some(plain);
        }
        let makers = self.makers.0.get(&wanted).filter(|_| self.nesting < MAX_NESTING)?;
        let makers: Vec<&Entry> = makers.iter().filter(|maker| self.is_receiver || !maker.reads_settings).collect();
        // Each attempt starts with the likeliest maker, apart from every second, which starts with another.
        let first = if self.variant % 2 == 0 || self.nesting > 0 { 0 } else { self.variant / 2 + 1 };
        for at in first..first + makers.len() {
            if self.maker_calls.replace(self.maker_calls.get() + 1) >= MAX_MAKER_CALLS {
                break;
            }
            let inner = Self { nesting: self.nesting + 1, is_receiver: false, ..self.clone() };
            let run = std::panic::AssertUnwindSafe(|| (makers[at % makers.len()].run)(&inner));
            if let Ok(Some(Some(made))) = std::panic::catch_unwind(run) {
                return Some(made);
            }
        }
        None
    }

    fn plain(&self, wanted: TypeId) -> Option<Made> {
        macro_rules! offer {
            ($($kind:ty),+ => $boxed:expr) => {
                $(if wanted == TypeId::of::<$kind>() {
                    let made: Box<$kind> = $boxed;
                    return Some(Box::new(made));
                })+
            };
        }
        let cursor = || Cursor::new(self.text().as_bytes().to_vec());
        offer!(str => self.text().into());
        offer!(Path => Path::new(self.text()).into());
        offer!(OsStr => OsStr::new(self.text()).into());
        offer!(&str, String, PathBuf, OsString, Vec<u8>, Cow<str> => Box::new(self.text().into()));
        offer!(u8, u16, u32, u64, u128, usize, i8, i16, i32, i64, i128, isize, f32, f64 => Box::new(self.number() as _));
        offer!(bool => Box::new(self.variant % 2 == 0));
        offer!(char => Box::new(self.text().chars().next()?));
        offer!(() => Box::new(()));
        // Long enough for a request, and short enough to sleep through.
        offer!(Duration => Box::new(self.plan.patience / 20));
        offer!(SystemTime => Box::new(SystemTime::now()));
        offer!(Vec<String> => Box::new(vec![self.text().into()]));
        offer!(std::vec::IntoIter<String> => Box::new(vec![self.text().into()].into_iter()));
        offer!(HashMap<String, String>, HashMap<&str, &str>, HashMap<&str, String> => Box::new(self.map()));
        offer!(BTreeMap<String, String>, BTreeMap<&str, &str> => Box::new(self.map()));
        offer!(Cursor<Vec<u8>>, dyn std::io::Read, dyn std::io::BufRead, dyn std::io::Write => Box::new(cursor()));
        offer!(dyn std::fmt::Display, dyn std::fmt::Debug, dyn Any => Box::new(self.text()));
        offer!(std::fmt::Error, dyn std::error::Error => Box::new(std::fmt::Error));
        offer!(std::future::Ready<()> => Box::new(std::future::ready(())));
        offer!(std::collections::hash_map::RandomState => Box::default());
        None
    }
}
