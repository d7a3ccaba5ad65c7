//! Asks Cluster nodes or Sentinels who serves which slots.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Instant;

use redis::{Value, cmd, from_redis_value_ref};

use super::address::Address;
use super::config::Topology;
use super::connection::{Connection, ConnectionRole, Dialer, describe, without_arguments};
use super::refusal::Refusal;
use crate::error::{Code, Result, quote};
use crate::settings::unless_secret;
use crate::slot::SLOTS;

pub type Owners = Vec<(RangeInclusive<u16>, Address)>;

pub const ALL_SLOTS: RangeInclusive<u16> = 0..=SLOTS - 1;

/// What a Cluster node or a Sentinel says.
#[derive(Default)]
pub struct Deployment {
    pub owners: Owners,
    /// Every node that could be asked next time.
    pub members: Vec<Address>,
    pub replicas: Vec<Pairing>,
    pub host_names: HashMap<Address, String>,
}

#[derive(PartialEq)]
pub struct Pairing {
    pub master: Address,
    pub replica: Address,
}

pub fn ask(source: &Address, topology: &Topology, dialer: &Dialer, deadline: Instant) -> Result<Deployment> {
    let failed =
        |cause: String| Code::ConnectionFailed.error(format!("cannot find the masters through {source}: {cause}"));
    let (question, dialer) = match topology {
        Topology::Sentinel { master, login, .. } => (
            cmd("SENTINEL").arg("get-master-addr-by-name").arg(master).take(),
            &Dialer { login: login.clone(), role: ConnectionRole::Any, ..dialer.clone() },
        ),
        _ => (cmd("CLUSTER").arg("SLOTS").take(), dialer),
    };
    let reply = Connection::open(source, dialer, deadline)?.ask(&question).map_err(|cause| failed(describe(&cause)))?;
    match (reply, topology) {
        (Value::ServerError(refusal), _) => {
            let cause = format!("{} {}", refusal.code(), without_arguments(&refusal));
            Err(failed(cause).retryable(Refusal::of(&refusal).will_pass()))
        }
        (reply, Topology::Sentinel { master, .. }) => {
            match address(&reply, source) {
                Some(address) => Ok(Deployment { owners: vec![(ALL_SLOTS, address)], ..Deployment::default() }),
                None => Err(failed(format!("it does not watch a master named {}", quote(unless_secret(master))))
                    .retryable(false)),
            }
        }
        (reply, _) => slots(&reply, source).ok_or_else(|| failed("it assigns no slots".into())),
    }
}

fn slots(reply: &Value, source: &Address) -> Option<Deployment> {
    let mut layout = Deployment::default();
    for range in reply.as_sequence()? {
        let [first, last, servers @ ..] = range.as_sequence()? else { return None };
        let slot = |value| from_redis_value_ref::<u16>(value).ok().filter(|slot| ALL_SLOTS.contains(slot));
        let master = address(servers.first()?, source)?;
        layout.owners.push((slot(first)?..=slot(last)?, master.clone()));
        for server in servers {
            let Some(member) = address(server, source) else { continue };
            layout.host_names.extend(host_name(server).map(|name| (member.clone(), name)));
            layout.members.push(member.clone());
            let pairing = Pairing { master: master.clone(), replica: member };
            if pairing.replica != master && !layout.replicas.contains(&pairing) {
                layout.replicas.push(pairing);
            }
        }
    }
    (!layout.owners.is_empty()).then_some(layout)
}

/// Since Redis 7, a node's address and id are followed by further facts about it.
fn host_name(server: &Value) -> Option<String> {
    let mut facts: HashMap<String, String> = from_redis_value_ref(server.as_sequence()?.get(3)?).ok()?;
    facts.remove("hostname")
}

/// Reads a list that begins with a host and a port.
pub fn address(value: &Value, source: &Address) -> Option<Address> {
    let [host, port, ..] = value.as_sequence()? else { return None };
    let host: Option<String> = from_redis_value_ref(host).ok()?;
    Some(completed(Address::Tcp(host.unwrap_or_default(), from_redis_value_ref(port).ok()?), source))
}

/// A node that leaves a host out means the one by which it was reached.
pub fn completed(address: Address, source: &Address) -> Address {
    match (address, source) {
        (Address::Tcp(host, port), Address::Tcp(own_host, _)) if host.is_empty() => {
            Address::Tcp(own_host.clone(), port)
        }
        (address, _) => address,
    }
}
