-- Finding the masters, through Cluster nodes and Sentinels that are slow or silent.
local process = require("spec.support.process")
local redis = require("shield.leaderboard.redis")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local fails, must, raw = support.fails, support.must, support.raw
local DISTANT = { delay = 0.13 }

local function address(server) return "127.0.0.1:" .. server.port end

describe("a distant Cluster with a password", function()
  local cluster, relays, lb

  lazy_setup(function()
    local settings = { "cluster-node-timeout 3000" }
    cluster, relays = testing.start_cluster({ masters = 2, replicas = 1, password = "pw", settings = settings }), {}
    for index, server in ipairs(cluster.servers) do
      relays[index] = process.relay(server, DISTANT)
      local conf = server.dir .. "/redis.conf"
      process.write_file(process.read_file(conf) .. "cluster-announce-port " .. relays[index].port .. "\n", conf)
      server:restart()
    end
    for _, server in ipairs(cluster.servers) do
      support.eventually(function()
        local nodes = server:cli("CLUSTER", "NODES")
        for _, relay in ipairs(relays) do
          if not nodes:find(address(relay) .. "@", 1, true) then return false end
        end
        return server:cli("CLUSTER", "INFO"):find("cluster_state:ok")
      end)
    end
  end)

  lazy_teardown(function()
    for _, relay in ipairs(relays) do
      relay:kill()
    end
    cluster:stop()
  end)

  before_each(function()
    lb = support.open({ cluster = { address(relays[1]), address(relays[2]) }, password = "pw" })
    must(lb:ping())
  end)

  it("is followed when a slot moves", function()
    -- The second master has the slot of "a".
    local slot, target = raw(cluster.servers[1], "CLUSTER", "KEYSLOT", "a"), raw(cluster.servers[1], "CLUSTER", "MYID")
    raw(cluster.servers[1], "CLUSTER", "SETSLOT", slot, "IMPORTING", raw(cluster.servers[2], "CLUSTER", "MYID"))
    raw(cluster.servers[1], "CLUSTER", "SETSLOT", slot, "NODE", target)
    raw(cluster.servers[2], "CLUSTER", "SETSLOT", slot, "NODE", target)
    support.write(lb, "a", "p", 1)
    assert.equal("1", raw(cluster.servers[1], "ZSCORE", "a", "p"))
  end)

  it("is followed when a master is replaced", function()
    -- The first master has the slot of "b".
    cluster.servers[1]:kill()
    local heir = cluster.servers[3]
    raw(heir, "CLUSTER", "FAILOVER", "TAKEOVER")
    for index = 2, 4 do
      support.eventually(function()
        local server = cluster.servers[index]
        for _, range in ipairs(raw(server, "CLUSTER", "SLOTS")) do
          if range[3][2] == relays[1].port then return false end
        end
        return server:cli("CLUSTER", "INFO"):find("cluster_state:ok")
      end)
    end
    relays[1]:kill()
    table.remove(relays, 1)
    support.write(lb, "b", "p", 1)
    assert.equal("1", raw(heir, "ZSCORE", "b", "p"))
  end)
end)

describe("Sentinels", function()
  local group
  before_each(function() group = testing.start_sentinel({ password = "pw" }) end)
  after_each(function() group:stop() end)

  local function through(source, more)
    local sentinel = support.merged(group.config.sentinel, { nodes = { address(source) } })
    return support.open(support.merged(group.config, { sentinel = sentinel }), more)
  end

  local function fail_over()
    support.eventually(function() return group.sentinels[1]:cli("SENTINEL", "FAILOVER", "leaderboard") == "OK" end)
  end

  local function has_failed_over()
    return tonumber(raw(group.sentinels[1], "SENTINEL", "get-master-addr-by-name", "leaderboard")[2])
      == group.servers[2].port
  end

  it("that are distant and have a password are followed after a failover", function()
    local relay = process.relay(group.sentinels[1], DISTANT)
    finally(function() relay:kill() end)
    local lb = through(relay)
    must(lb:ping())
    fail_over()
    support.eventually(has_failed_over)
    group.servers[1]:kill()
    support.write(lb, "b", "p", 1)
    assert.equal("1", raw(group.servers[2], "ZSCORE", "b", "p"))
  end)

  it("that have promoted a replica and not said so yet do not leave writes going to the old master", function()
    local lb = through(group.sentinels[1], { command_timeout_ms = 1500 })
    support.write(lb, "b", "p", 1)
    local old, new = group.servers[1], group.servers[2]
    support.eventually(function() return raw(new, "ZSCORE", "b", "p") end)
    -- Longer than the library goes without looking at the master's replicas.
    for _ = 1, 25 do
      must(lb:ping())
      support.sleep(0.02)
    end
    for _, sentinel in ipairs(group.sentinels) do
      sentinel:pause()
    end
    raw(new, "REPLICAOF", "NO", "ONE")
    local ok, err
    local gives_up_at = support.now() + 10
    repeat
      ok, err = lb:set_entry("b", "p", { score = 2 })
    until not ok or support.now() > gives_up_at
    fails("lb_query_failed", "being replaced", ok, err)
    assert.same({ true, false }, { err.retryable, err.maybe_applied })
    assert.equal(1, must(lb:count("b")))
    -- Nothing comes of this failover, so the old master is the master still.
    must(must(lb.async:set_entry("b", "p", { score = 3 })):wait())
    assert.equal("3", raw(old, "ZSCORE", "b", "p"))
  end)
end)

describe("a source of the masters that is silent", function()
  local cluster, silent
  lazy_setup(function()
    cluster, silent = testing.start_cluster({ masters = 2 }), testing.start()
    silent:pause()
  end)
  lazy_teardown(function()
    cluster:stop()
    silent:stop()
  end)

  it("does not keep a call from the next one", function()
    local seeds = { address(silent), address(cluster.servers[1]) }
    local lb = support.open({ cluster = seeds, command_timeout_ms = 60000, connect_timeout_ms = 60000 })
    must(must(lb.async:ping()):wait(10000))
  end)

  it("does not keep the queue from calls that need no master", function()
    local config = { cluster = { address(silent) }, command_timeout_ms = 20000, connect_timeout_ms = 20000 }
    local stuck = must(redis(config).async:ping())
    fails("lb_query_failed", "still queued", stuck:wait(100))
    local yielding = redis(config):yielding(coroutine.yield)
    fails("io_failed", "absent", support.drive(function() return yielding:import_board(silent.dir .. "/absent") end))
    assert.is_false(stuck:ready())
    silent:kill()
    fails("connection_failed", tostring(silent.port), stuck:wait())
  end)
end)
