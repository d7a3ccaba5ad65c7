-- Redis 6.2 wraps whatever a script's command is refused with in an error of its own. Later versions do not.
local process = require("spec.support.process")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local fails, must, raw, score = support.fails, support.must, support.raw, support.score

describe("one address that moves to a new master, while the old one keeps its clients", function()
  local old, new, port_file, relay, lb

  before_each(function()
    old = testing.start({ settings = { "repl-diskless-sync-delay 0" } })
    new = testing.start({ settings = { "repl-diskless-sync-delay 0", "replicaof 127.0.0.1 " .. old.port } })
    port_file = process.write_file(old.port)
    relay = process.relay(old, { port_file = port_file })
    lb = support.open({ port = relay.port })
    must(lb:create_board("b", { operator = "add" }))
    support.write(lb, "b", "p", 1)
    support.eventually(function() return raw(new, "ZSCORE", "b", "p") end)
    raw(new, "REPLICAOF", "NO", "ONE")
    raw(old, "REPLICAOF", new.host, new.port)
    support.eventually(function() return old:cli("INFO", "replication"):find("master_link_status:up") end)
  end)

  after_each(function()
    relay:kill()
    os.remove(port_file)
    old:stop()
    new:stop()
  end)

  it("takes the next plain write there", function()
    process.write_file(new.port, port_file)
    support.write(lb, "b", "p", 1)
    assert.equal("2", raw(new, "ZSCORE", "b", "p"))
  end)

  it("invites a retry until the address has moved, and keeps queued writes for then", function()
    local err = fails("lb_query_failed", "READONLY", lb:set_entry("b", "p", { score = 100 }))
    assert.same({ true, false }, { err.retryable, err.maybe_applied })
    raw(old, "CONFIG", "RESETSTAT")
    local ticket = must(lb.async:set_entry("b", "p", { score = 1 }))
    support.eventually(function() return raw(old, "INFO", "commandstats"):find("evalsha") end)
    process.write_file(new.port, port_file)
    must(ticket:wait())
    assert.equal("2", raw(new, "ZSCORE", "b", "p"))
  end)
end)

describe("an error inside a script", function()
  local lb, server
  support.with_redis(function(...)
    lb, server = ...
  end)

  it("reads the same on every version", function()
    support.write(lb, "b", "p", 1)
    raw(server, "SET", "b", "junk")
    fails(
      "lb_query_failed",
      { "command: WRONGTYPE", "other than a leaderboard" },
      lb:set_entry("b", "p", { score = 0 })
    )
  end)

  it("is not said to have changed anything when Redis refused the first write", function()
    support.write(lb, "b", "p", 1)
    raw(server, "CONFIG", "SET", "maxmemory", 1)
    finally(function() raw(server, "CONFIG", "SET", "maxmemory", 0) end)
    local err = fails("lb_query_failed", "command: OOM", lb:set_entry("b", "p", { score = 2 }))
    assert.not_matches("may have", err.message)
  end)

  it("is never sent again when the script may have written", function()
    must(lb:create_board("b", { operator = "add" }))
    must(lb:set_entry("b", "p", { score = 1 }, { data = "Ada" }))
    raw(server, "SET", raw(server, "KEYS", "*:data:*")[1], "junk")
    local ticket = must(lb.async:set_entry("b", "p", { score = 1 }, { data = "Bo" }))
    assert.is_false(fails("lb_query_failed", "may have written", ticket:wait()).retryable)
    assert.equal("2", raw(server, "ZSCORE", "b", "p"))
    raw(server, "DEL", raw(server, "KEYS", "*:data:*")[1])
    assert.equal(2, score(lb, "b", "p"))
  end)
end)
