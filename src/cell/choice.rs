//! Chooses the backend: the one that was named, or the strongest that is ready.

use super::{Cell, Kind, Maker, Setup, Unready};
use crate::domain::{Backend, Error, PassedOver, Untrusted};
use crate::policy::Cells;

pub struct Chosen<'a> {
    pub maker: Maker<'a>,
    /// The cell that proved it ready. It is shown nothing of the host.
    pub first: Cell,
    pub passed_over: Vec<PassedOver>,
}

pub async fn choose(requested: Backend, setup: Setup<'_>) -> Result<Chosen<'_>, Error> {
    let mut failures: Vec<(Kind, Unready)> = Vec::new();
    for kind in candidates(requested, &setup.policy.cells)? {
        let attempt = async {
            let maker = Maker::prepare(kind, setup).await?;
            maker.start(&setup.policy.cells.shape, &[]).await.map(|first| (maker, first))
        };
        match attempt.await {
            Ok((maker, first)) => {
                let passed_over = |(kind, unready): (Kind, Unready)| PassedOver {
                    backend: kind.backend(),
                    reason: Untrusted::new(unready.why),
                };
                return Ok(Chosen { maker, first, passed_over: failures.into_iter().map(passed_over).collect() });
            }
            Err(unready) => failures.push((kind, unready)),
        }
    }
    let reasons = match failures.last() {
        Some((_, last)) if requested != Backend::Auto => format!(" {last}"),
        _ => failures.iter().map(|(kind, unready)| format!("\n  {}: {unready}", kind.backend())).collect(),
    };
    let left_out = Backend::STRONGEST_FIRST
        .into_iter()
        .filter(|_| requested == Backend::Auto)
        .filter_map(|backend| Some(format!("\n  {backend}: {}", setup.policy.cells.objection_to(backend)?)));
    Err(Error::Setup(format!("cannot make a cell:{reasons}{}", String::from_iter(left_out))))
}

/// What to try, in order.
pub(super) fn candidates(requested: Backend, cells: &Cells) -> Result<Vec<Kind>, Error> {
    if let Some(least) = cells.min_boundary.filter(|&least| requested.is_weaker_than(least)) {
        return Err(Error::Usage(format!("--backend {requested} is weaker than the policy's min-boundary, {least}")));
    }
    Ok(match requested {
        Backend::Microvm => vec![Kind::Kvm, Kind::Emulated],
        Backend::Container => vec![Kind::Container],
        Backend::Namespace => vec![Kind::Namespace],
        Backend::Auto => [Kind::Kvm, Kind::Container, Kind::Namespace]
            .into_iter()
            .filter(|kind| cells.objection_to(kind.backend()).is_none())
            .collect(),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn emulation_is_tried_only_by_name_and_nothing_below_the_minimum() {
        let mut cells = Cells::default();
        assert_eq!(candidates(Backend::Auto, &cells).unwrap(), [Kind::Kvm, Kind::Container, Kind::Namespace]);
        cells.min_boundary = Some(Backend::Microvm);
        assert_eq!(candidates(Backend::Auto, &cells).unwrap(), [Kind::Kvm]);
        assert_eq!(candidates(Backend::Microvm, &cells).unwrap(), [Kind::Kvm, Kind::Emulated]);
        assert!(candidates(Backend::Container, &cells).is_err());
    }
}
