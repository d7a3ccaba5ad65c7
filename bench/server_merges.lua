-- Merging realms whole.
local h = require("bench.harness")
local support = require("spec.support")

local must = h.must
local KINDS = {
  {},
  { period = "week", operator = "add" },
  { operator = "best", tiebreak = "earliest" },
  { period = { every = "day", keep = 7 }, max_attempts = 5 },
  { snapshots = { every = "day" }, journal_s = 86400 },
}

print("\nMerging game servers")
local lb, server = h.start()
for _, name in ipairs({ "s1", "s2", "s3" }) do
  local realm, calls = lb:realm(name), {}
  for n = 1, 25 do
    must(realm:create_board("b" .. n, support.merged(KINDS[n % #KINDS + 1], { profiles = "realm" })))
    support.fill(realm, "b" .. n, 3000)
  end
  for n = 1, 3000 do
    calls[n] = { "set_profile", "b1", "p" .. n, { name = "玩家" .. n } }
  end
  must(realm:batch(calls))
end
local function keep_half(id, realm) return id:sub(2) % 2 == 0 and realm .. id end
local started = h.now()
local trips = support.round_trips(
  lb,
  function() must(lb:merge_realms({ "s2", "s3" }, "s1", { map_id = keep_half })) end
)
local text = ("%d round trips (target 3000), %.1f s"):format(trips, h.now() - started)
h.report("3 realms of 25 boards and 3,000 players", text, trips < 3000)

-- With `same_players` and no `map_id`, no id is kept in memory.
for _, entries in ipairs({ 100000, 1000000 }) do
  for way, options in pairs({
    ["new ids"] = "{ map_id = function(id) return 'x' .. id end }",
    ["same_players"] = "{ same_players = true }",
  }) do
    h.raw(server, "FLUSHALL")
    h.fill(support.open(server.config), "s2:b", entries)
    local job = h.measure_job(server, ("must(lb:merge_realms({ 's2' }, 's1', %s))"):format(options))
    local rate, is_small = entries / job.seconds, way == "new ids" or job.peak_mib < 64
    text = ("%.0f a second (target 80000), %s"):format(rate, job.summary)
    h.report(("%d entries, %s"):format(entries, way), text, rate >= 80000 and is_small and job.longest_ms <= 10)
  end
end
server:stop()
