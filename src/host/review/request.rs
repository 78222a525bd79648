//! What to review, and how.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;

use crate::common::domain::{Approval, Backend, Ecosystem, FailOn, Proposal, Selection, Step};
use crate::host::gateway::IndexLog;

pub(super) type Progress = Box<dyn Fn(&str) + Send + Sync>;
type Ask = Arc<dyn Fn(&Proposal) -> Option<Approval> + Send + Sync>;

/// What to review, and how. A setting outranks the policy file's, unless its own text says otherwise.
#[must_use]
pub struct Request {
    pub(super) target: String,
    pub(super) revision: Option<String>,
    pub(super) base: Option<String>,
    pub(super) against: Option<String>,
    pub(super) backend: Backend,
    pub(super) out: Option<PathBuf>,
    pub(super) hands: PathBuf,
    pub(super) cancel: Cancel,
    pub(super) progress: Progress,
    pub(super) ask: Ask,
    pub(super) asker: Option<String>,
    pub(super) branch: Option<String>,
    pub(super) private: bool,
    pub(super) public_only: bool,
    pub(super) may_lack_secrets: bool,
    pub(super) approvals: Option<PathBuf>,
    pub(super) image: Option<String>,
    pub(super) policy: Option<PathBuf>,
    pub(super) fail_on: Option<FailOn>,
    pub(super) required: Vec<Step>,
    pub(super) timeout: Option<Duration>,
    pub(super) registries: Vec<(Ecosystem, String)>,
    pub(super) registries_only: bool,
    pub(super) static_only: bool,
    pub(super) probes: bool,
    pub(super) fresh: bool,
    pub(super) model: Option<String>,
    pub(super) model_url: Option<String>,
    pub(super) advisories: Option<String>,
    pub(super) selection: Selection,
    pub(super) jobs: Option<usize>,
    pub(super) index_log: Option<IndexLog>,
    pub(super) is_from_agent: bool,
    pub(super) fleet: Option<InFleet>,
}

/// A review's place in a fleet.
pub(in crate::host) struct InFleet {
    /// The list's entry. The log has it, so that the review cannot be passed off as another target's.
    pub listed_as: String,
    /// The fleet's folder, which may lie in the target and has the other targets' reports.
    pub folder: PathBuf,
}

/// Stops a review from another thread. The review then reports what it has seen, as incomplete.
#[derive(Clone, Debug, Default)]
pub struct Cancel(pub(in crate::host) CancellationToken);

impl Cancel {
    /// A handle that has not been cancelled.
    pub fn new() -> Self {
        Self::default()
    }

    /// Stops every review that was given this handle or a clone of it.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// `None` once it is cancelled, also if the future has become ready in the meantime.
    pub(in crate::host) async fn wait_for<T>(&self, future: impl Future<Output = T>) -> Option<T> {
        tokio::select! {
            biased;
            () = self.0.cancelled() => None,
            output = future => Some(output),
        }
    }
}

impl Request {
    /// `target` is a folder, an archive, a package URL such as `pkg:npm/NAME@VERSION`, or a git URL in
    /// `https://`, `ssh://`, `file://` or `git@host:path` form.
    pub fn new(target: impl Into<String>) -> Self {
        Self {
            target: target.into(),
            revision: None,
            base: None,
            against: None,
            backend: Backend::default(),
            out: None,
            hands: "fumehood".into(),
            cancel: Cancel::new(),
            progress: Box::new(|_| {}),
            ask: Arc::new(|_| None),
            asker: None,
            branch: None,
            private: false,
            public_only: false,
            may_lack_secrets: false,
            approvals: None,
            image: None,
            policy: None,
            fail_on: None,
            required: Vec::new(),
            timeout: None,
            registries: Vec::new(),
            registries_only: false,
            static_only: false,
            probes: true,
            fresh: false,
            model: None,
            model_url: None,
            advisories: None,
            selection: Selection::default(),
            jobs: None,
            index_log: None,
            is_from_agent: false,
            fleet: None,
        }
    }

    /// The branch, tag or commit to review. By default, a folder as it stands, or a remote's `HEAD`.
    pub fn revision(self, revision: impl Into<String>) -> Self {
        Self { revision: Some(revision.into()), ..self }
    }

    /// Counts only what is new since the target left this branch, tag or commit.
    pub fn base(self, revision: impl Into<String>) -> Self {
        Self { base: Some(revision.into()), ..self }
    }

    /// Counts only what is new against another target, such as the previous release.
    pub fn against(self, target: impl Into<String>) -> Self {
        Self { against: Some(target.into()), ..self }
    }

    /// Reviews only what this glob or another one matches, from the target's top. A folder stands for all below it.
    pub fn path(mut self, glob: impl Into<String>) -> Self {
        self.selection.paths.push(glob.into());
        self
    }

    /// Leaves out what this glob matches.
    pub fn exclude(mut self, glob: impl Into<String>) -> Self {
        self.selection.excluded.push(glob.into());
        self
    }

    /// The most units that run at once. Fewer do if the machine's memory does not hold that many cells.
    pub fn jobs(self, jobs: usize) -> Self {
        Self { jobs: Some(jobs.max(1)), ..self }
    }

    /// The kind of cell.
    pub fn backend(self, backend: Backend) -> Self {
        Self { backend, ..self }
    }

    /// The image of container and microVM cells: one that `fumehood image build` made, or for containers
    /// any Linux image that the engine has. An image that the policy names for a unit outranks it.
    pub fn image(self, name: impl Into<String>) -> Self {
        Self { image: Some(name.into()), ..self }
    }

    /// Where the reports, the bill of materials and the audit log go. By default, a new folder under
    /// `$XDG_STATE_HOME/fumehood`.
    pub fn out(self, folder: impl Into<PathBuf>) -> Self {
        Self { out: Some(folder.into()), ..self }
    }

    /// The `fumehood` binary that runs the cells. It must be of this library's version. By default
    /// it is looked for on `PATH`.
    pub fn hands(self, binary: impl Into<PathBuf>) -> Self {
        Self { hands: binary.into(), ..self }
    }

    /// The operator's policy file.
    pub fn policy(self, file: impl Into<PathBuf>) -> Self {
        Self { policy: Some(file.into()), ..self }
    }

    /// The file that `fumehood approve` writes. Without one, nothing is approved.
    pub fn approvals(self, file: impl Into<PathBuf>) -> Self {
        Self { approvals: Some(file.into()), ..self }
    }

    /// Whether the target must stay secret, though it needs no credential. Downloads then need an approval.
    pub fn private(self, private: bool) -> Self {
        Self { private, ..self }
    }

    /// Whether to leave out every registry, git remote and download that has a credential, and a model that has no key.
    pub fn public_only(self, public_only: bool) -> Self {
        Self { public_only, ..self }
    }

    /// Whether a missing token has the effect of [`Self::public_only`], and is no error.
    pub(crate) fn may_lack_secrets(self, may_lack_secrets: bool) -> Self {
        Self { may_lack_secrets, ..self }
    }

    /// Who asks for the review, as the audit log names them. By default, this process's user.
    pub fn by(self, name: impl Into<String>) -> Self {
        Self { asker: Some(name.into()), ..self }
    }

    /// The branch whose policy the Action reviews under, for the audit log.
    pub(crate) fn for_branch(self, name: String) -> Self {
        Self { branch: Some(name), ..self }
    }

    /// Notes each index that the review's package managers are shown.
    pub(crate) fn log_indexes(self, log: IndexLog) -> Self {
        Self { index_log: Some(log), ..self }
    }

    /// An agent chose the target, so a remote gets none of the trust that the operator's own choice gives it.
    pub(crate) fn chosen_by_agent(self) -> Self {
        Self { is_from_agent: true, ..self }
    }

    pub(in crate::host) fn in_fleet(self, fleet: InFleet) -> Self {
        Self { fleet: Some(fleet), ..self }
    }

    /// Puts a high-risk action to a person, and may block.
    pub(crate) fn on_proposal(self, ask: impl Fn(&Proposal) -> Option<Approval> + Send + Sync + 'static) -> Self {
        Self { ask: Arc::new(ask), ..self }
    }

    /// The lowest level that fails the review.
    pub fn fail_on(self, fail_on: FailOn) -> Self {
        Self { fail_on: Some(fail_on), ..self }
    }

    /// Steps whose gaps make the review incomplete, beside those that the policy requires.
    pub fn require(mut self, steps: impl IntoIterator<Item = Step>) -> Self {
        self.required.extend(steps);
        self
    }

    /// The time for the whole review, in whole seconds.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout: Some(timeout), ..self }
    }

    /// An ecosystem's main registry.
    pub fn registry(mut self, ecosystem: Ecosystem, url: impl Into<String>) -> Self {
        self.registries.push((ecosystem, url.into()));
        self
    }

    /// Whether to contact only the registries and the addresses that the operator named. The policy
    /// can switch this on as well.
    pub fn registries_only(self, registries_only: bool) -> Self {
        Self { registries_only, ..self }
    }

    /// Whether only to read the target. Nothing of it runs, no dependency is fetched, and no toolchain is needed.
    pub fn static_only(self, static_only: bool) -> Self {
        Self { static_only, ..self }
    }

    /// Whether to probe after the tests, as is the default. The policy can switch this off as well.
    pub fn probes(self, probes: bool) -> Self {
        Self { probes, ..self }
    }

    /// Whether to do all the work again, and take nothing from earlier reviews but their downloads.
    pub fn fresh(self, fresh: bool) -> Self {
        Self { fresh, ..self }
    }

    pub(in crate::host) fn is_fresh(&self) -> bool {
        self.fresh
    }

    /// A model that plans further probes and reads the code, as `anthropic:NAME` or `openai:NAME`. Slices of the
    /// reviewed code are sent to it. Its key is taken from `ANTHROPIC_API_KEY` or `OPENAI_API_KEY`.
    pub fn model(self, name: impl Into<String>) -> Self {
        Self { model: Some(name.into()), ..self }
    }

    /// The address of the model's server, if that is not the provider's own.
    pub fn model_url(self, url: impl Into<String>) -> Self {
        Self { model_url: Some(url.into()), ..self }
    }

    /// Where advisories come from: a folder in OSV's offline layout, the address of a server with its API, or
    /// `off`. By default from OSV itself, unless only registries may be contacted.
    pub fn advisories(self, source: impl Into<String>) -> Self {
        Self { advisories: Some(source.into()), ..self }
    }

    /// A handle that can stop the review.
    pub fn cancelled_by(self, cancel: Cancel) -> Self {
        Self { cancel, ..self }
    }

    /// Gets a short line, safe to print, each time that the review moves on.
    pub fn on_progress(self, progress: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self { progress: Box::new(progress), ..self }
    }
}

/// It leaves out the addresses, which may hold a password.
impl std::fmt::Debug for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Request").field("backend", &self.backend).field("out", &self.out).finish_non_exhaustive()
    }
}

#[cfg(test)]
mod tests {
    use futures_util::FutureExt;
    use tokio::sync::Semaphore;

    use super::Cancel;

    #[test]
    fn a_cancelled_wait_does_not_take_the_slot_that_has_become_free() {
        let (cancel, slots) = (Cancel::new(), Semaphore::new(0));
        let mut waiting = Box::pin(cancel.wait_for(slots.acquire()));
        assert!(waiting.as_mut().now_or_never().is_none());
        cancel.cancel();
        slots.add_permits(1);
        assert!(matches!(waiting.now_or_never(), Some(None)));
    }
}
