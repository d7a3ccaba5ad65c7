//! Commands that show whether the user has the library's rights. Each changes nothing, or is refused for its arguments.

use leaderboard::transport::config::{Topology, TransportConfig};

/// No board has it.
const KEY: &str = "__slb:doctor";

#[rustfmt::skip]
const READS: &[&str] = &[
    "GET K", "TYPE K", "EXISTS K", "PTTL K", "HGET K f", "HMGET K f", "HGETALL K", "HEXISTS K f", "HLEN K", "HKEYS K",
    "HSCAN K 0", "HRANDFIELD K", "SISMEMBER K m", "SSCAN K 0", "ZCARD K", "ZCOUNT K 0 0", "ZLEXCOUNT K - +",
    "ZSCORE K m", "ZMSCORE K m", "ZRANK K m", "ZREVRANK K m", "ZRANGE K 0 0", "ZREVRANGE K 0 0", "ZRANGEBYSCORE K 0 0",
    "ZRANGEBYLEX K - +", "ZREVRANGEBYLEX K + -", "ZREVRANGEBYSCORE K 0 0", "ZSCAN K 0", "SCARD K",
];
#[rustfmt::skip]
const WRITES: &[&str] = &[
    "SET K v XX", "DEL K", "UNLINK K", "RENAME K K", "PERSIST K", "PEXPIRE K 1", "EXPIRE K 1", "HSET K f v odd",
    "HINCRBY K f x", "HDEL K f", "SREM K m", "ZADD K XX 0 m", "ZREM K m", "ZREMRANGEBYRANK K 0 0", "ZREMRANGEBYLEX K - +",
];

/// Each right as `ACL SETUSER` spells it, with the words of its commands.
pub fn probes(config: &TransportConfig) -> Vec<(&'static str, Vec<Vec<&'static str>>)> {
    let mut rights: Vec<(_, &[&str])> = vec![
        ("+@read", READS),
        ("+@write", WRITES),
        ("+evalsha", &["EVALSHA none 0"]),
        ("+script|load", &["SCRIPT LOAD return"]),
        ("+time", &["TIME"]),
        ("+ping", &["PING"]),
    ];
    if config.reads_replicas || matches!(config.topology, Topology::Sentinel { .. }) {
        rights.push(("+role", &["ROLE"]));
    }
    match config.topology {
        Topology::Single(_) | Topology::Sentinel { .. } => {}
        Topology::Cluster(_) => {
            rights.extend([
                ("+cluster|slots", &["CLUSTER SLOTS"][..]),
                ("+asking", &["ASKING"]),
                ("+wait", &["WAIT 0 1"]),
            ]);
            rights.extend(config.reads_replicas.then_some(("+readonly", &["READONLY"][..])));
        }
    }
    let words = |command: &&'static str| command.split(' ').map(|word| if word == "K" { KEY } else { word }).collect();
    rights.into_iter().map(|(right, commands)| (right, commands.iter().map(words).collect())).collect()
}
