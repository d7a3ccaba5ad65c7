local process = require("spec.support.process")
local redis = require("shield.leaderboard.redis")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local eventually, must, raw = support.eventually, support.must, support.raw
local NO_DELAY = "repl-diskless-sync-delay 0"

local function await_link(replica)
  eventually(function() return raw(replica, "INFO", "replication"):find("master_link_status:up") end)
end

local function start_replica(master_port)
  local replica = testing.start({ settings = { NO_DELAY, "replicaof 127.0.0.1 " .. master_port } })
  await_link(replica)
  return replica
end

local function address(server) return server.host .. ":" .. server.port end

local function calls_of(server, command)
  return tonumber(raw(server, "INFO", "commandstats"):match("cmdstat_" .. command .. ":calls=(%d+)") or 0)
end

-- Each gives its settings, the master of board "b", two replicas of that master, and all that must be stopped.
local DEPLOYMENTS = {
  ["a single master"] = function()
    local master = testing.start({ settings = { NO_DELAY } })
    local replicas = { start_replica(master.port), start_replica(master.port) }
    local config = support.merged(master.config, { replicas = { address(replicas[1]), address(replicas[2]) } })
    return config, master, replicas, { master, replicas[1], replicas[2] }
  end,
  Sentinel = function()
    local group = testing.start_sentinel()
    local second = start_replica(group.servers[1].port)
    return group.config, group.servers[1], { group.servers[2], second }, { group, second }
  end,
  ["a Cluster"] = function()
    local group = testing.start_cluster({ masters = 2, replicas = 2 })
    local at = raw(group.servers[1], "CLUSTER", "KEYSLOT", "b") < 8192 and 1 or 2
    return group.config, group.servers[at], { group.servers[at + 2], group.servers[at + 4] }, { group }
  end,
}

local function stop_all(started)
  for _, one in ipairs(started) do
    one:stop()
  end
end

for name, start in pairs(DEPLOYMENTS) do
  describe("reads from the replicas of " .. name, function()
    local lb, master, replicas, started
    lazy_setup(function()
      local config
      config, master, replicas, started = start()
      lb = support.open(config, { read_from = "replica" })
      support.fill(lb, "b", 2000)
    end)
    lazy_teardown(function() stop_all(started) end)

    -- Reads until ten in a row have been shared equally by these servers. Every answer on the way must be right.
    local function await_readers(...)
      local servers = { ... }
      eventually(function()
        local before, is_shared = {}, true
        for at, server in ipairs(servers) do
          before[at] = calls_of(server, "zrevrank")
        end
        for _ = 1, 10 do
          assert.is_true(({ [0] = true, [1991] = true })[must(lb:get_rank("b", "p10"))])
        end
        for at, server in ipairs(servers) do
          is_shared = is_shared and calls_of(server, "zrevrank") - before[at] == 10 / #servers
        end
        return is_shared and must(lb:get_rank("b", "p10")) == 1991
      end)
    end

    it("are spread over them, and agree with the master on every kind of board", function()
      await_readers(replicas[1], replicas[2])
      must(lb:create_board("many", { shards = 8, tiebreak = "earliest" }))
      support.fill(lb, "many", 100)
      eventually(function()
        local before = calls_of(master, "zlexcount")
        return must(lb:get_rank("many", "p91")) == 10 and calls_of(master, "zlexcount") == before
      end)
      assert.same({ "p91", "p90", "p89" }, support.ids(lb:around("many", "p90", 3)))
      assert.equal(1991, must(must(lb.async:get_rank("b", "p10")):wait()))
    end)

    it("leave the cached top, and a batch with a write, to the master", function()
      await_readers(replicas[1], replicas[2])
      local before = calls_of(replicas[1], "hget") + calls_of(replicas[2], "hget")
      must(lb:top_n("b", 3, { cached = true }))
      must(lb:batch({ { "set_data", "other", "p", 1 }, { "get_rank", "b", "p10" } }))
      assert.equal(before, calls_of(replicas[1], "hget") + calls_of(replicas[2], "hget"))
    end)

    it("go on while one hangs, is killed, or is loading", function()
      await_readers(replicas[1], replicas[2])
      replicas[1]:pause()
      await_readers(replicas[2])
      replicas[1]:resume()
      await_readers(replicas[1], replicas[2])
      raw(replicas[1], "SAVE")
      -- Where the server has this setting, it answers LOADING meanwhile. Otherwise it is silent.
      local interval = raw(replicas[1], "CONFIG", "GET", "loading-process-events-interval-bytes")[1]
      replicas[1]:kill()
      await_readers(replicas[2])

      local conf = replicas[1].dir .. "/redis.conf"
      local slow = "key-load-delay 300000\n" .. (interval and interval .. " 1024\n" or "")
      process.write_file(process.read_file(conf) .. "\n" .. slow, conf)
      replicas[1]:restart()
      await_readers(replicas[1], replicas[2])
    end)

    it("pass over one that has lost its master, and at worst go to the master", function()
      for at, left in ipairs({ replicas[2], master }) do
        raw(replicas[at], "CONFIG", "SET", "masterauth", "wrong")
        raw(replicas[at], "CONFIG", "SET", "masteruser", "nobody")
        raw(replicas[at], "CLIENT", "KILL", "TYPE", "master")
        await_readers(left)
      end
      for _, replica in ipairs(replicas) do
        raw(replica, "CONFIG", "SET", "masteruser", "")
        raw(replica, "CONFIG", "SET", "masterauth", "")
      end
      await_readers(replicas[1], replicas[2])
    end)

    it("go on when one is promoted", function()
      if name == "a Cluster" then
        raw(replicas[1], "CLUSTER", "FAILOVER")
        await_readers(master, replicas[2])
      else
        raw(replicas[1], "REPLICAOF", "NO", "ONE")
        await_readers(replicas[2])
      end
    end)
  end)
end

describe("a replica that lags", function()
  local master, relay, replica, lb, other
  before_each(function()
    master = testing.start({ settings = { NO_DELAY } })
    relay = process.relay(master, {})
    replica = start_replica(relay.port)
    lb = support.open(master.config, { read_from = "replica", replicas = { address(replica) } })
    other = support.open(master.config)
  end)
  after_each(function()
    relay:kill()
    stop_all({ master, replica })
  end)

  -- From here on it hears nothing, and believes that it follows its master.
  local function hold_back()
    local offset = tonumber(raw(master, "INFO", "replication"):match("master_repl_offset:(%d+)"))
    eventually(function() return raw(replica, "ROLE")[5] >= offset end)
    os.execute("kill -STOP " .. relay.pid)
  end

  local function await_use()
    support.write(other, "probe", "p", 1)
    eventually(function() return must(lb:get_rank("probe", "p")) and calls_of(replica, "zrevrank") > 0 end)
  end

  it("may miss a write, but is not read under a definition that it does not have", function()
    support.write(lb, "b", "p", 1)
    await_use()
    hold_back()
    support.write(lb, "b", "p", 2)
    -- A replica that is slow to answer is passed over for a while.
    eventually(function() return support.score(lb, "b", "p") == 1 end)
    must(lb:alter_board("b", { fields = { "score" }, sort = "asc" }))
    assert.equal(2, support.score(lb, "b", "p"))
    assert.equal("asc", support.stored_definition(other, "b").fields[1].order)
  end)

  it("is not read while it has half of a rebuilt board", function()
    support.fill(lb, "b", 3000)
    await_use()
    local is_held = false
    must(lb:alter_board("b", { shards = 2 }, {
      on_progress = function()
        if not is_held then hold_back() end
        is_held = true
      end,
    }))
    assert.equal(3000, must(lb:count("b")))
  end)

  it("goes on serving while the board is copied", function()
    support.write(lb, "b", "p", 1)
    await_use()
    local function read_on_replica()
      eventually(function() return #raw(replica, "KEYS", "*:b:*:state") == 3 end)
      eventually(function()
        local before = calls_of(master, "zrevrank")
        return must(lb:get_rank("b", "p")) == 1 and calls_of(master, "zrevrank") == before
      end)
    end
    must(other:alter_board("b", { shards = 2 }, { on_progress = read_on_replica }))
  end)

  it("does not bring back a board that was deleted", function()
    support.write(lb, "b", "p", 1)
    await_use()
    hold_back()
    must(lb:delete_board("b"))
    assert.same({ 0, 0 }, { must(lb:count("b")), must(lb:get_rank("b", "p")) })
    assert.is_nil(support.stored_definition(other, "b"))
  end)

  it("is not read for a snapshot that it does not have yet", function()
    must(lb:create_board("b", { snapshots = true }))
    support.write(lb, "b", "p", 1)
    must(lb:take_snapshot("b", "first"))
    await_use()
    local latest = { name = "b", snapshot = "latest" }
    eventually(function()
      local before = calls_of(master, "zcard")
      return must(lb:count(latest)) == 1 and calls_of(master, "zcard") == before
    end)
    hold_back()
    support.write(lb, "b", "q", 2)
    must(lb:take_snapshot("b", "second"))
    assert.same({ 2, 2 }, { must(lb:count(latest)), must(lb:count(latest)) })
  end)
end)

describe("a listed replica beside a sound one", function()
  local master, sound, started
  before_each(function()
    master = testing.start({ settings = { NO_DELAY } })
    sound = start_replica(master.port)
    started = { master, sound }
    support.fill(support.open(master.config), "b", 10)
  end)
  after_each(function()
    process.kill_unfinished()
    stop_all(started)
  end)

  -- Reads until the sound one, which is asked last, has been asked for its role so many times.
  local function read_for_checks(port, checks)
    local replicas = { "127.0.0.1:" .. port, address(sound) }
    local lb = support.open(master.config, { read_from = "replica", replicas = replicas })
    eventually(function()
      assert.is_true(({ [0] = true, [10] = true })[must(lb:get_rank("b", "p1"))])
      return calls_of(sound, "role") >= checks and calls_of(sound, "zrevrank") > 0
    end)
  end

  it("is passed over if it is far away", function()
    started[3] = start_replica(master.port)
    local port, checks = process.relay(started[3], { delay = 0.12 }).port, 0
    -- A check may run out of time in the greeting.
    eventually(function()
      checks = checks + 4
      read_for_checks(port, checks)
      return calls_of(started[3], "role") > 0
    end)
    assert.equal(0, calls_of(started[3], "zrevrank"))
  end)

  it("is passed over if it follows another master, which has a copy of the board", function()
    started[3] = start_replica(master.port)
    eventually(function() return raw(started[3], "DBSIZE") > 0 end)
    raw(started[3], "REPLICAOF", "NO", "ONE")
    started[4] = start_replica(started[3].port)
    support.fill(support.open(master.config), "other", 100)
    read_for_checks(started[4].port, 4)
    assert.same({ true, 0 }, { calls_of(started[4], "role") > 0, calls_of(started[4], "zrevrank") })
  end)

  it("is left alone after it has failed a read, although it answers for its role", function()
    started[3] = start_replica(master.port)
    local began = require("socket").gettime()
    read_for_checks(process.relay(started[3], { cut_after = "ZREVRANK", every_time = true }).port, 12)
    -- The pauses are of 1, 2, 4 and more seconds.
    local most = 1 + math.log(require("socket").gettime() - began + 1) / math.log(2)
    assert.is_true(calls_of(started[3], "zrevrank") > 0 and calls_of(started[3], "zrevrank") <= most)
  end)
end)

describe("the settings for replicas", function()
  for cause, config in pairs({
    ["needs replicas"] = { port = 1, read_from = "replica" },
    ["name their own"] = { cluster = { "127.0.0.1:1" }, replicas = { "127.0.0.1:2" } },
    ["host:port"] = { port = 1, replicas = { "redis://:secret@host" } },
    ["master, replica"] = { port = 1, read_from = "slave" },
  }) do
    it("are refused with the cause: " .. cause, function()
      local _, err = redis(config)
      assert.is_nil(support.fails("invalid_config", cause, false, err).message:find("secret"))
    end)
  end
end)
