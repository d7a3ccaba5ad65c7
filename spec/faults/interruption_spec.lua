-- Every job, with every fault, at a seeded sample of its requests. `make interruptions` tries all of them.
local interruption = require("spec.support.interruption")
local jobs = require("spec.support.jobs")
local support = require("spec.support")

local ALL = os.getenv("INTERRUPTIONS") == "all"

local function sorted_keys(map)
  local keys = {}
  for key in pairs(map) do
    keys[#keys + 1] = key
  end
  table.sort(keys)
  return keys
end

local random = support.random(tonumber(os.getenv("INTERRUPTIONS")) or 1)

local function plans(kind, rehearsal, shards)
  local all, after_scans = {}, {}
  for at = 0, rehearsal.requests - 1 do
    local since = at > 0 and kind.loses_writes and random({ 0, at - 1, random(0, at - 1), random(0, at - 1) }) or at
    all[#all + 1] = { at = at, since = since, variant = random(1, 2), shards = shards }
  end
  for _, at in ipairs(kind.spoils_cursors and rehearsal.delicate or {}) do
    after_scans[#after_scans + 1] = all[at + 1]
  end
  return ALL and all or { random(after_scans[1] and after_scans or all) }
end

-- Starts the fault's servers for the specs of one block. Gives a function that rehearses a job on them, and one that
-- tries a plan.
local function on_servers_for(kind)
  local group
  lazy_setup(function() group = kind.start() end)
  lazy_teardown(function() group:stop() end)

  local function rehearse(name, shards) return interruption.rehearse(group, kind, jobs[name], shards) end
  local function try(name, plan, rehearsal)
    local ok, failure = pcall(interruption.run, group, kind, jobs[name], plan, rehearsal)
    local text = tostring(type(failure) == "table" and failure.message or failure):sub(1, 2000)
    assert(ok, ("with %s: %s"):format(require("dkjson").encode(plan), text))
  end
  return rehearse, try
end

for _, fault in ipairs(sorted_keys(interruption.kinds)) do
  describe("when " .. fault .. " #processes", function()
    local kind = interruption.kinds[fault]
    local rehearse, try = on_servers_for(kind)

    for _, name in ipairs(sorted_keys(jobs)) do
      it(name .. " leaves the board whole, and says true only if it is done", function()
        for _, shards in ipairs(ALL and { 1, 4 } or { random({ 1, 4 }) }) do
          local rehearsal = rehearse(name, shards)
          for _, plan in ipairs(plans(kind, rehearsal, shards)) do
            try(name, plan, rehearsal)
          end
        end
      end)
    end
  end)
end

-- These go on after a step that the rest depends on, which the sample would seldom meet. `lost` is how many requests
-- Redis forgets, if not all, and `tries` at how many of the job's requests that happens.
for fault, sweeps in pairs({
  ["the process is killed"] = {
    { job = "maintain a league", tries = 50 },
    { job = "maintain a closed league", tries = 50 },
  },
  ["Redis restarts from an earlier snapshot"] = {
    { job = "maintain a league", tries = 50 },
    { job = "restore shared profiles", tries = 50 },
    { job = "restore shared profiles", tries = 25, lost = 16 },
    { job = "share a board's profiles", tries = 10, lost = 16 },
    { job = "merge realms", tries = 50 },
    { job = "merge realms under new ids", tries = 30 },
    { job = "merge realms under new ids", tries = 50, lost = 8 },
  },
  ["a replica that lags takes over"] = {
    { job = "merge realms under new ids", tries = 8 },
    { job = "share a board's profiles", tries = 15, shards = 4 },
    { job = "ban from a realm", tries = 10, lost = 4 },
    { job = "delete the last board that shares profiles", tries = 50 },
  },
}) do
  describe("when " .. fault .. ", all through a job #processes", function()
    local rehearse, try = on_servers_for(interruption.kinds[fault])

    for _, sweep in ipairs(sweeps) do
      it(sweep.job .. " ends whole" .. (sweep.lost and ", with its last requests lost" or ""), function()
        local shards = sweep.shards or 1
        local rehearsal = rehearse(sweep.job, shards)
        for at = rehearsal.requests - 1, 1, -math.ceil(rehearsal.requests / sweep.tries) do
          for variant = 1, rehearsal.masters do
            local plan = { at = at, since = math.max(0, at - (sweep.lost or at)), variant = variant, shards = shards }
            try(sweep.job, plan, rehearsal)
          end
        end
      end)
    end
  end)
end

-- The new master has no replica that lags, so the wait ends well, and only another look can tell.
describe("when a replica that lags takes over just before a wait for it #processes", function()
  local rehearse, try = on_servers_for(interruption.kinds["a replica that lags takes over"])

  for _, name in ipairs(ALL and sorted_keys(jobs) or { "maintain with a booking" }) do
    it(name .. " ends whole", function()
      for _, shards in ipairs(ALL and { 1, 4 } or { 4 }) do
        local rehearsal, replicated = rehearse(name, shards), 0
        assert(ALL or rehearsal.delicate[1], "the job never waits")
        for _, wait in ipairs(rehearsal.delicate) do
          for variant = 1, 2 do
            local plan = { at = wait - 1, since = math.min(replicated, wait - 1), variant = variant, shards = shards }
            try(name, plan, rehearsal)
          end
          replicated = wait + 2
        end
      end
    end)
  end
end)
