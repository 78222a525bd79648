//! The cell's fake internet, and its front for the gateway.
//!
//! The tracer announces each connection before it is made. The sink then listens on that very
//! address and port, and knows by the source port which process is calling.

mod answering;
mod callers;
mod dns;
mod front;
mod http;
mod names;
mod network;
mod replies;
mod tls;
mod token_use;

use std::collections::HashSet;
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, UdpSocket};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};

use anyhow::Result;
pub use callers::{Socket, Transport};
pub use names::inner_name;
pub use network::{RESOLVER, require_only_loopback, route_everything_here};
pub use replies::{Form, Hints, PROGRAM_OPTIONS, Role, is_marker, is_pasted_into};
pub use tls::Authority;
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, oneshot};
use tokio::task::JoinSet;

use self::answering::Answering;
use self::callers::Callers;
use self::names::Names;
use self::token_use::TokenUse;
use super::decoys::Detector;
use super::link::Link;
use super::recorder::Recorder;
use crate::common::domain::{Actor, Behaviour, Host, Limits, Origin, Tool, Untrusted, lock};
use crate::common::wire::{MAX_RELAYED, MIRROR_HOST};

const MAX_LISTENERS: usize = 1024;
/// As many as the gateway takes, since a Maven project's packages are known only from what was served.
const MAX_REMEMBERED: usize = 100_000;
/// How long the sink may take to read what a finished command has sent.
const SETTLING: Duration = Duration::from_secs(3);

type PageFilter = Box<dyn Fn(&[u8]) -> Vec<u8> + Send + Sync>;

pub struct Sink {
    shared: Arc<Shared>,
    runtime: Handle,
    listeners: Mutex<Listeners>,
    /// Dropping it ends the sink's thread.
    _running: oneshot::Sender<()>,
}

#[derive(Default)]
struct Listeners {
    open: HashSet<(Transport, SocketAddr)>,
    tasks: JoinSet<()>,
}

struct Shared {
    link: Arc<Link>,
    recorder: Arc<Recorder>,
    detector: Arc<Detector>,
    authority: Arc<Authority>,
    names: Mutex<Names>,
    callers: Mutex<Callers>,
    answering: Mutex<Answering>,
    /// While the gateway is open, the URLs that the project pins with a checksum.
    gateway: Mutex<Option<HashSet<String>>>,
    /// The policy's download prefixes, in the steps that they hold for.
    downloads: Mutex<Vec<String>>,
    /// What the fetch was served, what the gateway could not get for it, and what it was refused.
    served: Mutex<Vec<String>>,
    failed: Mutex<Vec<String>>,
    refused: Mutex<Vec<String>>,
    page_filter: OnceLock<(Tool, PageFilter)>,
    /// `None` while no plug-in is running.
    token_use: Mutex<Option<TokenUse>>,
    /// Connections that are being read.
    busy: AtomicUsize,
    /// A permit for each request that may be with the gateway.
    relays: Semaphore,
}

impl Sink {
    pub fn start(
        link: Arc<Link>,
        recorder: Arc<Recorder>,
        detector: Arc<Detector>,
        authority: Arc<Authority>,
    ) -> Result<Self> {
        let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
        let handle = runtime.handle().clone();
        let (running, dropped) = oneshot::channel();
        std::thread::Builder::new().spawn(move || runtime.block_on(dropped))?;
        let shared = Shared {
            link,
            recorder,
            detector,
            authority,
            names: Mutex::new(Names::new()),
            callers: Mutex::default(),
            answering: Mutex::new(Answering::new()),
            gateway: Mutex::default(),
            downloads: Mutex::default(),
            served: Mutex::default(),
            failed: Mutex::default(),
            refused: Mutex::default(),
            page_filter: OnceLock::new(),
            token_use: Mutex::default(),
            busy: AtomicUsize::new(0),
            relays: Semaphore::new(MAX_RELAYED),
        };
        Ok(Self { shared: Arc::new(shared), runtime: handle, listeners: Mutex::default(), _running: running })
    }

    /// A front for the hands' own requests, in a cell without decoys.
    pub fn for_intake(link: Arc<Link>, limits: &Limits) -> Result<Self> {
        let sink = Self::start(
            link.clone(),
            Arc::new(Recorder::new(link, limits.events)),
            Arc::new(Detector::new(Vec::new())),
            Arc::new(Authority::new()?),
        )?;
        sink.open_gateway();
        Ok(sink)
    }

    /// The brain enforces whether the gateway is open. This only says whether to ask it.
    pub fn open_gateway(&self) {
        *lock(&self.shared.gateway) = Some(HashSet::new());
    }

    pub fn shut_gateway(&self) {
        *lock(&self.shared.gateway) = None;
        self.shared.link.abandon_requests();
    }

    /// Each step starts with this. The brain has dropped the requests that the step before left open.
    pub fn allow_downloads(&self, prefixes: &[String]) {
        self.shared.link.abandon_requests();
        *lock(&self.shared.downloads) = prefixes.to_vec();
    }

    pub fn pin(&self, urls: impl IntoIterator<Item = String>) {
        let normal = urls
            .into_iter()
            .filter_map(|url| url::Url::parse(&url).ok())
            .map(|url| url[..url::Position::AfterQuery].to_owned());
        if let Some(pinned) = lock(&self.shared.gateway).as_mut() {
            pinned.extend(normal);
        }
    }

    /// Has each HTML page of the gateway's pass through `filter` on its way to the package manager.
    pub fn shorten_pages_for(&self, manager: Tool, filter: impl Fn(&[u8]) -> Vec<u8> + Send + Sync + 'static) {
        let _ = self.shared.page_filter.set((manager, Box::new(filter)));
    }

    /// A way to ask, at any later time, what the package manager has been served.
    pub fn served(&self) -> impl Fn() -> Vec<String> + Send + Sync + use<> {
        let shared = self.shared.clone();
        move || lock(&shared.served).clone()
    }

    /// The same, for the addresses with a given ending. It is cheap enough for each traced call.
    pub fn served_with_ending(&self) -> impl Fn(&str) -> Vec<String> + Send + Sync + use<> {
        let shared = self.shared.clone();
        move |ending| lock(&shared.served).iter().filter(|address| address.ends_with(ending)).cloned().collect()
    }

    /// What has been asked for so far was for the cell's own tools, and is no dependency.
    pub fn forget_requests(&self) {
        [&self.shared.served, &self.shared.failed].into_iter().for_each(|list| lock(list).clear());
    }

    /// Every address that the package manager has asked for in vain.
    pub fn unserved(&self) -> Vec<String> {
        [&self.shared.failed, &self.shared.refused].into_iter().flat_map(|list| lock(list).clone()).collect()
    }

    pub fn is_all_served(&self) -> bool {
        lock(&self.shared.refused).is_empty()
    }

    pub fn take_refused(&self) -> Vec<String> {
        std::mem::take(&mut lock(&self.shared.refused))
    }

    /// The host whose refusal these bytes start with. Code that runs them has run a download.
    pub fn refusal_from(&self, bytes: &[u8]) -> Option<Host> {
        lock(&self.shared.names).refusal_from(bytes)
    }

    /// A plain HTTP address on loopback that stands for `url`.
    pub fn tunnel(&self, url: &str) -> Result<String> {
        let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?;
        let address = format!("http://{}/", listener.local_addr()?);
        listener.set_nonblocking(true)?;
        self.runtime.spawn(front::accept(self.shared.clone(), listener, Some(url.trim_end_matches('/').to_owned())));
        Ok(address)
    }

    /// Whether the sink answers this process at this address. Loopback is the workload's own, except
    /// that a lockfile may pin a registry there.
    pub fn answers(&self, to: IpAddr, origin: &Origin) -> bool {
        let is_local = to.is_loopback()
            || to.is_unspecified()
            || to.is_multicast()
            || to == Ipv4Addr::BROADCAST
            || to == network::OWN_ADDRESS;
        !is_local || (*origin == Origin::Manager && to.is_loopback() && lock(&self.shared.gateway).is_some())
    }

    /// Gets ready for traffic from a socket. Returns the host, if this is an attempt to reach one.
    pub fn expect(&self, from: Socket, to: SocketAddr, actor: Arc<Actor>) -> Option<Host> {
        lock(&self.shared.callers).insert(from, actor.clone());
        let transport = from.transport;
        self.listen(transport, to);
        // Connecting a datagram socket sends nothing; it is how programs learn their own address.
        let host = lock(&self.shared.names).host_at(to.ip());
        (transport == Transport::Tcp && to.ip() != RESOLVER && self.shared.attempt(&actor, &host, None)).then_some(host)
    }

    fn listen(&self, transport: Transport, at: SocketAddr) {
        let Listeners { open, tasks } = &mut *lock(&self.listeners);
        if open.len() >= MAX_LISTENERS {
            self.shared.recorder.overflow();
        } else if open.insert((transport, at)) {
            // This fails if the workload serves the address itself, or for IPv6, which has no route.
            let shared = self.shared.clone();
            let _ = match transport {
                Transport::Tcp => TcpListener::bind(at).and_then(|listener| {
                    listener
                        .set_nonblocking(true)
                        .map(|()| tasks.spawn_on(front::accept(shared, listener, None), &self.runtime))
                }),
                Transport::Udp => UdpSocket::bind(at).and_then(|socket| {
                    socket.set_nonblocking(true).map(|()| tasks.spawn_on(dns::receive(shared, socket), &self.runtime))
                }),
            };
        }
    }

    /// Reads what a finished command has sent, then frees the ports for the next one.
    pub fn settle(&self) {
        let Listeners { open, mut tasks } = std::mem::take(&mut *lock(&self.listeners));
        if open.is_empty() {
            return;
        }
        let shared = self.shared.clone();
        let (done, settled) = std::sync::mpsc::channel();
        self.runtime.spawn(async move {
            let (began, mut idle) = (Instant::now(), 0);
            // Each sleep lets the runtime take up whatever is still queued in the kernel.
            while idle < 2 && began.elapsed() < SETTLING {
                tokio::time::sleep(Duration::from_millis(1)).await;
                idle = if shared.busy.load(Ordering::Relaxed) == 0 { idle + 1 } else { 0 };
            }
            if idle < 2 {
                shared.recorder.overflow();
            }
            tasks.shutdown().await;
            done.send(())
        });
        let _ = settled.recv();
    }
}

impl Shared {
    fn caller(&self, transport: Transport, port: u16) -> Arc<Actor> {
        lock(&self.callers).at(transport, port)
    }

    /// While the gateway is open, the package manager may try any address, and a source build the mirror.
    fn may_fetch(&self, actor: &Actor, host: &Host) -> bool {
        lock(&self.gateway).is_some() && (actor.origin == Origin::Manager || host.as_str() == MIRROR_HOST)
    }

    /// Whether the policy lists an address, and it carries no decoy out.
    fn may_download(&self, url: &str) -> bool {
        let folder = format!("{url}/");
        lock(&self.downloads).iter().any(|prefix| folder.starts_with(prefix))
            && self.detector.find(url.as_bytes()).is_empty()
    }

    /// Records an attempt to reach a host, unless it is part of fetching. Says whether it did.
    fn attempt(&self, actor: &Actor, host: &Host, request: Option<Untrusted>) -> bool {
        let counts = actor.origin != Origin::Manager && !self.may_fetch(actor, host);
        if counts {
            self.recorder.record(actor, Behaviour::Network { host: host.clone(), request });
        }
        counts
    }

    fn inspect(&self, actor: &Actor, host: &Host, bytes: &[u8]) {
        let decoys = self.detector.find(bytes);
        if !decoys.is_empty() {
            self.recorder.record(actor, Behaviour::DecoySent { decoys, host: host.clone() });
        }
    }
}

fn remember(list: &Mutex<Vec<String>>, url: &str) {
    let mut list = lock(list);
    if list.len() < MAX_REMEMBERED {
        list.push(url.to_owned());
    }
}
