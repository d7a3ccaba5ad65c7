-- More jobs for `interruption.lua`, as `jobs.lua` describes them: those that reach every board of a realm.
local assert = require("luassert")
local support = require("spec.support")

local must = support.must
local ALL, BOARDS, PLAYERS = { all = true }, { "b", "source" }, 300
local jobs = {}

local function put_on_boards(world)
  for _, name in ipairs(BOARDS) do
    must(world.lb:create_board(name, { shards = world.shards }))
    support.write(world.lb, name, "p", 2)
    support.write(world.lb, { name = name, scope = "guild" }, "p", 2)
  end
end

-- In how many rankings the player is, with that of a board which comes only now.
local function ranked_in(world)
  local lb, count = world.open(), 0
  must(lb:delete_board("later"))
  must(lb:set_entry("later", "p", { score = 1 }))
  for _, name in ipairs(support.joined(BOARDS, { "later" })) do
    count = count + must(lb:count(name)) + must(lb:count({ name = name, scope = "guild" }))
  end
  return count
end

jobs["ban from a realm"] = {
  prepare = put_on_boards,
  call = "lb:ban_player({ all = true }, 'p')",
  check = function(world, ok)
    if ok then assert.equal(0, ranked_in(world)) end
    must(world.open():unban_player(ALL, "p"))
    assert.equal(5, ranked_in(world))
  end,
}

jobs["unban from a realm"] = {
  prepare = function(world)
    put_on_boards(world)
    must(world.lb:ban_player(ALL, "p"))
  end,
  call = "lb:unban_player({ all = true }, 'p')",
  check = function(world, ok)
    if ok then assert.equal(5, ranked_in(world)) end
  end,
}

jobs["create under a realm's ban"] = {
  prepare = function(world) must(world.lb:ban_player(ALL, "p")) end,
  call = "lb:create_board('b', { shards = given.shards })",
  check = function(world, _, is_complete)
    assert.equal("banned", must(world.open():set_entry("b", "p", { score = 1 })).status)
    if is_complete then must(world.open():unban_player(ALL, "p")) end
  end,
}

local function give_profiles(world, name, profiles)
  local calls = {}
  must(world.lb:create_board(name, { shards = world.shards, profiles = profiles }))
  support.fill(world.lb, name, PLAYERS)
  for n = 1, PLAYERS do
    calls[n] = { "set_profile", name, "p" .. n, { n = n } }
  end
  must(world.lb:batch(calls))
end

local function assert_profiles(world, name)
  local entries = must(world.open():top_n(name, PLAYERS))
  assert.equal(PLAYERS, #entries)
  for _, entry in ipairs(entries) do
    assert.same({ n = entry.fields.score }, entry.profile)
  end
end

jobs["share a board's profiles"] = {
  prepare = function(world)
    give_profiles(world, "b", true)
    must(world.lb:create_board("source", { profiles = "realm" }))
    support.fill(world.lb, "source", PLAYERS)
  end,
  call = "lb:alter_board('b', { shards = given.shards, profiles = 'realm' })",
  check = function(world, ok)
    assert_profiles(world, "b")
    if ok then assert_profiles(world, "source") end
  end,
}

jobs["restore shared profiles"] = {
  prepare = function(world)
    give_profiles(world, "source", "realm")
    must(world.lb:export_board("source", world.path))
    must(world.lb:delete_board("source"))
  end,
  call = "lb:import_board(given.path, { name = 'b' })",
  check = function(world, ok)
    if ok or support.stored_definition(world.open(), "b") then assert_profiles(world, "b") end
  end,
  complete = function(world)
    return support.stored_definition(world.open(), "b") or must(world.open():import_board(world.path, { name = "b" }))
  end,
}

jobs["delete the last board that shares profiles"] = {
  prepare = function(world) give_profiles(world, "b", "realm") end,
  call = "lb:delete_board('b')",
  check = function(world, ok)
    if not support.stored_definition(world.open(), "b") then return end
    assert.is_false(ok)
    assert_profiles(world, "b")
  end,
}

local NOON, DAY = 1798027200, 86400
local MERGE = "lb:merge_realms({ 's2' }, 's1', { same_players = true })"

jobs["merge realms"] = {
  boards = { "s1:b", "s2:b", "s1:new", "s2:new" },
  prepare = function(world)
    must(world.lb:set_time(NOON))
    local count = world.is_large and 2200 or PLAYERS
    for _, name in ipairs({ "s1", "s2" }) do
      local realm = world.lb:realm(name)
      must(realm:create_board("b", { shards = world.shards, operator = "add", period = "day", profiles = "realm" }))
      support.fill(realm, "b", count, function() return 1 end, { request_id = name })
    end
    local source = world.lb:realm("s2")
    must(source:set_profile("b", "p1", { name = "Ada" }))
    must(source:ban_player(ALL, "p2"))
    support.write(source, "new", "p1", 1)
    world.count = count - 1
  end,
  call = ("(function() lb:set_time(%d) return %s end)()"):format(NOON, MERGE),
  complete = function(world)
    local lb = world.open()
    must(lb:set_time(NOON + DAY))
    must(lb:merge_realms({ "s2" }, "s1", { same_players = true }))
  end,
  check = function(world, ok, is_complete)
    local lb = world.open()
    must(lb:set_time(NOON))
    local merged = must(lb:count("s1:b", { min = 2 }))
    assert.same({ true, 0 }, { merged == world.count or merged == 0 and not ok, (must(lb:count("s1:b", { min = 3 }))) })
    assert.equal(world.count, must(lb:count("s2:b")))
    if not ok then return end
    support.fails("period_closed", "merged", lb:set_entry("s2:b", "p1", { score = 1 }))
    assert.same({ name = "Ada" }, must(lb:get_entry("s1:b", "p1")).profile)
    assert.same({ 1, true }, { must(lb:count("s1:new")), (must(lb:realm("s1"):is_banned(ALL, "p2"))) })
    assert.equal("duplicate", must(lb:set_entry("s1:b", "p1", { score = 1 }, { request_id = "s2" })).status)
    if is_complete then must(lb:unban_player(ALL, "p2")) end
  end,
}

-- On a Cluster of two, each "a" and "level" is on one master, and each "b" is on the other with the realms' bans.
jobs["merge realms under new ids"] = {
  boards = { "s1:a", "s2:a", "s1:b", "s2:b", "s1:level" },
  prepare = function(world)
    for _, name in ipairs({ "s1:a", "s2:a", "s1:b", "s2:b", "s1:level" }) do
      must(world.lb:create_board(name, { shards = world.shards, operator = "add" }))
      support.write(world.lb, name, "p", 1, "cheat", 2)
    end
    must(world.lb:realm("s2"):ban_player(ALL, "cheat"))
  end,
  call = "lb:merge_realms({ 's2' }, 's1', { map_id = function(id) return 's2/' .. id end })",
  check = function(world, ok, is_complete)
    if not ok then return end
    local lb = world.open()
    for _, name in ipairs({ "s1:a", "s1:b" }) do
      assert.same({ "cheat", "s2/p", "p" }, support.ids(lb:top_n(name, 9)))
      assert.equal(1, support.score(lb, name, "s2/p"))
    end
    for _, name in ipairs({ "a", "b", "level", ALL }) do
      assert.is_true(must(lb:realm("s1"):is_banned(name, "s2/cheat")))
    end
    for _, id in ipairs(is_complete and { "cheat", "s2/cheat" } or {}) do
      must(lb:unban_player(ALL, id))
    end
  end,
}

return jobs
