//! Notices a planned Sentinel failover before the Sentinels announce it.
//!
//! A Sentinel promotes a replica, and names it as the master only about a second later. All that the old master
//! takes in that time is lost. But it shows at once that a replica has left, and that replica says what it is now.

use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use arc_swap::ArcSwapOption;
use redis::{Value, cmd};

use super::address::Address;
use super::connection::{Connection, ConnectionRole, Dialer};
use super::discovery;
use crate::threads::lock;

/// If the Sentinels have named no other master by then, somebody detached the replica for another reason.
const LONGEST_ANNOUNCEMENT: Duration = Duration::from_secs(3);
const ROLE_TIMEOUT: Duration = Duration::from_secs(1);

pub struct PromotionWatch {
    dialer: Dialer,
    watched: Mutex<Option<Master>>,
    /// A master whose replica was promoted, and when that was seen.
    replaced: ArcSwapOption<(Address, Instant)>,
}

struct Master {
    address: Address,
    connection: Option<Connection>,
    replicas: Vec<Address>,
}

impl PromotionWatch {
    pub fn new(dialer: &Dialer) -> PromotionWatch {
        let dialer = Dialer { role: ConnectionRole::Any, ..dialer.clone() };
        PromotionWatch { dialer, watched: Mutex::default(), replaced: ArcSwapOption::empty() }
    }

    pub fn is_being_replaced(&self, master: &Address) -> bool {
        let replaced = self.replaced.load();
        replaced.as_deref().is_some_and(|(address, since)| address == master && since.elapsed() < LONGEST_ANNOUNCEMENT)
    }

    /// Compares the master's replicas with those that it had last time. False if it did not list them.
    pub fn check(&self, address: &Address) -> bool {
        let mut watched = lock(&self.watched);
        watched.take_if(|master| master.address != *address);
        let master = watched.get_or_insert(Master { address: address.clone(), connection: None, replicas: Vec::new() });
        let Some(replicas) = self.replicas_of(address, &mut master.connection) else { return false };
        let mut departed = master.replicas.iter().filter(|replica| !replicas.contains(replica));
        // Only a master lists replicas.
        if departed.any(|replica| self.replicas_of(replica, &mut None).is_some()) {
            self.replaced.store(Some(Arc::new((address.clone(), Instant::now()))));
        }
        master.replicas = replicas;
        true
    }

    /// `None` if the server is not a master, or does not answer. The connection is kept only if it does.
    pub fn replicas_of(&self, address: &Address, kept: &mut Option<Connection>) -> Option<Vec<Address>> {
        let deadline = Instant::now() + ROLE_TIMEOUT;
        let mut connection = match kept.take().filter(Connection::is_alive) {
            Some(connection) => connection,
            None => Connection::open(address, &self.dialer, deadline).ok()?,
        };
        connection.set_deadline(deadline);
        let role = connection.ask(&cmd("ROLE")).ok()?;
        *kept = Some(connection);
        match role.as_sequence()? {
            [Value::BulkString(name), _offset, Value::Array(replicas)] if name == b"master" => {
                Some(replicas.iter().filter_map(|replica| discovery::address(replica, address)).collect())
            }
            _ => None,
        }
    }
}
