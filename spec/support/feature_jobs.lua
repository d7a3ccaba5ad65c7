-- More jobs for `interruption.lua`, as `jobs.lua` describes them: those of boards with snapshots, teams, a league or
-- an event's rules.
local assert = require("luassert")
local faults = require("spec.support.faults")
local process = require("spec.support.process")
local support = require("spec.support")

local must, listing, definition = support.must, support.listing, support.stored_definition
local jobs = {}

local function scope(n) return { name = "b", scope = n } end

local NOON, DAY, LARGE = 1798027200, 86400, 2400

-- The night's snapshot is owed, and entries have changed since its moment.
local function owe_snapshot(world, players)
  local lb = world.lb
  must(lb:set_time(NOON))
  must(lb:create_board("b", { shards = world.shards, snapshots = { every = "day", pay = true, keep = 1 } }))
  players = players > 100 and world.is_large and LARGE or players
  support.fill(lb, "b", players)
  support.fill(lb, scope("guild"), 3)
  must(lb:take_snapshot("b", "older"))
  world.before = { listing(lb, "b"), listing(lb, scope("guild")) }
  must(lb:set_time(NOON + DAY))
  if players == LARGE then support.fill(lb, "b", LARGE / 2, function(n) return LARGE - n end) end
  support.write(lb, "b", "p1", 1e6, "new", 5)
  for n = 1, 3 do
    must(lb:remove_entry(scope("guild"), "p" .. n))
  end
  world.now = { listing(lb, "b"), listing(lb, scope("guild")) }
end

local function a_day_later(call) return ("(function() lb:set_time(%d) return %s end)()"):format(NOON + DAY, call) end

-- A snapshot is listed only if it is whole.
local function assert_snapshot(world, id, expected, must_exist)
  local lb = world.open()
  local found =
    { listing(lb, { name = "b", snapshot = id }), listing(lb, { name = "b", snapshot = id, scope = "guild" }) }
  local exists = table.concat(support.column(must(lb:list_snapshots("b")), "id"), " "):find(id, 1, true)
  assert.same((exists or must_exist) and expected or { "", "" }, found)
  assert.same(world.now, { listing(lb, "b"), listing(lb, scope("guild")) })
end

jobs.maintain = {
  prepare = function(world) owe_snapshot(world, 700) end,
  call = a_day_later("lb:maintain('b')"),
  check = function(world, ok) assert_snapshot(world, "2026-12-24", world.before, ok) end,
}

jobs["maintain with a booking"] = {
  prepare = function(world)
    local lb = world.lb
    must(lb:set_time(NOON))
    must(lb:create_board("b", { shards = world.shards, snapshots = { keep = 1 } }))
    support.fill(lb, "b", 8)
    must(lb:take_snapshot("b", "rush", { at = NOON + 60, pay = true }))
    world.before = { listing(lb, "b"), "" }
    must(lb:set_time(NOON + DAY))
    support.write(lb, "b", "p1", 1e6, "new", 5)
    world.now = { listing(lb, "b"), "" }
  end,
  call = a_day_later("lb:maintain('b')"),
  check = function(world, ok) assert_snapshot(world, "rush", world.before, ok) end,
}

jobs.take_snapshot = {
  prepare = function(world) owe_snapshot(world, 700) end,
  call = a_day_later("lb:take_snapshot('b', 'final')"),
  check = function(world, ok)
    assert_snapshot(world, "final", world.now, ok)
    assert_snapshot(world, "2026-12-24", world.before, ok)
    assert_snapshot(world, "older", world.before, false)
  end,
}

jobs["alter with a snapshot owed"] = {
  prepare = function(world) owe_snapshot(world, 300) end,
  call = a_day_later("lb:alter_board('b', { shards = 3, snapshots = { every = 'day', pay = true, keep = 1 } })"),
  check = function(world, ok)
    assert_snapshot(world, "2026-12-24", world.before, ok)
    assert_snapshot(world, "older", world.before, true)
  end,
}

-- The handler has written a key and a value on each line.
local function assert_paid(world, due, is_complete)
  local paid = {}
  for key, value in process.read_file(world.path):gmatch("(%S+) (%S+)") do
    assert.equal(due[key], value)
    paid[key] = value
  end
  if is_complete then assert.same(due, paid) end
end

jobs["settle snapshots"] = {
  prepare = function(world)
    owe_snapshot(world, 8)
    process.write_file("", world.path)
  end,
  call = a_day_later([[lb:settle('b', function(entries, about)
    local file = io.open(given.path, 'a')
    for _, entry in ipairs(entries) do file:write(about.scope or '', '/', entry.rank, ' ', entry.player_id, '\n') end
    file:close()
  end, { snapshots = true, top = 3, page_size = 2, lease_ms = 1 })]]),
  check = function(world, _, is_complete)
    local due =
      { ["/1"] = "p8", ["/2"] = "p7", ["/3"] = "p6", ["guild/1"] = "p3", ["guild/2"] = "p2", ["guild/3"] = "p1" }
    assert_paid(world, due, is_complete)
  end,
}

local function team_totals(world) return listing(world.open(), { name = "b", teams = true }) end

jobs["alter to teams"] = {
  prepare = function(world)
    for n = 1, 3 do
      support.fill(world.lb, scope(n), 100 * n)
    end
    must(world.lb:ban_player("b", "p100"))
  end,
  call = "lb:alter_board('b', { teams = true })",
  check = function(world, ok)
    if not definition(world.open(), "b").teams then return assert.is_false(ok) end
    assert.equal("1 3 45050 nil\n2 2 20000 nil\n3 1 4950 nil", team_totals(world))
  end,
}

jobs["move between teams"] = {
  prepare = function(world)
    must(world.lb:create_board("b", { teams = true, operator = "add" }))
    support.fill(world.lb, scope("red"), 3)
    support.fill(world.lb, scope("blue"), 2)
  end,
  call = "lb:move_entry({ name = 'b', scope = 'red' }, 'p2', 'blue')",
  check = function(world, ok)
    local found = team_totals(world)
    if ok or found ~= "1 red 6 nil\n2 blue 3 nil" then assert.equal("1 blue 5 nil\n2 red 4 nil", found) end
  end,
}

jobs["settle teams"] = {
  prepare = function(world)
    must(world.lb:create_board("b", { teams = true }))
    for n = 1, 3 do
      support.fill(world.lb, scope(n), n)
    end
    must(world.lb:close_board("b"))
    process.write_file("", world.path)
  end,
  call = [[lb:settle('b', function(entries, about)
    local file = io.open(given.path, 'a')
    for _, entry in ipairs(entries) do file:write(about.scope, entry.player_id, ' ', about.team_rank, '\n') end
    file:close()
  end, { page_size = 2, lease_ms = 1 })]],
  check = function(world, _, is_complete)
    assert_paid(
      world,
      { ["3p3"] = "1", ["3p2"] = "1", ["3p1"] = "1", ["2p2"] = "2", ["2p1"] = "2", ["1p1"] = "3" },
      is_complete
    )
  end,
}

-- Yesterday's league is over. In each group of two, the player with the higher number goes up.
local function play_league(world, name, players, keep)
  local lb, league = world.lb, { tiers = { "low", "high" }, size = 2, promote = 1 }
  must(lb:set_time(NOON))
  must(lb:create_board(name, { shards = world.shards, period = { every = "day", keep = keep }, league = league }))
  support.fill(lb, name, players)
  world.next_tiers = {}
  for n = 1, players do
    world.next_tiers["p" .. n] = must(lb:get_league(name, "p" .. n)).entries[1].player_id == "p" .. n and "high"
      or "low"
  end
  must(lb:set_time(NOON + DAY))
end

local function assert_tiers(world)
  local lb, calls, ids = world.open(), {}, {}
  must(lb:set_time(NOON + DAY))
  for id in pairs(world.next_tiers) do
    ids[#ids + 1], calls[#calls + 1] = id, { "get_league", "b", id }
  end
  for at, outcome in ipairs(must(lb:batch(calls))) do
    assert.equal(world.next_tiers[ids[at]], must(outcome[1], outcome[2]).tier)
  end
end

jobs["maintain a league"] = {
  -- The period is about to expire, so its results are fixed.
  prepare = function(world) play_league(world, "b", 300, 0) end,
  call = a_day_later("lb:maintain('b')"),
  check = function(world, ok)
    assert_tiers(world)
    if not ok or world.may_have_lost_writes then return end
    assert.same({ {}, {} }, { faults.keys(world.servers, "*:ranks:*"), faults.keys(world.servers, "*:seats:*") })
  end,
}

jobs["maintain a closed league"] = support.merged(jobs["maintain a league"], {
  prepare = function(world)
    play_league(world, "b", 7, 0)
    must(world.lb:set_time(NOON))
    must(world.lb:close_board("b"))
    must(world.lb:set_time(NOON + DAY))
  end,
})

jobs["settle a league"] = {
  prepare = function(world)
    play_league(world, "b", 7)
    process.write_file("", world.path)
  end,
  call = a_day_later([[lb:settle('b', function(entries)
    local file = io.open(given.path, 'a')
    for _, entry in ipairs(entries) do file:write(entry.player_id, ' ', tostring(entry.next_tier), '\n') end
    file:close()
  end, { lease_ms = 1 })]]),
  check = function(world, _, is_complete)
    assert_paid(world, world.next_tiers, is_complete)
    assert_tiers(world)
  end,
}

jobs["import a league"] = {
  prepare = function(world)
    play_league(world, "source", 7)
    must(world.lb:export_board("source", world.path))
    must(world.lb:delete_board("source"))
  end,
  call = a_day_later("lb:import_board(given.path, { name = 'b' })"),
  check = function(world, ok)
    if ok or definition(world.open(), "b") then assert_tiers(world) end
  end,
  complete = function(world)
    must(world.lb:set_time(NOON + DAY))
    return definition(world.open(), "b") or must(world.lb:import_board(world.path, { name = "b" }))
  end,
}

jobs["erase from a league"] = {
  prepare = function(world)
    play_league(world, "b", 4)
    support.write(world.lb, "b", "p4", 1)
  end,
  call = a_day_later("lb:erase_player('p4')"),
  check = function(world, ok)
    for _, at in ipairs(ok and { NOON, NOON + DAY } or {}) do
      local lb, period = world.open(), { name = "b", at = at }
      assert.same({ tier = "low", entries = {} }, must(lb:get_league(period, "p4")))
      for _, group in ipairs(must(lb:list_scopes(period))) do
        assert.equal(0, must(lb:get_rank(support.merged(period, { scope = group }), "p4")))
      end
    end
  end,
}

local EVENT = { idle_s = 3600, max_attempts = 5, versions = true, profiles = true, qualifying = 2 }

-- All but ten of the players have been idle for a day.
local function play_event(world)
  local lb = world.lb
  must(lb:set_time(NOON))
  must(lb:create_board("b", support.merged(EVENT, { shards = world.shards })))
  world.given.resharded = support.merged(EVENT, { shards = 3 })
  world.players = world.is_large and LARGE or 700
  support.fill(lb, "b", world.players, nil, nil, { version = 1 })
  must(lb:set_profile("b", "p10", { name = "Ada" }))
  must(lb:set_time(NOON + DAY))
  support.fill(lb, "b", 10, nil, nil, { version = 2 })
  must(lb:set_entry("b", "p1", { score = 1 }, { version = 5 }))
end

local function assert_event(world, is_tidy)
  local lb = world.open()
  assert.equal(9, must(lb:count("b", { max = not is_tidy and 10 or nil })))
  assert.equal("Ada", must(lb:get_entry("b", "p10")).profile.name)
  assert.same(
    { status = "stale", period = "total", fields = { score = 1 }, attempts_left = 2 },
    must(lb:set_entry("b", "p1", { score = 9 }, { version = 5 }))
  )
end

jobs["remove idle entries"] = {
  prepare = play_event,
  call = a_day_later("lb:maintain('b')"),
  check = function(world, ok, is_complete)
    local is_tidy = is_complete or ok and not world.may_have_lost_writes
    assert_event(world, is_tidy)
  end,
}

jobs["alter an event"] = {
  prepare = play_event,
  call = a_day_later("lb:alter_board('b', given.resharded)"),
  check = function(world, _, is_complete)
    if is_complete then assert.equal(world.players - 10, must(world.lb:maintain("b"))) end
    assert_event(world, is_complete)
  end,
}

local JOURNALED = { operator = "add", journal_s = 2 * DAY }

-- Each of three scopes has an honest score of p1's, and a day later a cheated one.
local function cheat(world)
  local lb = world.lb
  must(lb:set_time(NOON))
  must(lb:create_board("b", support.merged(JOURNALED, { shards = world.shards })))
  world.given.resharded = support.merged(JOURNALED, { shards = 3 })
  for n = 1, 3 do
    support.fill(lb, scope(n), 100)
  end
  must(lb:set_time(NOON + DAY))
  for n = 1, 3 do
    support.write(lb, scope(n), "p1", 1000)
  end
end

local function assert_reverted(world, is_done)
  for n = 1, 3 do
    local score = support.score(world.open(), scope(n), "p1")
    assert.is_true(score == 1 or score == 1001 and not is_done)
  end
end

jobs.revert = {
  prepare = cheat,
  call = a_day_later(("lb:revert_player('b', 'p1', %d)"):format(NOON + DAY - 1)),
  check = assert_reverted,
}

jobs["alter with a journal"] = {
  prepare = cheat,
  call = a_day_later("lb:alter_board('b', given.resharded)"),
  check = function(world, _, is_complete)
    assert.equal(6, #must(world.lb:history("b", "p1")))
    if is_complete then assert.equal(3, must(world.lb:revert_player("b", "p1", NOON + DAY - 1))) end
    assert_reverted(world, is_complete)
  end,
}

return jobs
