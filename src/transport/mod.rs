//! Gets commands to the right Redis and their replies back, by a deadline. It knows nothing of boards.
//!
//! The redis crate builds commands. Its connections and its Cluster and Sentinel clients are
//! not used: they have no deadline for a whole call, and they re-send writes.

pub mod address;
mod background;
pub mod config;
pub mod connection;
mod discovery;
pub(crate) mod node;
mod pool;
mod promotion;
mod refusal;
mod replica_health;
mod replicas;
pub(crate) mod resp;
mod router;
mod slot_map;
mod socket;
mod sources;
mod tls;
pub(crate) mod versions;

use std::sync::Arc;
use std::time::Instant;

use self::address::Address;
use self::config::{Topology, TransportConfig};
use self::connection::{Connection, ConnectionRole, Dialer};
use self::node::{Node, SentCommands};
use self::replicas::Replicas;
use self::router::Router;
use self::tls::TlsClient;
use self::tls::certificates::Certificates;
use crate::command::{Answered, Cause, Command, Failure, ReplicaChoice};
use crate::error::{Code, Error, Result};

pub struct Transport {
    pub config: Arc<TransportConfig>,
    router: Arc<Router>,
    /// Set if reads may go to them.
    replicas: Option<Arc<Replicas>>,
}

/// Reads the certificates now, so that a wrong path is a configuration error. The settings keep a copy of them.
pub fn check(config: &TransportConfig) -> Result<()> {
    config.tls.iter().try_for_each(|tls| Certificates::read(tls).map(drop))
}

impl Transport {
    pub fn new(config: Arc<TransportConfig>) -> Result<Transport> {
        let tls = config.tls.as_ref().map(|tls| TlsClient::new(tls, &config.topology)).transpose()?;
        let dialer = Dialer {
            login: config.login.clone(),
            tls: tls.map(Arc::new),
            timeout: config.connect_timeout,
            role: if matches!(config.topology, Topology::Sentinel { .. }) {
                ConnectionRole::ConfirmedMaster
            } else {
                ConnectionRole::Any
            },
        };
        let router = Router::new(config.clone(), dialer.clone());
        let replicas = config.reads_replicas.then(|| Replicas::new(router.clone(), config.clone(), &dialer));
        Ok(Transport { config, router, replicas })
    }

    pub fn choose_replicas(&self) -> Option<ReplicaChoice> {
        self.replicas.as_ref()?.choose()
    }

    /// Sends every node its commands before waiting for any, and answers in the order given.
    pub fn exchange(&self, commands: Vec<Command>, deadline: Instant) -> Vec<Answered> {
        if let Some(only) = self.router.single_node().filter(|_| self.replicas.is_none()) {
            return self.receive(only, only.send(commands, deadline), deadline);
        }
        let mut routes = self.route(&commands, deadline);
        if routes.iter().flatten().any(|node| self.router.confirm(node, deadline)) {
            routes = self.route(&commands, deadline);
        }
        if let Some(Ok(only)) = routes.first()
            && all_lead_to(&routes, only)
        {
            return self.receive(only, only.send(commands, deadline), deadline);
        }
        let mut answers = Vec::with_capacity(commands.len());
        let mut groups: Vec<(Arc<Node>, Vec<usize>, Vec<Command>)> = Vec::new();
        for (index, (command, route)) in commands.into_iter().zip(routes).enumerate() {
            match route {
                Err(failure) => answers.push((index, (command, Err(failure)))),
                Ok(node) => match groups.iter_mut().find(|group| Arc::ptr_eq(&group.0, &node)) {
                    Some((_, indexes, commands)) => {
                        indexes.push(index);
                        commands.push(command);
                    }
                    None => groups.push((node, vec![index], vec![command])),
                },
            }
        }
        // Every caller takes connections in the same order, so that two never wait for each other's.
        groups.sort_by_key(|group| Arc::as_ptr(&group.0));
        let all_sent: Vec<_> = groups
            .iter_mut()
            .map(|(node, indexes, commands)| (&**node, &*indexes, node.send(std::mem::take(commands), deadline)))
            .collect();
        for (node, indexes, sent) in all_sent {
            answers.extend(indexes.iter().copied().zip(self.receive(node, sent, deadline)));
        }
        answers.sort_by_key(|(index, _)| *index);
        answers.into_iter().map(|(_, answer)| answer).collect()
    }

    /// For commands that were routed to this node earlier.
    pub fn exchange_with(&self, node: &Arc<Node>, commands: Vec<Command>, deadline: Instant) -> Vec<Answered> {
        if self.router.confirm(node, deadline) && !all_lead_to(&self.route(&commands, deadline), node) {
            let error = Code::ConnectionFailed.error(format!("Redis at {} is no longer the master", node.address));
            return Failure { cause: Cause::Redirected, error }.answer_all(commands);
        }
        self.receive(node, node.send(commands, deadline), deadline)
    }

    /// Whether `route` will answer without waiting.
    pub fn knows_masters(&self) -> bool {
        self.router.known_map().is_some()
    }

    pub fn find_masters(&self, deadline: Instant) -> Result<()> {
        self.router.map(deadline).map(drop)
    }

    /// The error for a call whose time ran out before `find_masters` had ended.
    pub fn masters_not_found(&self) -> Error {
        let seeds: Vec<String> = self.config.topology.seeds().iter().map(Address::to_string).collect();
        Code::ConnectionFailed.error(format!("cannot find the masters through {}: timed out", seeds.join(", ")))
    }

    /// The node for each command.
    pub fn route(&self, commands: &[Command], deadline: Instant) -> Vec<Result<Arc<Node>, Failure>> {
        let map = self.router.map(deadline);
        let owner = |command: &Command| -> Result<Arc<Node>, Error> {
            if let Some(address) = command.ask.as_deref().and_then(Address::parse) {
                return Ok(self.router.node(&address));
            }
            map.as_ref().map_err(Error::clone)?.owner(command.slot).cloned().ok_or_else(|| {
                self.router.doubt_map();
                Code::ConnectionFailed.error(format!("no node of the cluster serves slot {}", command.slot))
            })
        };
        let route = |command: &Command| {
            let node = owner(command).map_err(|error| Failure { cause: Cause::Unreachable, error })?;
            if command.writes && self.router.is_being_replaced(&node) {
                self.router.doubt_map();
                let message = format!("Redis at {} is being replaced by its replica; retry", node.address);
                return Err(Failure { cause: Cause::Unready, error: Code::QueryFailed.error(message).retryable(true) });
            }
            let Some(choice) = command.replicas else { return Ok(node) };
            self.replicas.as_ref().and_then(|replicas| replicas.stand_in(node, choice)).ok_or_else(|| Failure {
                cause: Cause::Unreachable,
                error: Code::ConnectionFailed.error("the replicas have changed"),
            })
        };
        commands.iter().map(route).collect()
    }

    /// Equal for two slots exactly when the same node is believed to serve them.
    pub fn node_id(&self, slot: u16) -> usize {
        let map = self.router.known_map();
        map.and_then(|map| map.owner(slot).map(|node| Arc::as_ptr(node) as usize)).unwrap_or(slot.into())
    }

    /// Every master and replica that the Cluster or the Sentinels know of now, or else the one server.
    pub fn members(&self, deadline: Instant) -> Result<Vec<Address>> {
        self.router.members(deadline)
    }

    /// A connection of its own to any node, for looking at the node itself.
    pub fn connect(&self, address: &Address, deadline: Instant) -> Result<Connection> {
        self.router.connect(address, deadline)
    }

    /// Open connections and those in use, over all nodes.
    pub fn usage(&self) -> (usize, usize) {
        let replicas = self.replicas.iter().flat_map(|replicas| replicas.nodes());
        let nodes = self.router.nodes().into_iter().chain(replicas);
        nodes.map(|node| node.usage()).fold((0, 0), |sum, one| (sum.0 + one.0, sum.1 + one.1))
    }

    fn receive(&self, node: &Node, sent: SentCommands, deadline: Instant) -> Vec<Answered> {
        if let Some(replicas) = self.replicas.as_ref().filter(|_| node.is_replica()) {
            let answers = sent.receive(deadline, |_, _, _| ());
            let mut causes = answers.iter().filter_map(|(_, reply)| Some(reply.as_ref().err()?.cause));
            if let Some(cause) = causes.find(|cause| *cause != Cause::Refused) {
                replicas.pass_over(node, cause);
            }
            return answers;
        }
        let mut answers = sent.receive(deadline, |command, refusal, failure| match refusal.code {
            "MOVED" | "ASK" if !matches!(self.config.topology, Topology::Cluster(_)) => {
                let message =
                    format!("{}; it is a Redis Cluster node, so list it under cluster", failure.error.message);
                *failure = Failure { cause: Cause::Refused, error: Code::QueryFailed.error(message) };
            }
            "MOVED" => match refusal.target() {
                Some(target) => self.router.follow_move(command.slot, &discovery::completed(target, &node.address)),
                None => self.router.doubt_map(),
            },
            "ASK" => {
                command.ask = refusal.target().map(|target| discovery::completed(target, &node.address).to_string());
            }
            _ => {}
        });
        let has = |cause| answers.iter().any(|(_, reply)| reply.as_ref().is_err_and(|failure| failure.cause == cause));
        let (unreachable, unanswered) = (has(Cause::Unreachable), has(Cause::Unanswered));
        if unreachable || unanswered {
            self.router.distrust(node);
        } else if node.is_suspect() {
            node.set_suspect(false);
        }
        if unreachable && Instant::now() < deadline {
            self.follow_failover(node, &mut answers, deadline);
        }
        answers
    }

    /// What a dead master was not sent can go to its successor at once, if there is one yet.
    fn follow_failover(&self, node: &Node, answers: &mut [Answered], deadline: Instant) {
        let Some(map) = self.router.renewed_map(deadline) else { return };
        for (command, reply) in answers {
            let has_moved = map.owner(command.slot).is_some_and(|owner| owner.address != node.address);
            if let Err(failure @ Failure { cause: Cause::Unreachable, .. }) = reply
                && has_moved
            {
                failure.cause = Cause::Redirected;
            }
        }
    }
}

fn all_lead_to(routes: &[Result<Arc<Node>, Failure>], node: &Arc<Node>) -> bool {
    routes.iter().all(|route| route.as_ref().is_ok_and(|routed| Arc::ptr_eq(routed, node)))
}
