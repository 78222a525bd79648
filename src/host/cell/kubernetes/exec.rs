//! A cell's stream, over an exec in its pod.

use std::time::{Duration, Instant};

use kube::api::AttachParams;
use tokio::sync::oneshot;
use tokio::task::JoinSet;

use super::cluster::Cluster;
use super::{CONNECT, PAUSES, manifest, status};
use crate::common::wire;
use crate::host::cell::container::HANDS_IN_IMAGE;
use crate::host::cell::handle::StderrHead;
use crate::host::cell::{CellHandle, Stream, Unready};

/// One task of kube's serves both directions, so a full pipe in one would stall the other. This holds all that the
/// hands send while the brain is busy writing.
const PIPE_BYTES: usize = 4 * wire::CHUNK;
/// How long a node takes to report a pod's end.
const STATUS_DELAY: Duration = Duration::from_secs(8);

/// How an exec came to its end.
enum Ending {
    /// The node said that its process has ended.
    Exited,
    Disconnected,
}

pub async fn connect(cluster: &Cluster, name: &str) -> Result<Stream, Unready> {
    let pipes = AttachParams::default().container(manifest::CELL).stdin(true);
    let pipes = pipes.max_stdin_buf_size(wire::CHUNK).max_stdout_buf_size(PIPE_BYTES);
    let mut process = match cluster.exec(name, [HANDS_IN_IMAGE, CONNECT], &pipes).await {
        Ok(process) => process,
        Err(unready) if status::taken_away(cluster.pod(name).await?.as_ref()).is_some() => {
            return Err(unready.passing());
        }
        Err(unready) => return Err(unready),
    };
    let (Some(mut stdin), Some(mut stdout), Some(stderr), Some(exit)) =
        (process.stdin(), process.stdout(), process.stderr(), process.take_status())
    else {
        return Err(Unready::new("the exec has no pipes"));
    };

    // kube's writer would block for ever once the process has ended. A write to this pipe fails then.
    let (ours, theirs) = tokio::io::duplex(wire::CHUNK);
    let (words, (ended, ending)) = (StderrHead::default(), oneshot::channel());
    let listening = words.clone().listen(stderr);
    // Dropping the set closes the connection, and with it the input of the hands.
    let mut relay = JoinSet::new();
    relay.spawn(async move {
        let (mut from_brain, mut to_brain) = tokio::io::split(theirs);
        tokio::select! {
            _ = tokio::io::copy(&mut from_brain, &mut stdin) => {}
            _ = async { tokio::join!(tokio::io::copy(&mut stdout, &mut to_brain), listening) } => {
                let _ = ended.send(if exit.await.is_some() { Ending::Exited } else { Ending::Disconnected });
            }
        }
        drop(process);
    });

    let inquest = inquest(cluster.clone(), name.to_owned(), ending);
    let (cluster, name) = (cluster.clone(), name.to_owned());
    let handle = CellHandle::new(words, async move {
        drop(relay);
        cluster.remove(&name).await;
    });
    let (reader, writer) = tokio::io::split(ours);
    Ok(Stream { reader: Box::new(reader), writer: Box::new(writer), handle: handle.with_inquest(inquest) })
}

/// What the cluster did, if that is why the stream has failed.
async fn inquest(cluster: Cluster, name: String, mut ending: oneshot::Receiver<Ending>) -> Option<&'static str> {
    // A stream that still stands has failed by what the cell sent.
    let ending = ending.try_recv().ok()?;
    let began = Instant::now();
    loop {
        let pod = cluster.pod(&name).await;
        if let Some(why) = pod.as_ref().ok().and_then(|pod| status::taken_away(pod.as_ref())) {
            return Some(why);
        }
        match (&ending, pod) {
            (Ending::Disconnected, _) => return Some("the connection to the pod broke"),
            (_, Ok(Some(pod))) if !status::has_ended(&pod) && began.elapsed() < STATUS_DELAY => {
                tokio::time::sleep(PAUSES.0).await;
            }
            _ => return None,
        }
    }
}
