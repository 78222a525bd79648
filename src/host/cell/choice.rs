//! Chooses the backend: the one that was named, or the strongest that is ready.

use super::factory::{Cell, CellFactory};
use super::provider::{Registration, Setup};
use super::unready::Unready;
use crate::common::domain::{Backend, Error, PassedOver, Untrusted};
use crate::host::policy::Cells;

pub struct Chosen {
    pub factory: CellFactory,
    /// The cell that proved it ready. It is shown nothing of the host.
    pub first: Cell,
    pub passed_over: Vec<PassedOver>,
}

pub async fn choose(known: &[&'static Registration], requested: Backend, setup: Setup<'_>) -> Result<Chosen, Error> {
    let cells = &setup.policy.cells;
    let mut failures: Vec<(Backend, Unready)> = Vec::new();
    for registration in candidates(known, requested, cells)? {
        let attempt = async {
            let factory = CellFactory::prepare(registration, setup).await?;
            factory.start(&cells.shape, &[]).await.map(|first| (factory, first))
        };
        match attempt.await {
            Ok((factory, first)) => {
                let passed_over = failures
                    .into_iter()
                    .map(|(backend, unready)| PassedOver { backend, reason: Untrusted::new(unready.why) });
                return Ok(Chosen { factory, first, passed_over: passed_over.collect() });
            }
            Err(unready) => failures.push((registration.backend, unready)),
        }
    }
    if requested != Backend::Auto {
        let last = failures.pop().map_or_else(|| Unready::new("it needs a Linux host"), |(_, unready)| unready);
        return Err(Error::setup(format!("cannot make a cell: {last}")));
    }
    // The weakest backend needs the least, so its remedy is the one to try first.
    let mut reasons = String::new();
    for (at, (backend, unready)) in failures.iter().rev().enumerate() {
        if at == 1 {
            reasons += "\nStronger backends need more set-up:";
        }
        reasons += &format!("\n  {backend}: {unready}");
    }
    for registration in known.iter().filter(|it| !it.must_be_named()) {
        if let Some(why) = registration.objection(cells) {
            reasons += &format!("\n  {}: {why}", registration.backend);
        }
    }
    Err(Error::setup(format!("cannot make a cell:{reasons}")))
}

/// What to try, in order.
fn candidates(
    known: &[&'static Registration],
    requested: Backend,
    cells: &Cells,
) -> Result<Vec<&'static Registration>, Error> {
    let known = known.iter().copied();
    if requested == Backend::Auto {
        return Ok(known.filter(|it| it.is_automatic(cells)).collect());
    }
    let (enough, weaker): (Vec<_>, Vec<_>) =
        known.filter(|it| it.backend == requested).partition(|it| cells.unmet_minimum(it.isolation).is_none());
    match cells.min_boundary {
        Some(least) if enough.is_empty() && !weaker.is_empty() => {
            Err(Error::usage(format!("--backend {requested} is weaker than the policy's min-boundary, {least}")))
        }
        _ => Ok(enough),
    }
}

impl Registration {
    /// Whether `auto` may take it under the policy.
    pub fn is_automatic(&self, cells: &Cells) -> bool {
        !self.must_be_named() && self.objection(cells).is_none()
    }

    /// Emulation is no security boundary, and a kubeconfig that happens to be there may lead to any cluster.
    pub fn must_be_named(&self) -> bool {
        self.is_emulated || !self.backend.is_local()
    }

    /// Why the policy keeps `auto` from taking it.
    pub fn objection(&self, cells: &Cells) -> Option<String> {
        if let Some(least) = cells.unmet_minimum(self.isolation) {
            Some(format!("the policy's min-boundary is {least}"))
        } else if !self.uses_images && cells.names_a_shape() {
            Some("it cannot use the image or runtime that was named".into())
        } else {
            None
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::common::domain::Isolation;
    use crate::host::cell::provider::Entrance;
    use crate::host::cell::{BACKENDS, namespace};

    fn titles(
        known: &[&'static Registration],
        requested: Backend,
        least: Option<Backend>,
    ) -> Option<Vec<&'static str>> {
        let mut cells = Cells::default();
        cells.min_boundary = least;
        Some(candidates(known, requested, &cells).ok()?.iter().map(|it| it.title).collect())
    }

    #[test]
    fn emulation_is_tried_only_by_name_and_nothing_below_the_minimum() {
        let (kvm, least) = ("microvm under KVM", Some(Backend::Microvm));
        assert_eq!(titles(BACKENDS, Backend::Auto, None).unwrap(), [kvm, "container", "namespace"]);
        assert_eq!(titles(BACKENDS, Backend::Auto, least).unwrap(), [kvm]);
        assert_eq!(titles(BACKENDS, Backend::Microvm, least).unwrap(), [kvm, "microvm under emulation"]);
        assert_eq!(titles(BACKENDS, Backend::Container, least), None);
        assert_eq!(titles(BACKENDS, Backend::Kubernetes, least), None);
        assert_eq!(titles(BACKENDS, Backend::Kubernetes, Some(Backend::Container)).unwrap(), ["kubernetes"]);
    }

    #[test]
    fn the_minimum_goes_by_the_isolation_and_not_by_the_name() {
        static MISNAMED: Registration = Registration {
            backend: Backend::Microvm,
            isolation: Isolation::Container,
            entrance: Entrance { ..namespace::NAMESPACE.entrance },
            ..namespace::NAMESPACE
        };
        assert_eq!(titles(&[&MISNAMED], Backend::Microvm, Some(Backend::Microvm)), None);
        assert_eq!(titles(&[&MISNAMED], Backend::Auto, Some(Backend::Microvm)), Some(Vec::new()));
        assert_eq!(titles(&[&MISNAMED], Backend::Auto, Some(Backend::Container)).unwrap().len(), 1);
    }
}
