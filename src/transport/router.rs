//! Finds the node for each slot, on a single server, under Sentinel or on a Cluster, and keeps that knowledge fresh.

use std::collections::{HashMap, HashSet};
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;

use super::address::Address;
use super::background::BackgroundCheck;
use super::config::{Topology, TransportConfig};
use super::connection::{Connection, ConnectionRole, Dialer};
use super::discovery::{ALL_SLOTS, Deployment, Owners, Pairing};
use super::node::Node;
use super::promotion::PromotionWatch;
use super::slot_map::SlotMap;
use super::sources::Sources;
use crate::error::Result;
use crate::threads::lock;

/// A dead node fails every call, and must not turn each into a question to the others.
const DOUBTED_FOR: Duration = Duration::from_millis(50);
/// After a planned failover the old master takes writes for some seconds more, and says nothing.
const SENTINEL_TRUSTED_FOR: Duration = Duration::from_millis(500);
/// Under steady writes, this is about how many are lost in a planned failover.
const REPLICAS_TRUSTED_FOR: Duration = Duration::from_millis(100);

pub struct Router {
    config: Arc<TransportConfig>,
    dialer: Dialer,
    nodes: Mutex<HashMap<Address, Arc<Node>>>,
    /// Set if there is one server, which never changes.
    single: Option<Arc<Node>>,
    sources: Sources,
    map: ArcSwapOption<SlotMap>,
    doubted: AtomicBool,
    renewal: Arc<BackgroundCheck>,
    promotions: PromotionWatch,
    replica_check: Arc<BackgroundCheck>,
}

impl Router {
    pub fn new(config: Arc<TransportConfig>, dialer: Dialer) -> Arc<Router> {
        let mut router = Router {
            single: None,
            sources: Sources::new(config.clone(), dialer.clone()),
            promotions: PromotionWatch::new(&dialer),
            config,
            dialer,
            nodes: Mutex::default(),
            map: ArcSwapOption::empty(),
            doubted: AtomicBool::new(false),
            renewal: BackgroundCheck::new(),
            replica_check: BackgroundCheck::new(),
        };
        if let Topology::Single(address) = &router.config.topology {
            router.single = router.install(vec![(ALL_SLOTS, address.clone())]).owner(0).cloned();
        }
        router.into()
    }

    pub fn single_node(&self) -> Option<&Arc<Node>> {
        self.single.as_ref()
    }

    pub fn known_map(&self) -> Option<Arc<SlotMap>> {
        self.map.load_full()
    }

    /// The map. This waits only while there is none; one that is due is renewed in the background.
    pub fn map(self: &Arc<Self>, deadline: Instant) -> Result<Arc<SlotMap>> {
        let map = match self.known_map() {
            Some(map) => map,
            None => {
                let started = Instant::now();
                self.fetch(deadline).inspect(|_| self.renewal.note_success(started.elapsed()))?
            }
        };
        match self.config.topology {
            Topology::Single(_) => {}
            Topology::Cluster(_) if self.doubted.load(Relaxed) => self.renew(DOUBTED_FOR),
            Topology::Cluster(_) => {}
            Topology::Sentinel { .. } => {
                self.renew(if self.doubted.load(Relaxed) { DOUBTED_FOR } else { SENTINEL_TRUSTED_FOR });
                self.check_replicas(&map);
            }
        }
        Ok(map)
    }

    /// The map for a call that cannot go on with the one that it had, and so may wait until its deadline.
    pub fn renewed_map(self: &Arc<Self>, deadline: Instant) -> Option<Arc<SlotMap>> {
        self.map(deadline).ok()?;
        self.renewal.wait(deadline);
        self.known_map()
    }

    /// Waits a little for the checks in progress, if this node may no longer be a master. True if it waited.
    pub fn confirm(&self, node: &Node, deadline: Instant) -> bool {
        match self.config.topology {
            _ if node.is_replica() => false,
            Topology::Single(_) => false,
            Topology::Cluster(_) => node.is_suspect() && self.renewal.wait_briefly(deadline),
            Topology::Sentinel { .. } => {
                let needs_map = node.is_suspect() || self.renewal.is_catching_up();
                let waited_for_map = needs_map && self.renewal.wait_briefly(deadline);
                let waited_for_replicas =
                    self.replica_check.is_catching_up() && self.replica_check.wait_briefly(deadline);
                waited_for_map || waited_for_replicas
            }
        }
    }

    /// Whether what is written to this node now would be lost.
    pub fn is_being_replaced(&self, node: &Node) -> bool {
        matches!(self.config.topology, Topology::Sentinel { .. }) && self.promotions.is_being_replaced(&node.address)
    }

    pub fn doubt_map(&self) {
        self.doubted.store(true, Relaxed);
    }

    pub fn distrust(&self, node: &Node) {
        node.set_suspect(true);
        self.doubt_map();
        self.sources.ask_last(&node.address);
    }

    /// Takes a node's word for where one slot has gone. Others may have gone with it, so the map is renewed too.
    pub fn follow_move(&self, slot: u16, target: &Address) {
        // A pipeline brings the same news once for each of its commands.
        if self.known_map().is_some_and(|map| map.owner(slot).is_some_and(|owner| owner.address == *target)) {
            return;
        }
        let is_new = !lock(&self.nodes).contains_key(target);
        let node = self.node(target);
        // Its certificate may have a host name that only the renewed map will tell.
        if is_new && self.dialer.tls.is_some() {
            node.set_suspect(true);
        }
        self.map.rcu(|map| map.as_ref().map(|map| Arc::new(map.with_owner(slot, &node))));
        self.sources.ask_first(target);
        self.doubt_map();
    }

    pub fn node(&self, address: &Address) -> Arc<Node> {
        let open = || Node::new(address.clone(), self.dialer.clone(), self.config.pool_size);
        lock(&self.nodes).entry(address.clone()).or_insert_with(|| Arc::new(open())).clone()
    }

    pub fn nodes(&self) -> Vec<Arc<Node>> {
        lock(&self.nodes).values().cloned().collect()
    }

    pub fn members(&self, deadline: Instant) -> Result<Vec<Address>> {
        let Deployment { owners, replicas, .. } = self.whole_layout(deadline)?;
        let (masters, mut seen) = (owners.into_iter().map(|(_, master)| master), HashSet::new());
        let members = masters.chain(replicas.into_iter().map(|pairing| pairing.replica));
        Ok(members.filter(|member| seen.insert(member.clone())).collect())
    }

    pub fn replicas(&self, deadline: Instant) -> Result<Vec<Pairing>> {
        Ok(self.whole_layout(deadline)?.replicas)
    }

    /// With the replicas, which only a Cluster gives unasked.
    fn whole_layout(&self, deadline: Instant) -> Result<Deployment> {
        let (master, replicas) = match &self.config.topology {
            Topology::Cluster(_) => return self.ask_sources(deadline),
            Topology::Single(master) => (master.clone(), self.config.replicas.clone()),
            Topology::Sentinel { .. } => {
                let (_, master) = self.ask_sources(deadline)?.owners.remove(0);
                let replicas = self.promotions.replicas_of(&master, &mut None).unwrap_or_default();
                (master, replicas)
            }
        };
        let replicas = replicas.into_iter().map(|replica| Pairing { master: master.clone(), replica }).collect();
        Ok(Deployment { owners: vec![(ALL_SLOTS, master)], replicas, ..Deployment::default() })
    }

    pub fn connect(&self, address: &Address, deadline: Instant) -> Result<Connection> {
        Connection::open(address, &Dialer { role: ConnectionRole::Any, ..self.dialer.clone() }, deadline)
    }

    fn renew(self: &Arc<Self>, interval: Duration) {
        self.renewal.start_if_due(interval, || {
            self.doubted.store(false, Relaxed);
            let deadline = Instant::now() + self.config.connect_timeout.max(self.config.command_timeout);
            let router = self.clone();
            move || router.fetch(deadline).inspect_err(|_| router.doubt_map()).is_ok()
        });
    }

    fn check_replicas(self: &Arc<Self>, map: &SlotMap) {
        let Some(master) = map.owner(0) else { return };
        self.replica_check.start_if_due(REPLICAS_TRUSTED_FOR, || {
            let (router, address) = (self.clone(), master.address.clone());
            move || router.promotions.check(&address)
        });
    }

    fn fetch(&self, deadline: Instant) -> Result<Arc<SlotMap>> {
        Ok(self.install(self.ask_sources(deadline)?.owners))
    }

    fn ask_sources(&self, deadline: Instant) -> Result<Deployment> {
        let mut layout = self.sources.ask(deadline)?;
        if let Some(tls) = &self.dialer.tls {
            tls.learn_host_names(std::mem::take(&mut layout.host_names));
        }
        Ok(layout)
    }

    fn install(&self, owners: Owners) -> Arc<SlotMap> {
        lock(&self.nodes).retain(|address, _| owners.iter().any(|(_, owner)| owner == address));
        let owners = owners.into_iter().map(|(slots, address)| (slots, self.node(&address))).collect();
        let map = Arc::new(SlotMap::new(owners));
        self.map.store(Some(map.clone()));
        map
    }
}
