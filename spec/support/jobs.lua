-- Every job of several steps, for `interruption.lua` to interrupt. Each has:
--   prepare(world)        makes the board. `world.shards` is how many it should have. With `world.is_large`, what the
--                         job scans should take several pages
--   call                  the job, as an expression that another process runs
--   check(world, ok)      asserts what must hold now, given whether the job returned true
--   complete(world)       if running the job again needs more than repeating `call`
--   boards                those that it makes, if they are not among b, source and later
local assert = require("luassert")
local feature_jobs = require("spec.support.feature_jobs")
local process = require("spec.support.process")
local realm_jobs = require("spec.support.realm_jobs")
local support = require("spec.support")

local must, listing = support.must, support.listing
local PLAYERS, SCOPES = 2200, 270
local jobs = {}

local function scope(n) return { name = "b", scope = n } end

-- All that a backup holds of a board that `populate` made.
local function contents(lb, name)
  return {
    main = listing(lb, name),
    guild = listing(lb, { name = name, scope = "guild" }),
    banned = must(lb:is_banned(name, "cheat")),
  }
end

local function populate(world, name)
  local lb = world.lb
  must(lb:create_board(name, { shards = world.shards, operator = "add" }))
  local options = world.is_large and { request_id = "first" } or nil
  support.fill(lb, name, PLAYERS, function(n) return n % 50 end, options)
  for _, id in ipairs({ "p1", "cheat" }) do
    must(lb:set_entry({ name = name, scope = "guild" }, id, { score = 7 }, { data = id, request_id = "once" }))
  end
  must(lb:ban_player(name, "cheat"))
  world.before = contents(lb, name)
end

local function assert_whole(world, name)
  local lb = world.open()
  assert.same(world.before, contents(lb, name))
  must(lb:unban_player(name, "cheat"))
  assert.equal("cheat", must(lb:get_entry({ name = name, scope = "guild" }, "cheat")).data)
  must(lb:ban_player(name, "cheat"))
end

local function definition(world, name) return support.stored_definition(world.open(), name) end

local function is_listed(world) return must(world.open():list_boards())[1] == "b" end

jobs.create = {
  prepare = function() end,
  call = "lb:create_board('b', { shards = given.shards, fields = { 'kills' } })",
  check = function(world, ok)
    local stored = definition(world, "b")
    assert.is_true(stored ~= nil or not ok)
    if not stored then return end
    assert.is_true(is_listed(world) or not ok)
    must(world.open():set_entry("b", "p", { kills = 1 }))
  end,
}

local function alter(to, is_new)
  return {
    prepare = function(world) populate(world, "b") end,
    call = ("lb:alter_board('b', %s, { drop = { 'operator', 'shards' } })"):format(to),
    check = function(world, ok)
      assert_whole(world, "b")
      assert.is_true(is_new(definition(world, "b")) or not ok)
      local again = must(world.open():set_entry(scope("guild"), "p1", { score = 7 }, { request_id = "once" }))
      assert.equal("duplicate", again.status)
    end,
  }
end

jobs["alter in place"] = alter("{ shards = given.shards }", function(stored) return stored.operator == "set" end)
jobs["alter to shards"] = alter("{ shards = 3, tiebreak = 'earliest' }", function(stored) return stored.shards == 3 end)
jobs["alter to packed"] = alter("{ fields = { 'score', 'level' } }", function(stored) return #stored.fields == 2 end)

local ALTER_UNDER_WRITES = [[lb:alter_board('b', { shards = 3, operator = 'add' }, {
  on_progress = function()
    must(lb:set_entry({ name = 'b', scope = 'late' }, 'p', { score = 1 }, { request_id = 'late' }))
  end,
})]]

jobs["alter under writes"] = {
  prepare = function(world) populate(world, "b") end,
  call = ALTER_UNDER_WRITES,
  check = function(world, ok)
    assert_whole(world, "b")
    local late = support.score(world.open(), scope("late"), "p")
    assert.is_true(late == 1 or late == nil and (not ok or world.may_have_lost_writes == true))
    assert.is_true(definition(world, "b").shards == 3 or not ok)
  end,
  -- If it is altered already, the call would copy nothing, and so write nothing.
  complete = function(world)
    must(world.open():alter_board("b", { shards = 2, operator = "add" }))
    process.run("must(" .. ALTER_UNDER_WRITES .. ")", world.given)
  end,
}

jobs.import = {
  prepare = function(world)
    populate(world, "source")
    must(world.lb:export_board("source", world.path))
    must(world.lb:delete_board("source"))
  end,
  call = "lb:import_board(given.path, { name = 'b' })",
  check = function(world, ok)
    if ok or definition(world, "b") then return assert_whole(world, "b") end
    assert.equal(0, must(world.open():count("b")))
  end,
  complete = function(world)
    return definition(world, "b") or must(world.open():import_board(world.path, { name = "b" }))
  end,
}

jobs.export = {
  prepare = function(world) populate(world, "b") end,
  call = "lb:export_board('b', given.path)",
  check = function(world, ok)
    assert_whole(world, "b")
    if select(2, process.shell("test -e " .. world.path)) ~= 0 then return assert.is_false(ok) end
    local lb = world.open()
    assert.equal(PLAYERS + 2, must(lb:import_board(world.path, { name = "copy" })))
    assert_whole(world, "copy")
    must(lb:delete_board("copy"))
  end,
}

jobs.merge = {
  prepare = function(world)
    must(world.lb:create_board("b", { shards = world.shards, operator = "add" }))
    for _, name in ipairs({ "b", "source" }) do
      support.fill(world.lb, name, PLAYERS, function() return 1 end)
    end
  end,
  call = "lb:merge_boards('source', 'b')",
  check = function(world, ok)
    local lb = world.open()
    assert.equal(PLAYERS, must(lb:count("b", { min = ok and 2 or 1, max = 2 })))
  end,
}

jobs.delete = {
  prepare = function(world) populate(world, "b") end,
  call = "lb:delete_board('b')",
  check = function(world, ok)
    if definition(world, "b") then
      assert.same({ false, true }, { ok, is_listed(world) })
      return assert_whole(world, "b")
    end
    assert.same({ main = "", guild = "", banned = false }, contents(world.open(), "b"))
  end,
}

-- More rankings than one script visits.
local function spread_player(world)
  must(world.lb:create_board("b", { shards = world.shards }))
  local calls = {}
  for n = 1, SCOPES do
    table.insert(calls, { "set_entry", scope(n), "p", { score = 2 }, { data = "old" } })
    table.insert(calls, { "set_entry", scope(n), "other", { score = 1 } })
  end
  must(world.lb:batch(calls))
end

-- In how many rankings the player is, with this data.
local function ranked_in(world, data)
  local calls, found = {}, 0
  for n = 1, SCOPES do
    calls[n] = { "top_n", scope(n), 5 }
  end
  for _, outcome in ipairs(must(world.open():batch(calls))) do
    local entries = must(outcome[1], outcome[2])
    assert.equal("other", entries[#entries].player_id)
    if entries[1].data == (data or "old") then found = found + 1 end
  end
  return found
end

jobs.ban = {
  prepare = spread_player,
  call = "lb:ban_player('b', 'p')",
  check = function(world, ok)
    local lb = world.open()
    if ok then assert.same({ 0, true }, { ranked_in(world), must(lb:is_banned("b", "p")) }) end
    must(lb:unban_player("b", "p"))
    assert.equal(SCOPES, ranked_in(world))
  end,
}

jobs.unban = {
  prepare = function(world)
    spread_player(world)
    must(world.lb:ban_player("b", "p"))
  end,
  call = "lb:unban_player('b', 'p')",
  check = function(world, ok)
    if must(world.open():is_banned("b", "p")) then return assert.is_false(ok) end
    assert.equal(SCOPES, ranked_in(world))
  end,
}

jobs.set_data = {
  prepare = spread_player,
  call = "lb:set_data('b', 'p', 'new')",
  check = function(world, ok) assert.equal(SCOPES, ranked_in(world, "new") + (ok and 0 or ranked_in(world))) end,
}

jobs.erase = {
  prepare = function(world)
    spread_player(world)
    support.write(world.lb, "later", "p", 1)
  end,
  call = "lb:erase_player('p')",
  check = function(world, ok)
    local left = ranked_in(world) + must(world.open():count("later"))
    assert.is_true(left == 0 or not ok)
  end,
}

jobs.settle = {
  prepare = function(world)
    must(world.lb:create_board("b", { shards = world.shards }))
    for n = 1, 2 do
      support.fill(world.lb, scope(n), 8)
    end
    must(world.lb:close_board("b"))
    process.write_file("", world.path)
  end,
  call = [[lb:settle('b', function(entries, about)
    local file = io.open(given.path, 'a')
    for _, entry in ipairs(entries) do file:write(about.scope, '/', entry.rank, ' ', entry.player_id, '\n') end
    file:close()
  end, { top = 5, page_size = 2, lease_ms = 1 })]],
  check = function(world, _, is_complete)
    local winners, ranks, count = {}, {}, 0
    for rank, player in process.read_file(world.path):gmatch("(%S+) (%S+)") do
      local entry = rank:match("%d+/") .. player
      assert.same({ player, rank }, { winners[rank] or player, ranks[entry] or rank })
      count = count + (winners[rank] and 0 or 1)
      winners[rank], ranks[entry] = player, rank
    end
    -- A page whose answer was lost counts as offered, so the rank of the player who was banned since stays empty.
    for n = 1, is_complete and must(world.open():is_banned("b", "p8")) and 2 or 0 do
      if not winners[n .. "/1"] and winners[n .. "/2"] == "p7" then count = count + 1 end
    end
    if is_complete then return assert.equal(10, count) end
    -- Where Redis has lost nothing, not even a ban before the payout goes on may shift a rank that was given.
    if not world.may_have_lost_writes then must(world.open():ban_player("b", "p8")) end
  end,
}

return support.merged(jobs, feature_jobs, realm_jobs)
