local arena_run = require("spec.support.arena_run")
local event_rules = require("spec.support.event_rules")
local faults = require("spec.support.faults")
local league_run = require("spec.support.league_run")
local model_run = require("spec.support.model_run")
local process = require("spec.support.process")
local support = require("spec.support")
local teams_run = require("spec.support.teams_run")
local testing = require("shield.leaderboard.testing")

local fails, must, raw = support.fails, support.must, support.raw

-- Adds 1 to players 1, 2, 3 and so on, once each. So a lost write is a missing player, and a doubled one a score of 2.
-- A plain write is retried under a request id. A queued one has none, and only the queue's marker protects it.
local function start_writer(config, queued)
  local writer = process.start(
    [[
    local sleep, sent = require("socket").sleep, 0
    local function stopped() local ok, count = lb:count("stop") return ok and count == 1 end
    local function write(player)
      while true do
        local ok, err = lb:set_entry("b", player, { score = 1 }, { request_id = player })
        if ok then return end
        assert(err.retryable, tostring(err))
        sleep(0.01)
      end
    end
    repeat
      for player = sent + 1, sent + 10 do
        if given.queued then must(lb.async:set_entry("b", player, { score = 1 })) else write(player) end
      end
      must(lb:flush())
      sent = sent + 10
      if sent == 100 then print("writing") end
      sleep(0.002)
    until sent >= 100 and stopped()
    print(sent)]],
    { config = support.merged(config, { command_timeout_ms = 1000 }), queued = queued }
  )
  assert.equal("writing", writer:line())
  return writer
end

-- Returns the players whose write was acknowledged and is not there, and fails if any counted twice.
local function stop_writer(lb, writer)
  support.eventually(function() return lb:set_entry("stop", "now", { score = 0 }) end)
  local sent, scores, lost = tonumber(writer:finish()), {}, {}
  for first = 1, sent, 5000 do
    for _, entry in ipairs(must(lb:range("b", first, first + 4999))) do
      scores[tonumber(entry.player_id)] = entry.fields.score
    end
  end
  for player = 1, sent do
    assert.equal(1, scores[player] or 1, "the write for player " .. player .. " was doubled")
    if not scores[player] then lost[#lost + 1] = player end
  end
  return lost
end

describe("Redis Cluster", function()
  local cluster, lb
  lazy_setup(function() cluster = testing.start_cluster({ password = "pw" }) end)
  lazy_teardown(function() cluster:stop() end)
  before_each(function()
    for _, server in ipairs(cluster.servers) do
      raw(server, "FLUSHALL")
    end
    lb = support.open(cluster.config)
  end)

  for _, shards in ipairs({ 1, 7, 128 }) do
    it("answers as a sorted list would, in " .. shards .. " shards", function()
      for seed = 1, shards == 128 and 2 or 6 do
        model_run(lb, 3000 + seed, 80, { shards = shards })
      end
    end)
  end

  it("answers as a sorted list would, with snapshots, bands and ladders", function()
    for seed, fixed in ipairs({ {}, {}, { shards = 7 }, { shards = 7 }, { ladder = true }, { ladder = true } }) do
      arena_run(lb, 3100 + seed, 100, fixed)
    end
  end)

  it("answers as a sorted list would, with teams and with a league", function()
    for seed = 1, 3 do
      teams_run(lb, 3200 + seed, 100)
      league_run(lb, 3300 + seed, 150, { shards = seed })
    end
  end)

  it("answers as a sorted list would, with an event's rules", function()
    for seed = 1, 4 do
      arena_run(lb, 3400 + seed, 100, { shards = seed % 2 * 4 + 1 }, event_rules)
    end
    teams_run(lb, 3405, 100, event_rules)
    league_run(lb, 3406, 100, { shards = 3 }, event_rules)
  end)

  it("spreads shards evenly, and reads them all in one round trip", function()
    must(lb:create_board("b", { shards = 128 }))
    support.fill(lb, "b", 3000)
    for _, server in ipairs(cluster.servers) do
      assert.near(128 / 3, #raw(server, "KEYS", "*:ranks:*"), 1)
    end
    assert.equal(1, support.round_trips(lb, function() assert.equal(3000, must(lb:count("b"))) end))
    must(lb:delete_board("b"))
    for _, server in ipairs(cluster.servers) do
      assert.same({}, faults.remains({ server }))
    end
  end)

  it("says so when a node is configured as a single server", function()
    local single = support.open(cluster.servers[1].config)
    fails("lb_query_failed", "list it under cluster", single:top_n("foo", 1))
  end)

  it(
    "keeps every write, ban and tie through alter_board #processes",
    function() require("spec.support.alter_run").under_writers(lb, cluster.config) end
  )

  it("loses nothing while slots move #processes", function()
    must(lb:create_board("b", { shards = 8, operator = "add" }))
    local writer = start_writer(cluster.config)
    for round = 1, 4 do
      local from, to = cluster.servers[round % 3 + 1], cluster.servers[(round + 1) % 3 + 1]
      for _, state in ipairs(raw(from, "KEYS", "*:1:b:*:state")) do
        local slot, target = raw(from, "CLUSTER", "KEYSLOT", state), raw(to, "CLUSTER", "MYID")
        raw(to, "CLUSTER", "SETSLOT", slot, "IMPORTING", raw(from, "CLUSTER", "MYID"))
        raw(from, "CLUSTER", "SETSLOT", slot, "MIGRATING", target)
        for key in function() return raw(from, "CLUSTER", "GETKEYSINSLOT", slot, 1)[1] end do
          raw(from, "MIGRATE", to.host, to.port, "", 0, 5000, "AUTH", "pw", "KEYS", key)
          support.sleep(0.005)
        end
        faults.hand_over(cluster.servers, slot, to)
        assert.is_true(must(lb:count("b")) >= 100)
      end
    end
    assert.same({}, stop_writer(lb, writer))
  end)
end)

describe("a Cluster with a node that does not answer", function()
  local cluster, lb
  before_each(function()
    cluster = testing.start_cluster({ settings = { "cluster-node-timeout 60000" } })
    lb = support.open(cluster.config, { command_timeout_ms = 1000, queue_retry_ms = 120000 })
    must(lb:create_board("b", { shards = 12, operator = "add" }))
    support.fill(lb, "b", 300, function() return 0 end)
  end)
  after_each(function() cluster:stop() end)

  it("lands queued writes for the other nodes, however long reads wait for one that hangs", function()
    local hasty = support.open(cluster.config, { command_timeout_ms = 1000, queue_retry_ms = 100 })
    must(hasty:count("b"))
    local healthy = raw(cluster.servers[1], "HKEYS", raw(cluster.servers[1], "KEYS", "*:positions:*")[1])[1]
    cluster.servers[2]:pause()
    local writes = {}
    for n = 1, 5 do
      must(hasty.async:count("b"))
      writes[n] = must(hasty.async:set_entry("b", healthy, { score = 1 }))
    end
    for _, ticket in ipairs(writes) do
      assert.equal("updated", must(ticket:wait()).status)
    end
  end)

  for fault, code in pairs({ kill = "connection_failed", pause = "lb_query_failed" }) do
    it("fails a read rather than answer in part, after a " .. fault, function()
      cluster.servers[2][fault](cluster.servers[2])
      fails(code, tostring(cluster.servers[2].port), lb:top_n("b", 10))
      assert.is_false((lb:count("b")))
    end)

    it("does not hold up queued writes for the others, after a " .. fault, function()
      local stranded = {}
      for _, key in ipairs(raw(cluster.servers[2], "KEYS", "*:positions:*")) do
        for _, id in ipairs(raw(cluster.servers[2], "HKEYS", key)) do
          stranded[id] = true
        end
      end
      cluster.servers[2][fault](cluster.servers[2])
      for round = 1, 5 do
        local tickets = {}
        for n = 1, 300 do
          tickets["p" .. n] =
            must(lb.async:set_entry("b", "p" .. n, { score = round }, { operator = round == 3 and "set" or "add" }))
          if n % 100 == 0 then must(lb.async:get_rank("b", "p1")) end
        end
        for id, ticket in pairs(tickets) do
          if stranded[id] then
            assert.is_false(ticket:ready())
          else
            must(ticket:wait(60000))
          end
        end
      end
      if fault == "pause" then
        cluster.servers[2]:resume()
      else
        cluster.servers[2]:restart()
      end
      must(lb:flush(120000))
      assert.equal(300, must(lb:count("b", { min = 12, max = 12 })))
    end)
  end
end)

describe("a failover #processes", function()
  local function await_replica(master, replica)
    local offset = tonumber(raw(master, "INFO", "replication"):match("master_repl_offset:(%d+)"))
    support.eventually(
      function() return tonumber(raw(replica, "INFO", "replication"):match("slave_repl_offset:(%d+)")) >= offset end
    )
  end

  -- Only what had not reached the replica may be lost: none of the first 100, and none once writes go on.
  local function check(lb, writer)
    support.eventually(function() return lb:count("b") end)
    local before = must(lb:count("b"))
    support.eventually(function() return must(lb:count("b")) > before + 100 end)
    local latest = 0
    for first = 1, must(lb:count("b")), 5000 do
      for _, id in ipairs(support.ids(lb:range("b", first, first + 4999))) do
        latest = math.max(latest, tonumber(id))
      end
    end
    support.eventually(function() return must(lb:get_entry("b", latest + 100)) end)
    for _, player in ipairs(stop_writer(lb, writer)) do
      assert.is_true(player > 100 and player < latest, "the write for player " .. player .. " was lost")
    end
  end

  it("does not double a queued write that was replicated, when only its answer was lost", function()
    local master = testing.start({ settings = { "repl-diskless-sync-delay 0" } })
    local replica = testing.start({ settings = { "replicaof 127.0.0.1 " .. master.port } })
    local port_file = process.write_file(master.port)
    local relay = process.relay(master, { cut_after = "victim", port_file = port_file })
    finally(function()
      relay:kill()
      os.remove(port_file)
      master:stop()
      replica:stop()
    end)
    local lb = support.open({ port = relay.port, queue_retry_ms = 120000 })
    must(lb:create_board("b", { operator = "add" }))
    -- The write goes out on the connection that is open, and can be sent again only to the replica.
    process.write_file("", port_file)
    local ticket = must(lb.async:set_entry("b", "victim", { score = 5 }))
    support.eventually(function() return replica:cli("ZSCORE", "b", "victim") == "5" end)
    master:kill()
    raw(replica, "REPLICAOF", "NO", "ONE")
    assert.is_false(ticket:ready())
    process.write_file(replica.port, port_file)
    assert.equal(5, must(ticket:wait()).fields.score)
    assert.equal("5", raw(replica, "ZSCORE", "b", "victim"))
  end)

  for _, queued in ipairs({ false, true }) do
    local manner = queued and "queued writes" or "plain writes"

    it("on a Cluster lets " .. manner .. " go on, none counted twice", function()
      local cluster = testing.start_cluster({ replicas = 1 })
      finally(function() cluster:stop() end)
      local lb = support.open(cluster.config, { command_timeout_ms = 1000 })
      must(lb:create_board("b", { shards = 8, operator = "add" }))
      local writer = start_writer(cluster.config, queued)
      await_replica(cluster.servers[1], cluster.servers[4])
      cluster.servers[1]:kill()
      check(lb, writer)
    end)

    it("under Sentinel lets " .. manner .. " go on, none counted twice", function()
      local group = testing.start_sentinel({ password = "pw" })
      finally(function() group:stop() end)
      local lb = support.open(group.config, { command_timeout_ms = 1000 })
      must(lb:create_board("b", { operator = "add" }))
      local writer = start_writer(group.config, queued)
      await_replica(group.servers[1], group.servers[2])
      -- In a planned failover the old master stays up, and goes on taking writes for a while.
      if queued then
        group.sentinels[1]:kill()
        group.servers[1]:kill()
      else
        support.eventually(function() return group.sentinels[1]:cli("SENTINEL", "FAILOVER", "leaderboard") == "OK" end)
      end
      support.eventually(
        function()
          return group.sentinels[2]
            :cli("SENTINEL", "get-master-addr-by-name", "leaderboard")
            :find(group.servers[2].port)
        end
      )
      local promoted = support.open(group.servers[2].config)
      check(promoted, writer)
      support.eventually(function() return select(2, lb:count("b")) == must(promoted:count("b")) end)
      fails(
        "connection_failed",
        "nameless",
        support.open(group.config, { sentinel = support.merged(group.config.sentinel, { master = "nameless" }) }):ping()
      )
    end)
  end
end)
