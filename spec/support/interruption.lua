-- Runs one of `jobs.lua` in another process, stalls it before a request, causes a fault, and checks the result.
local assert = require("luassert")
local faults = require("spec.support.faults")
local process = require("spec.support.process")
local redis = require("shield.leaderboard.redis")
local stepped = require("spec.support.stepped")
local stored = require("spec.support.stored")
local support = require("spec.support")
local testing = require("shield.leaderboard.testing")

local raw = support.raw
local interruption = { kinds = {} }
local kinds = interruption.kinds

local function single(options)
  local server = testing.start(options)
  return { servers = { server }, config = server.config, stop = function() server:stop() end }
end

-- Each `cause` takes the stalled job through the fault, and returns whether the job returned true. `plan.at` is how
-- many requests go before the fault, and `plan.since` how many of them Redis keeps if it goes back.

kinds["the process is killed"] = {
  start = single,
  cause = function(_, job, plan)
    job:run_to(plan.at)
    job:kill()
    return false
  end,
}

kinds["Redis restarts from an earlier snapshot"] = {
  start = single,
  loses_writes = true,
  cause = function(world, job, plan)
    job:run_to(plan.since)
    raw(world.servers[1], "SAVE")
    if job:run_to(plan.at) then world.servers[1]:restart() end
    return (job:finish())
  end,
}

kinds["a replica that lags takes over"] = {
  start = function()
    -- The replicas retry their masters at every tick of their clocks.
    return testing.start_cluster({ masters = 2, replicas = 1, settings = { "cluster-node-timeout 60000", "hz 100" } })
  end,
  loses_writes = true,
  -- A wait for the replicas begins with CLUSTER SLOTS.
  delicate = "cluster[|slot]*",
  cause = function(world, job, plan)
    local replicas = {}
    for _, server in ipairs(world.servers) do
      if not faults.is_master(server) then
        faults.await_catching_up(world.servers, server)
        faults.await_listing(world.servers, server)
        replicas[#replicas + 1] = server
      end
    end
    local replica = replicas[plan.variant]
    job:run_to(plan.since)
    faults.cut_off(world.servers, replica)
    if job:run_to(plan.at) then faults.promote(world.servers, replica) end
    faults.reconnect(replica)
    return (job:finish())
  end,
}

kinds["the slots are half migrated"] = {
  start = function() return testing.start_cluster({ masters = 2 }) end,
  cause = function(world, job, plan)
    job:run_to(plan.at)
    local finish = faults.migrate(world.servers, plan.variant == 1 and 0 or 0.5)
    job:run_to(plan.at + 12)
    finish()
    return (job:finish())
  end,
}

-- A small collection is one listpack, which a scan gives whole. These names work in every version of Redis.
local NO_LISTPACKS = { "hash-max-ziplist-entries 0", "zset-max-ziplist-entries 0" }

kinds["Redis restarts and loses nothing"] = {
  start = function() return single({ settings = NO_LISTPACKS }) end,
  spoils_cursors = true,
  delicate = "[hzs]scan",
  cause = function(world, job, plan)
    if job:run_to(plan.at) then faults.restart_whole(world.servers) end
    return (job:finish())
  end,
}

kinds["the slots move whole"] = {
  start = function() return testing.start_cluster({ masters = 2, settings = NO_LISTPACKS }) end,
  spoils_cursors = true,
  delicate = "[hzs]scan",
  cause = function(world, job, plan)
    if job:run_to(plan.at) then faults.migrate(world.servers, 0)() end
    return (job:finish())
  end,
}

local opened = 0

-- Gives a function like `support.open`, whose instances end when the next such function is used. Those of
-- `support.open` last as long as the process, and thousands of runs would use up its sockets.
local function opener(config)
  local plugins = { instances = {}, bindings = {} }
  return function()
    opened = opened + 1
    local id = "interrupted" .. opened
    table.insert(plugins.instances, { id = id, package = "leaderboard.redis", config = config })
    plugins.bindings[id] = id
    support.must(redis.configure({ plugins = plugins }))
    return assert(redis(id))
  end
end

local function prepare(group, kind, job, shards)
  for _, master in ipairs(faults.masters(group.servers)) do
    raw(master, "FLUSHALL")
  end
  local config = support.merged(group.config, { command_timeout_ms = 60000 })
  local world = { servers = group.servers, shards = shards, may_have_lost_writes = kind.loses_writes }
  world.is_large = kind.spoils_cursors
  world.dir = process.shell("mktemp -d")
  world.path = world.dir .. "/file"
  world.given = { config = config, shards = shards, path = world.path }
  world.open = opener(config)
  world.lb = world.open()
  job.prepare(world)
  return world
end

-- The size of each key of the board and of the job's file, which a fault that loses nothing must not change.
local function footprint(world)
  local sizes = { file = process.shell(("sort -u %s | wc -l"):format(world.path)):match("%d+$") }
  for _, key in ipairs(stored.keys(world.servers, "b")) do
    -- A snapshot that is taken by hand is named by its millisecond.
    local label = key.label:gsub("~%d+", "~")
    if key.part ~= "state" then sizes[label] = (sizes[label] or 0) + stored.size(key.server, key.name) end
    -- A payout that had to try again has noted how far it was.
    if key.part == "settlement" then
      sizes[label] = sizes[label] - raw(key.server, "HEXISTS", key.name, ("*"):rep(513))
    end
  end
  return sizes
end

-- Runs the job with no fault. `requests` counts up to the first of its last round trip, since a node that goes back
-- after its last answer is one that goes back after the job. `delicate` lists those that the kind is most apt to upset.
function interruption.rehearse(group, kind, job, shards)
  local world = prepare(group, kind, job, shards)
  local function count() return kind.delicate and faults.count_calls(group.servers, kind.delicate) or 0 end
  local running, delicate, counted = stepped(job.call, world.given), {}, count()
  while running:run_to(running.sent + 1) do
    local before = counted
    counted = count()
    if counted > before then delicate[#delicate + 1] = running.sent end
  end
  local ok, result = running:finish()
  assert(ok, type(result) == "table" and result.message or nil)
  local rehearsal = {
    requests = running.last_round_trip,
    delicate = delicate,
    masters = #faults.masters(group.servers),
    footprint = kind.spoils_cursors and footprint(world),
  }
  process.shell("rm -r " .. world.dir)
  return rehearsal
end

function interruption.run(group, kind, job, plan, rehearsal)
  local world = prepare(group, kind, job, plan.shards)
  local ok = kind.cause(world, stepped(job.call, world.given), plan)
  if ok and kind.spoils_cursors then assert.same(rehearsal.footprint, footprint(world)) end
  faults.expire_leases(group.servers)
  job.check(world, ok)

  if job.complete then
    job.complete(world)
  else
    process.run("must(" .. job.call .. ")", world.given)
  end
  job.check(world, true, true)

  local lb = world.open()
  for _, name in ipairs(job.boards or { "b", "source", "later" }) do
    support.must(lb:delete_board(name, { unpaid = "drop" }))
  end
  -- A node that goes back alone keeps the keys that the others have forgotten.
  if not (kind.loses_writes and #group.servers > 1) then assert.same({}, faults.remains(group.servers)) end
  process.shell("rm -r " .. world.dir)
end

return interruption
