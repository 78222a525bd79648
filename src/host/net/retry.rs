//! Repeats a request that failed in a way that may pass.

use std::time::{Duration, Instant};

use super::Error;

/// The pause after each failed attempt, unless the server asks for another.
const PAUSE_MILLISECONDS: [u64; 7] = [250, 1000, 4000, 8000, 16_000, 30_000, 30_000];
/// This many attempts are made however little patience there is.
const LEAST_ATTEMPTS: usize = 3;
const LONGEST_PAUSE: Duration = Duration::from_secs(60);

/// How long a request is repeated.
#[derive(Clone, Copy, Default)]
pub struct Patience {
    /// How long an outage is waited out, counted from the first attempt.
    pub outage: Duration,
    /// Whether a failed connection is an outage. Until a server has answered, a wrong address is more likely.
    pub has_answered: bool,
    /// No pause ends after this, so that the caller learns the cause before its own time is up.
    pub deadline: Option<Instant>,
}

/// Makes up to three attempts.
pub async fn retrying<T, F: Future<Output = Result<T, Error>>>(attempt: impl FnMut() -> F) -> Result<T, Error> {
    Patience::default().retrying(attempt).await
}

impl Patience {
    pub async fn retrying<T, F>(self, mut attempt: impl FnMut() -> F) -> Result<T, Error>
    where
        F: Future<Output = Result<T, Error>>,
    {
        let (began, mut attempts) = (Instant::now(), 0);
        loop {
            let error = match attempt().await {
                Ok(answer) => return Ok(answer),
                Err(error) => error,
            };
            attempts += 1;
            match self.pause(&error, attempts, began, Instant::now()) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return Err(error),
            }
        }
    }

    /// The pause before the next attempt, or `None` if there is to be none.
    fn pause(&self, error: &Error, attempts: usize, began: Instant, now: Instant) -> Option<Duration> {
        let usual = Duration::from_millis(*PAUSE_MILLISECONDS.get(attempts - 1)?);
        let (pause, is_outage) = match error {
            Error::Status(_, asked) if error.is_outage() => (asked.unwrap_or(usual), true),
            Error::Transport(_) => (usual, self.has_answered),
            Error::Corrupt => (usual, false),
            _ => return None,
        };
        let pause = pause.min(LONGEST_PAUSE);
        let is_worth_it = attempts < LEAST_ATTEMPTS || (is_outage && now + pause <= began + self.outage);
        let is_in_time = self.deadline.is_none_or(|deadline| now + pause < deadline);
        (is_worth_it && is_in_time).then_some(pause)
    }
}

/// Reads a `Retry-After` header, which holds seconds or a date.
pub(super) fn asked_pause(header: &str, now: jiff::Timestamp) -> Option<Duration> {
    if let Ok(seconds) = header.parse() {
        return Some(Duration::from_secs(seconds));
    }
    let then = jiff::fmt::rfc2822::DateTimeParser::new().parse_timestamp(header).ok()?;
    Duration::try_from(then.duration_since(now)).ok()
}

#[cfg(test)]
mod tests {
    use reqwest::StatusCode;

    use super::*;

    const BUSY: Error = Error::Status(StatusCode::SERVICE_UNAVAILABLE, None);
    const PATIENT: Patience = Patience { outage: Duration::from_secs(60), has_answered: false, deadline: None };

    /// The pauses, in milliseconds, if every attempt fails at once with this error.
    fn pauses(patience: Patience, error: &Error, began: Instant) -> Vec<u128> {
        let (mut now, mut all) = (began, Vec::new());
        while let Some(pause) = patience.pause(error, all.len() + 1, began, now) {
            now += pause;
            all.push(pause.as_millis());
        }
        all
    }

    #[test]
    fn an_outage_is_waited_out_and_a_mistake_is_not() {
        let now = Instant::now();
        let (long, short) = (vec![250, 1000, 4000, 8000, 16_000, 30_000], vec![250, 1000]);
        let (reset, known) = (Error::Transport("reset".into()), Patience { has_answered: true, ..PATIENT });
        assert_eq!(pauses(PATIENT, &BUSY, now), long);
        assert_eq!(pauses(known, &reset, now), long);
        assert_eq!(pauses(PATIENT, &reset, now), short);
        assert_eq!(pauses(known, &Error::Corrupt, now), short);
        assert_eq!(pauses(Patience::default(), &BUSY, now), short);
        assert!(pauses(known, &Error::Status(StatusCode::NOT_FOUND, None), now).is_empty());
    }

    #[test]
    fn the_servers_pause_is_kept_unless_it_passes_the_deadline() {
        let now = Instant::now();
        let throttled = Error::Status(StatusCode::TOO_MANY_REQUESTS, Some(Duration::from_secs(20)));
        assert_eq!(pauses(PATIENT, &throttled, now), [20_000; 3]);
        let hurried = Patience { deadline: Some(now + Duration::from_secs(30)), ..PATIENT };
        assert_eq!(pauses(hurried, &throttled, now), [20_000]);
    }

    #[test]
    fn a_pause_is_asked_for_in_seconds_or_by_a_date() {
        let asked = |header| asked_pause(header, "2030-01-01T00:00:00Z".parse().unwrap()).map(|it| it.as_secs());
        assert_eq!(["7", "Tue, 01 Jan 2030 00:00:09 GMT"].map(asked), [Some(7), Some(9)]);
        assert_eq!(["soon", "Mon, 31 Dec 2029 00:00:00 GMT"].map(asked), [None, None]);
    }
}
