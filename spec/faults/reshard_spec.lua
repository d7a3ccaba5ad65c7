-- Reads from replicas while redis-cli moves slots.
local faults = require("spec.support.faults")
local stepped = require("spec.support.stepped")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local eventually, must, raw = support.eventually, support.must, support.raw

describe("reads from the replicas of a Cluster #processes", function()
  local cluster, lb
  local answered = 0
  local BOARDS = { ["{06S}packed"] = {}, ["{06S}sharded"] = { shards = 2, profiles = true } }
  lazy_setup(function()
    cluster = testing.start_cluster({ masters = 2, replicas = 1 })
    lb = support.open(cluster.config)
    -- Their first shards are in slot 0, which a reshard takes first. It moves one key at a time.
    for name, definition in pairs(BOARDS) do
      must(lb:create_board(name, definition))
      for scope = 1, 12 do
        support.fill(lb, { name = name, scope = scope }, 100, nil, nil, { data = "d" })
      end
    end
    lb = support.open(cluster.config, { read_from = "replica", command_timeout_ms = 100 })
  end)
  lazy_teardown(function() cluster:stop() end)

  -- Redis runs no script whose keys are on two nodes, and this reshard stands still.
  local function check(expected, ok, result)
    if not ok then return assert.is_true(result.retryable, tostring(result)) end
    answered = answered + 1
    assert.same(expected, result)
  end

  local function read_everything()
    for name in pairs(BOARDS) do
      for scope = 1, 12 do
        local board = { name = name, scope = scope }
        check(100, lb:get_rank(board, "p1"))
        check({ player_id = "p1", rank = 100, fields = { score = 1 }, data = "d" }, lb:get_entry(board, "p1"))
      end
    end
  end

  local function reads_on(servers)
    local count = 0
    for _, server in ipairs(servers) do
      count = count + (raw(server, "INFO", "commandstats"):match("cmdstat_zrevrank:calls=(%d+)") or 0)
    end
    return count
  end

  local function await_reads_on_replicas()
    eventually(function()
      local masters = faults.masters(cluster.servers)
      local before = reads_on(masters)
      read_everything()
      return reads_on(masters) == before
    end)
  end

  it("are right while redis-cli reshards it", function()
    await_reads_on_replicas()
    local from, to = cluster.servers[1], cluster.servers[2]
    local reshard = stepped.command(table.concat({
      "redis-cli --cluster reshard 127.0.0.1:" .. from.port,
      "--cluster-from " .. raw(from, "CLUSTER", "MYID"),
      "--cluster-to " .. raw(to, "CLUSTER", "MYID"),
      "--cluster-slots 1 --cluster-pipeline 1 --cluster-yes",
    }, " "))
    local function keys_left() return raw(from, "CLUSTER", "COUNTKEYSINSLOT", 0) end
    local total = keys_left()
    assert.is_true(total > 50)
    for fifths = 4, 0, -1 do
      reshard:run_until(function() return keys_left() <= total * fifths / 5 end)
      answered = 0
      read_everything()
      assert.is_true(answered > 0)
    end
    reshard:run_to(math.huge)
    reshard.process:wait()
    await_reads_on_replicas()
  end)
end)
