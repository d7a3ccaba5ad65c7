schema_version: 1
id: leaderboard.redis
name: shield-leaderboard
version: VERSION
kind: leaderboard
description: Leaderboards on Redis, with periods, payouts and shards
entry: shield_plugin_get_v1
library:
  linux: bin/libshield_leaderboard_redis.so
  macos: bin/libshield_leaderboard_redis.so
  windows: bin/shield_leaderboard_redis.dll
provides:
  - interface: shield.leaderboard.v1
    capabilities: [sorted-set, multi-field]
# Its connections are not used. It is declared so that a configuration that wires it still loads.
requires:
  - { name: redis, interface: shield.redis.v1, optional: true }
lua:
  namespace: leaderboard.redis
# The plugin checks every key itself. A default `host` here would clash with `url`, `cluster` and `sentinel`.
config_schema:
  type: object
  properties:
    password: { type: string, secret: true }
    url: { type: string, secret: true }
    sentinel: { type: object, secret: true }
