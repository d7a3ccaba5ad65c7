//! The replicas that reads may go to: those that lately said that they follow a master.

use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arc_swap::ArcSwap;

use super::address::Address;
use super::background::BackgroundCheck;
use super::config::{Topology, TransportConfig};
use super::connection::{ConnectionRole, Dialer};
use super::discovery::Pairing;
use super::node::Node;
use super::replica_health::{MasterOffsets, Penalty, offset_of_replica};
use super::router::Router;
use crate::command::{Cause, ReplicaChoice};
use crate::threads::lock;

const CHECK_INTERVAL: Duration = Duration::from_millis(250);
/// After a longer pause in the calls, the master serves them until the replicas have been asked again.
const TRUSTED_FOR: Duration = Duration::from_secs(2);
const LISTING_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Replica {
    master: Address,
    node: Arc<Node>,
    penalty: Arc<Mutex<Option<Penalty>>>,
}

impl Replica {
    fn is_unpunished(&self) -> bool {
        !lock(&self.penalty).is_some_and(|penalty| penalty.holds_at(Instant::now()))
    }
}

impl PartialEq for Replica {
    fn eq(&self, other: &Replica) -> bool {
        self.master == other.master && Arc::ptr_eq(&self.node, &other.node)
    }
}

struct Usable {
    /// It changes with the list, so that a call which has begun never moves to a replica that lags more.
    list_number: u16,
    replicas: Vec<Replica>,
    checked_at: Instant,
}

pub struct Replicas {
    router: Arc<Router>,
    config: Arc<TransportConfig>,
    dialer: Dialer,
    /// All of them, and when they were listed.
    listed: Mutex<(Vec<Replica>, Option<Instant>)>,
    usable: ArcSwap<Usable>,
    /// Of a single master, whose replicas are only what the settings say.
    master_offsets: Mutex<MasterOffsets>,
    check: Arc<BackgroundCheck>,
    turns: AtomicUsize,
}

impl Replicas {
    pub fn new(router: Arc<Router>, config: Arc<TransportConfig>, dialer: &Dialer) -> Arc<Replicas> {
        let role = ConnectionRole::Replica { is_in_cluster: matches!(config.topology, Topology::Cluster(_)) };
        Arc::new(Replicas {
            router,
            config,
            dialer: Dialer { role, ..dialer.clone() },
            listed: Mutex::default(),
            usable: ArcSwap::from_pointee(Usable { list_number: 0, replicas: Vec::new(), checked_at: Instant::now() }),
            master_offsets: Mutex::default(),
            check: BackgroundCheck::new(),
            turns: AtomicUsize::new(0),
        })
    }

    /// Each call gets the next replica of each master. This never waits.
    pub fn choose(self: &Arc<Self>) -> Option<ReplicaChoice> {
        self.check.start_if_due(CHECK_INTERVAL, || {
            let replicas = self.clone();
            move || replicas.ask_each()
        });
        let usable = self.usable.load();
        let has_any = !usable.replicas.is_empty() && usable.checked_at.elapsed() < TRUSTED_FOR;
        has_any.then(|| ReplicaChoice {
            list_number: usable.list_number,
            turn: self.turns.fetch_add(1, Relaxed) as u16,
            is_in_cluster: matches!(self.config.topology, Topology::Cluster(_)),
        })
    }

    /// The node that reads for this master, which may be the master itself. `None` if the choice is out of date.
    pub fn stand_in(&self, master: Arc<Node>, choice: ReplicaChoice) -> Option<Arc<Node>> {
        let usable = Some(self.usable.load()).filter(|usable| usable.list_number == choice.list_number)?;
        let mut own = usable.replicas.iter().filter(|replica| replica.master == master.address);
        let nth = usize::from(choice.turn).checked_rem(own.clone().count());
        Some(nth.and_then(|nth| own.nth(nth)).map_or_else(|| master.clone(), |replica| replica.node.clone()))
    }

    /// Until it is next found to follow its master. If it has held the caller up, for a penalty too.
    pub fn pass_over(&self, node: &Node, cause: Cause) {
        if matches!(cause, Cause::Unanswered | Cause::Unreachable) {
            for replica in lock(&self.listed).0.iter().filter(|replica| replica.node.address == node.address) {
                let mut penalty = lock(&replica.penalty);
                *penalty = Some(Penalty::after(*penalty, Instant::now()));
            }
        }
        self.usable.rcu(|usable| {
            let others = usable.replicas.iter().filter(|replica| replica.node.address != node.address);
            usable.followed_by(others.cloned().collect(), usable.checked_at)
        });
    }

    pub fn nodes(&self) -> Vec<Arc<Node>> {
        lock(&self.listed).0.iter().map(|replica| replica.node.clone()).collect()
    }

    fn ask_each(&self) -> bool {
        let with_offset = |replica: Replica| Some((offset_of_replica(&replica.node)?, replica));
        let mut following: Vec<_> =
            self.list().into_iter().filter(Replica::is_unpunished).filter_map(with_offset).collect();
        if let Some(master) = self.router.single_node() {
            let mut offsets = lock(&self.master_offsets);
            offsets.ask(master);
            following.retain(|(offset, _)| offsets.contains(*offset));
        }
        let replicas = following.into_iter().map(|(_, replica)| replica).filter(Replica::is_unpunished);
        self.usable.rcu(|usable| usable.followed_by(replicas.clone().collect(), Instant::now()));
        true
    }

    /// If they cannot be listed anew, the last list stands.
    fn list(&self) -> Vec<Replica> {
        let (known, listed_at) = lock(&self.listed).clone();
        if listed_at.is_some_and(|at| at.elapsed() < LISTING_INTERVAL) {
            return known;
        }
        let keep_or_open = |Pairing { master, replica }| match known.iter().find(|known| known.node.address == replica)
        {
            Some(kept) => Replica { master, ..kept.clone() },
            None => {
                let node = Node::new(replica, self.dialer.clone(), self.config.pool_size).into();
                Replica { master, node, penalty: Arc::default() }
            }
        };
        let pairings = self.router.replicas(Instant::now() + LISTING_INTERVAL);
        let listed =
            pairings.map_or_else(|_| known.clone(), |pairings| pairings.into_iter().map(keep_or_open).collect());
        *lock(&self.listed) = (listed.clone(), Some(Instant::now()));
        listed
    }
}

impl Usable {
    fn followed_by(&self, replicas: Vec<Replica>, checked_at: Instant) -> Usable {
        Usable { list_number: self.list_number.wrapping_add((replicas != self.replicas).into()), replicas, checked_at }
    }
}
