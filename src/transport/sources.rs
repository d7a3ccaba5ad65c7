//! The Cluster nodes or Sentinels that can say where the masters are, and the order in which to ask them.

use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};

use super::address::Address;
use super::config::{Topology, TransportConfig};
use super::connection::Dialer;
use super::discovery::{self, Deployment};
use crate::error::{Code, Result};
use crate::threads::{self, lock, no_thread};

/// After this long the next source is asked as well. A slow one keeps its chance, and a silent one costs no more.
const ASK_NEXT_AFTER: Duration = Duration::from_millis(200);

pub struct Sources {
    config: Arc<TransportConfig>,
    dialer: Dialer,
    /// The last to answer comes first, and those that failed most recently last.
    order: Mutex<Vec<Address>>,
}

impl Sources {
    pub fn new(config: Arc<TransportConfig>, dialer: Dialer) -> Sources {
        Sources { order: Mutex::new(config.topology.seeds().to_vec()), config, dialer }
    }

    pub fn ask_first(&self, address: &Address) {
        lock(&self.order).sort_by_key(|source| source != address);
    }

    pub fn ask_last(&self, address: &Address) {
        lock(&self.order).sort_by_key(|source| source == address);
    }

    /// The first good answer. Questions that are still out then end on their own threads, by the deadline.
    pub fn ask(&self, deadline: Instant) -> Result<Deployment> {
        let mut unasked = lock(&self.order).clone().into_iter();
        let interval = ASK_NEXT_AFTER.min(deadline.saturating_duration_since(Instant::now()) / 3);
        let (sender, answers) = mpsc::channel();
        let mut sender = Some(sender);
        let mut failure = Code::ConnectionFailed.error("no node to ask for the masters");
        loop {
            match (unasked.next(), &sender) {
                (Some(source), Some(sender)) => self.start_asking(source, deadline, sender.clone())?,
                _ => sender = None,
            }
            let answer = match answers.recv_timeout(interval) {
                Ok(answer) => answer,
                Err(mpsc::RecvTimeoutError::Timeout) => continue,
                Err(mpsc::RecvTimeoutError::Disconnected) => return Err(failure),
            };
            match answer {
                (source, Ok(layout)) => {
                    self.learn(&layout.members);
                    self.ask_first(&source);
                    return Ok(layout);
                }
                (source, Err(error)) => {
                    self.ask_last(&source);
                    // A wrong password says more than a node that happens to be down.
                    if failure.retryable {
                        failure = error;
                    }
                }
            }
        }
    }

    fn start_asking(
        &self,
        source: Address,
        deadline: Instant,
        answers: mpsc::Sender<(Address, Result<Deployment>)>,
    ) -> Result<()> {
        let (config, dialer) = (self.config.clone(), self.dialer.clone());
        let ask = move || {
            let answer = discovery::ask(&source, &config.topology, &dialer, deadline);
            answers.send((source, answer)).ok();
        };
        threads::spawn("slb-discovery", ask).map(drop).map_err(|cause| no_thread(Code::ConnectionFailed, &cause))
    }

    fn learn(&self, members: &[Address]) {
        let Topology::Cluster(seeds) = &self.config.topology else { return };
        let mut order = lock(&self.order);
        order.retain(|source| seeds.contains(source) || members.contains(source));
        for member in members {
            if !order.contains(member) {
                order.push(member.clone());
            }
        }
    }
}
